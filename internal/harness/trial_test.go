package harness

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// A scripted subject has real processes, and a story that follows each blow. Its stamps are milliseconds since the blow.
type scripted struct {
	Subject
	rig     *TestCluster
	stories [][]trace.Event
	told    int
	late    []trace.Event // while the audit is read
	pending []trace.Event
	// afterSettling happen during the write that precedes the fault.
	afterSettling []trace.Event
}

func (s *scripted) Settle(context.Context) error                      { return nil }
func (s *scripted) Leader(context.Context, spec.Role) (string, error) { return "9", nil }

func (s *scripted) Write(context.Context) (int64, error) {
	for _, e := range s.afterSettling {
		e.At = clock.Now() + 1 // the clock may not have ticked since the trial began
		s.pending = append(s.pending, e)
	}
	return 0, nil
}

func (s *scripted) Act(_ context.Context, _ scenario.Action, name string) error {
	return s.rig.signal(scenario.Pause, name)
}

func (s *scripted) Events(context.Context) (events []trace.Event, err error) {
	blows := slices.DeleteFunc(slices.Clone(s.rig.Injections()), func(b record.Injection) bool { return b.Action == scenario.Freeze })
	for ; s.told < min(len(blows), len(s.stories)); s.told++ {
		for _, e := range s.stories[s.told] {
			for _, stamp := range []*clock.Stamp{&e.At, &e.Began, &e.Decided} {
				*stamp = blows[s.told].At + *stamp*clock.Stamp(time.Millisecond)
			}
			s.pending = append(s.pending, e)
		}
	}
	events, s.pending = s.pending, nil
	return events, nil
}

func (s *scripted) Audit(context.Context) (*Audit, error) {
	s.pending = s.late
	p := &Partition{Leader: 2, Replicas: []int32{1, 2}, ISR: []int32{2}, Epoch: 1}
	return &Audit{Epoch: 2, Active: map[int32]bool{2: true}, Topics: onePartition(p)}, nil
}

func play(t *testing.T, name string, s *scripted) (Outcome, error) {
	s.rig = &TestCluster{Shape: Shape{Config: new(config.Default()), Victim: 1, Topology: oneTopic(1, 2), WaitLimit: time.Minute}}
	s.rig.Fleet = launched(t, shell(1, spec.RoleBroker, ""), shell(2, spec.RoleBroker, ""), shell(9, spec.RoleController, ""))
	s.rig.Subject, s.pending = s, append([]trace.Event{{Kind: trace.Elected, Node: 9, Epoch: 1}}, s.pending...)
	all := scenario.BuiltIn()
	return s.rig.Trial(t.Context(), all[slices.IndexFunc(all, func(sc scenario.Scenario) bool { return sc.Name == name })], 0)
}

func applied(broker int32, at clock.Stamp) trace.Event {
	return trace.Event{Kind: trace.Applied, Node: broker, At: at, Epoch: 2, Position: backend.Position{Epoch: 2}}
}

func expiry(broker int32, at clock.Stamp) trace.Event {
	return trace.Event{Kind: trace.Committed, Cause: trace.Expire, Broker: broker, At: at}
}

func shutdownStory() []trace.Event {
	return []trace.Event{
		{Kind: trace.Committed, Cause: trace.Drain, Broker: 1, Began: 3, Decided: 5, At: 12, Changed: 1},
		applied(2, 10), // before the store's last acknowledgement
		{Kind: trace.Released, Broker: 1, At: 13},
	}
}

func TestPhasesAreConsecutiveAndOverlapIsCountedOnce(t *testing.T) {
	o, err := play(t, "shutdown", &scripted{stories: [][]trace.Event{shutdownStory()}})
	if want := (Phases{Detect: 3, Decide: 2, Commit: 7, Propagate: 1}); err != nil || o.Phases != want || o.Changed != 1 || o.Flags != nil {
		t.Errorf("got %+v and %v, want %+v", o, err, want)
	}
}

func TestUnsafeShutdownFailsTheTrial(t *testing.T) {
	for want, plant := range map[string]func([]trace.Event){
		"left 1 partitions that have other replicas": func(story []trace.Event) { story[0].Offline = 1 },
		"let go before the others knew":              func(story []trace.Event) { story[1].At = 14 },
	} {
		story := shutdownStory()
		plant(story)
		_, err := play(t, "shutdown", &scripted{stories: [][]trace.Event{story}})
		wantError(t, err, want)
	}
}

func TestDisturbedShutdownIsFlaggedAndNotFailed(t *testing.T) {
	drain := trace.Event{Kind: trace.Committed, Cause: trace.Drain, Broker: 1, At: 2}
	drainToNobody := trace.Event{Kind: trace.Committed, Cause: trace.Drain, Broker: 1, At: 2, Offline: 1}
	release := trace.Event{Kind: trace.Committed, Cause: trace.Release, Broker: 1, At: 4}
	released := trace.Event{Kind: trace.Released, Broker: 1, At: 5}
	for name, test := range map[string]struct {
		beforeSignal []trace.Event
		story        []trace.Event
		flag         string
	}{
		"the broker that is behind is fenced": {
			story: []trace.Event{drain, expiry(2, 3), release, released, applied(2, 6)},
			flag:  "unplanned expiry of broker 2",
		},
		"the only successor is fenced": {
			story: []trace.Event{expiry(2, 1), drainToNobody, release, released, applied(2, 6)},
			flag:  "unplanned expiry of broker 2",
		},
		"the leaving broker is fenced before its drain": {
			story: []trace.Event{expiry(1, 1), release, released, applied(2, 6)},
			flag:  "unplanned expiry of broker 1",
		},
		"a new controller finishes the drain": {
			story: []trace.Event{
				{Kind: trace.Refused, Cause: trace.Drain, Broker: 1, At: 1},
				{Kind: trace.Elected, Node: 8, Epoch: 2, At: 2},
				{Kind: trace.Committed, Cause: trace.Settle, At: 3},
				released,
				applied(2, 6),
			},
			flag: "unplanned election of controller 8",
		},
		"the leaving broker lost its partitions after the cluster had settled": {
			beforeSignal: []trace.Event{expiry(1, 0)},
			story:        []trace.Event{drain, released, applied(2, 6)},
			flag:         "unplanned expiry of broker 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, err := play(t, "shutdown", &scripted{afterSettling: test.beforeSignal, stories: [][]trace.Event{test.story}})
			if err != nil || !slices.Equal(o.Flags, []string{test.flag}) {
				t.Errorf("got the flags %q and %v, want %q alone", o.Flags, err, test.flag)
			}
			if total := o.Phases.Detect + o.Phases.Decide + o.Phases.Commit + o.Phases.Propagate; total != 6 {
				t.Errorf("the phases %+v do not reach the moment at which broker 2 knew", o.Phases)
			}
		})
	}
}

func TestFailureNamesTheUnplannedEventBeforeIt(t *testing.T) {
	story := []trace.Event{
		{Kind: trace.Frozen},
		{Kind: trace.Elected, Node: 8, Epoch: 2, At: 1},
		{Kind: trace.Active, Node: 8, Epoch: 2, At: 2},
		applied(1, 3),
		applied(2, 3),
		{Kind: trace.Committed, Cause: trace.Expire, Broker: 2, Epoch: 2, At: 4},
	}
	woken := []trace.Event{{Kind: trace.Resigned, Epoch: 1, At: 4}, {Kind: trace.Abandoned, Cause: trace.Admin, Epoch: 1, At: 5}}
	_, err := play(t, "zombie", &scripted{stories: [][]trace.Event{story, woken}})
	wantError(t, err, "refusal was not tested (after an unplanned expiry of broker 2)")
}

func TestZombieMustBeRefused(t *testing.T) {
	replaced := []trace.Event{
		{Kind: trace.Frozen}, {Kind: trace.Elected, Node: 8, Epoch: 2, At: 1}, {Kind: trace.Active, Node: 8, Epoch: 2, At: 2}, applied(1, 3), applied(2, 3),
	}
	for kind, want := range map[trace.Kind]string{
		trace.Refused: "", trace.Committed: "the store accepted", trace.Applied: "a broker accepted", trace.Abandoned: "refusal was not tested",
	} {
		woken := []trace.Event{{Kind: trace.Resigned, Epoch: 1, At: 4}, {Kind: kind, Cause: trace.Admin, Epoch: 1, At: 5}}
		o, err := play(t, "zombie", &scripted{stories: [][]trace.Event{replaced, woken}})
		if wantError(t, err, want); o.StepDownMS != 4 || err == nil && o.StaleRejected != 1 {
			t.Errorf("got %+v", o)
		}
	}
}

func TestUnplannedEventsAreCountedBeforeAndDuringTheAuditToo(t *testing.T) {
	o, err := play(t, "crash", &scripted{
		pending: []trace.Event{expiry(1, 0)},
		stories: [][]trace.Event{{expiry(1, 1), applied(2, 2), expiry(2, 3)}},
		late:    []trace.Event{{Kind: trace.Elected, Node: 9, Epoch: 2}, {Kind: trace.Elected, Node: 9, Epoch: 3}},
	})
	flags := []string{"unplanned expiry of broker 2", "unplanned election of controller 9", "unplanned election of controller 9"}
	if diff := cmp.Diff(flags, o.Flags); err != nil || diff != "" || o.Unplanned != (Unplanned{Elections: 2, Expiries: 2}) {
		t.Errorf("got %+v and %v: %s", o.Unplanned, err, diff)
	}
}

func TestAnElectionBeforeTheBlowIsNotThePlannedOne(t *testing.T) {
	l := ledger{controller: "9", storeLeader: "store-1"}
	l.enter(&Fleet{}, []record.Injection{{At: 5, Action: scenario.Kill, Process: "9"}}, []trace.Event{{Kind: trace.Elected, Node: 8, At: 4}})
	l.see("store-2")
	if want := []string{"unplanned election of controller 8", "unplanned election in the store"}; !slices.Equal(l.flags, want) {
		t.Errorf("got %q", l.flags)
	}
}
