package harness

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// A scripted subject has real processes: the brokers 1 and 2, and the controllers 7, 8 and 9, of which 9 leads.
// After each injection it tells the next of its stories, whose stamps are milliseconds since that injection.
type scripted struct {
	Subject
	cluster *TestCluster
	stories [][]trace.Event
	// afterSettling happen during the write that precedes the fault.
	afterSettling []trace.Event
	// afterAiming happen once the harness has asked who leads.
	afterAiming []trace.Event
	// duringAudit happen while the audit is read.
	duringAudit []trace.Event

	leader  string
	told    int
	pending []trace.Event
}

func (s *scripted) Settle(context.Context) error { return nil }

func (s *scripted) Report() backend.Report {
	return backend.Report{FailureTimeout: time.Second}
}

// happen has events take place now.
func (s *scripted) happen(events []trace.Event) {
	for _, e := range events {
		// The clock may not have ticked since the harness last read it.
		e.At = clock.Now() + 1
		if e.Kind == trace.Elected {
			s.leader = Name(e.Node)
		}
		s.pending = append(s.pending, e)
	}
}

func (s *scripted) Leader(context.Context, spec.Role) (string, error) {
	leader := s.leader
	s.happen(s.afterAiming)
	s.afterAiming = nil
	return leader, nil
}

func (s *scripted) Write(context.Context) (int64, error) {
	s.happen(s.afterSettling)
	return 0, nil
}

func (s *scripted) Act(ctx context.Context, _ scenario.Action, name string) error {
	_, err := s.cluster.Fleet.Signal(name, signals[scenario.Pause])
	if err != nil {
		return err
	}
	return s.cluster.Fleet.Await(ctx, host.Paused, name)
}

func (s *scripted) Events(context.Context) ([]trace.Event, error) {
	injections := s.cluster.Injections()
	for s.told < min(len(injections), len(s.stories)) {
		since := injections[s.told].At
		for _, e := range s.stories[s.told] {
			e.At = since + e.At*clock.Stamp(time.Millisecond)
			s.pending = append(s.pending, e)
		}
		s.told++
	}

	events := s.pending
	s.pending = nil
	return events, nil
}

// Audit shows the one partition led by broker 2, and broker 1 fenced.
func (s *scripted) Audit(context.Context) (*Audit, error) {
	s.happen(s.duringAudit)
	p := &Partition{Leader: 2, Replicas: []int32{1, 2}, ISR: []int32{2}, Epoch: 1}
	return &Audit{Epoch: 3, Active: map[int32]bool{2: true}, Topics: onePartition(p)}, nil
}

// play plays a built-in scenario.
func (s *scripted) play(t *testing.T, name string) (*record.Record, error) {
	t.Helper()
	sc, err := scenario.Find(name)
	wantError(t, err, "")
	return s.playScenario(t, sc)
}

// playSteps plays a user's file.
func (s *scripted) playSteps(t *testing.T, steps string) (*record.Record, error) {
	t.Helper()
	sc, err := scenario.Parse(&config.Document{Name: "my.yaml", Text: "steps: [" + steps + "]"})
	wantError(t, err, "")
	sc.Own = true
	return s.playScenario(t, sc)
}

func (s *scripted) playScenario(t *testing.T, sc scenario.Scenario) (*record.Record, error) {
	t.Helper()
	s.cluster = &TestCluster{Shape: Shape{
		Config:        new(config.Default()),
		Victim:        1,
		Topology:      oneTopic(1, 2),
		WaitLimit:     time.Minute,
		RecoveryLimit: time.Minute,
	}}
	s.cluster.Subject = s
	s.cluster.Fleet = launched(t,
		shell(1, spec.RoleBroker, ""),
		shell(2, spec.RoleBroker, ""),
		shell(7, spec.RoleController, ""),
		shell(8, spec.RoleController, ""),
		shell(9, spec.RoleController, ""),
	)
	s.happen([]trace.Event{elected(9, 1, 0)})
	return s.cluster.Trial(t.Context(), sc, 0)
}

func elected(node int32, epoch int64, at clock.Stamp) trace.Event {
	return trace.Event{Kind: trace.Elected, Node: node, Epoch: epoch, At: at}
}

func committed(cause trace.Cause, broker int32, at clock.Stamp) trace.Event {
	return trace.Event{Kind: trace.Committed, Cause: cause, Broker: broker, At: at}
}

// applied has a broker learn that broker 2 leads the partition.
func applied(broker int32, at clock.Stamp) trace.Event {
	return trace.Event{
		Kind:     trace.Applied,
		Node:     broker,
		At:       at,
		Epoch:    2,
		Position: backend.Position{Epoch: 2},
		Leaders:  map[int32]int{1: 0, 2: 1},
	}
}

func released(at clock.Stamp) trace.Event {
	return trace.Event{Kind: trace.Released, Broker: 1, At: at}
}

func takeover(node int32, epoch int64) []trace.Event {
	return []trace.Event{
		elected(node, epoch, 1),
		{Kind: trace.Active, Node: node, Epoch: epoch, At: 2},
		applied(1, 3),
		applied(2, 3),
	}
}

func wantFlags(t *testing.T, r *record.Record, want ...string) {
	t.Helper()
	// A story's stamps may lie ahead of the clock, and so after the moment at which the restoring began.
	r.Restoring = 0
	if got := measure.Flags(r); !slices.Equal(got, want) {
		t.Errorf("got the flags %q, want %q", got, want)
	}
}

func TestTrialRecordsWhatItDidAndRestoresTheCluster(t *testing.T) {
	s := &scripted{stories: [][]trace.Event{{committed(trace.Drain, 1, 2), applied(2, 3), released(4)}}}
	r, err := s.play(t, "shutdown")
	wantError(t, err, "")

	var done []string
	for _, injection := range r.Injections {
		done = append(done, string(injection.Action)+" "+injection.Process)
	}
	if want := []string{"stop 1", "start 1"}; !slices.Equal(done, want) {
		t.Errorf("it did %q, want %q", done, want)
	}
	if timeline := measure.TimelineOf(r); timeline.End.Sub(timeline.Start) != 4*time.Millisecond {
		t.Errorf("the timeline does not end with the release: %+v", timeline)
	}
	wantFlags(t, r)
}

func TestUnsafeShutdownFailsTheTrial(t *testing.T) {
	drainToNobody := committed(trace.Drain, 1, 2)
	drainToNobody.Offline = 1
	stories := map[string][]trace.Event{
		"left 1 partitions that have other replicas": {drainToNobody, applied(2, 3), released(4)},
		"let go before the others knew":              {committed(trace.Drain, 1, 2), released(3), applied(2, 4)},
	}
	for want, story := range stories {
		s := &scripted{stories: [][]trace.Event{story}}
		_, err := s.play(t, "shutdown")
		wantError(t, err, want)
	}
}

func TestDisturbedShutdownIsFlaggedAndNotFailed(t *testing.T) {
	drain := committed(trace.Drain, 1, 2)
	drainToNobody := drain
	drainToNobody.Offline = 1
	ending := []trace.Event{committed(trace.Release, 1, 4), released(5), applied(2, 6)}

	for name, test := range map[string]struct {
		beforeSignal []trace.Event
		story        []trace.Event
		flag         string
	}{
		"the broker that is behind is fenced": {
			story: []trace.Event{drain, committed(trace.Expire, 2, 3)},
			flag:  "unplanned expiry of broker 2",
		},
		"the only successor is fenced": {
			story: []trace.Event{committed(trace.Expire, 2, 1), drainToNobody},
			flag:  "unplanned expiry of broker 2",
		},
		"the leaving broker is fenced before its drain": {
			story: []trace.Event{committed(trace.Expire, 1, 1)},
			flag:  "unplanned expiry of broker 1",
		},
		"a new controller finishes the drain": {
			story: []trace.Event{
				{Kind: trace.Refused, Cause: trace.Drain, Broker: 1, At: 1},
				elected(8, 2, 2),
				committed(trace.Settle, 0, 3),
			},
			flag: "unplanned election of controller 8",
		},
		"the leaving broker lost its partitions after the cluster had settled": {
			beforeSignal: []trace.Event{committed(trace.Expire, 1, 0)},
			story:        []trace.Event{drain},
			flag:         "unplanned expiry of broker 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scripted{afterSettling: test.beforeSignal, stories: [][]trace.Event{slices.Concat(test.story, ending)}}
			r, err := s.play(t, "shutdown")
			wantError(t, err, "")
			wantFlags(t, r, test.flag)
			if timeline := measure.TimelineOf(r); timeline.End.Sub(timeline.Start) != 6*time.Millisecond {
				t.Errorf("the timeline does not reach the moment at which broker 2 knew: %+v", timeline)
			}
		})
	}
}

func TestShutdownBesideAPlannedFaultIsNotBlamedForIt(t *testing.T) {
	drainToNobody := committed(trace.Drain, 1, 1)
	drainToNobody.Offline = 1
	// The first two injections pause the brokers.
	s := &scripted{stories: [][]trace.Event{nil, nil, {drainToNobody, released(2)}}}

	_, err := s.playSteps(t, "{do: pause, who: brokers}, {do: stop, who: victim, until: released}")
	wantError(t, err, "")
}

func TestZombieMustBeRefused(t *testing.T) {
	replaced := append([]trace.Event{{Kind: trace.Frozen}}, takeover(8, 2)...)
	outcomes := map[trace.Kind]string{
		trace.Refused:   "",
		trace.Committed: "the store accepted",
		trace.Applied:   "a broker accepted",
		trace.Abandoned: "refusal was not tested",
	}
	for kind, want := range outcomes {
		woken := []trace.Event{
			{Kind: trace.Resigned, Epoch: 1, At: 4},
			{Kind: kind, Cause: trace.Admin, Epoch: 1, At: 5},
		}
		s := &scripted{stories: [][]trace.Event{replaced, woken}}
		_, err := s.play(t, "zombie")
		wantError(t, err, want)
	}
}

func TestFailureNamesTheUnplannedEventBeforeIt(t *testing.T) {
	replaced := slices.Concat(
		[]trace.Event{{Kind: trace.Frozen}},
		takeover(8, 2),
		[]trace.Event{committed(trace.Expire, 2, 4)},
	)
	woken := []trace.Event{
		{Kind: trace.Resigned, Epoch: 1, At: 4},
		{Kind: trace.Abandoned, Cause: trace.Admin, Epoch: 1, At: 5},
	}
	s := &scripted{stories: [][]trace.Event{replaced, woken}}

	_, err := s.play(t, "zombie")
	wantError(t, err, "refusal was not tested (after an unplanned expiry of broker 2)")
}

func TestElectionDuringTheAuditFlagsTheTrial(t *testing.T) {
	s := &scripted{
		stories:     [][]trace.Event{{committed(trace.Expire, 1, 1), applied(2, 2)}},
		duringAudit: []trace.Event{elected(9, 2, 0)},
	}
	r, err := s.play(t, "crash")
	wantError(t, err, "")
	wantFlags(t, r, "unplanned election of controller 9")
}

func TestElectionAfterAimingMakesTheStepAimAgain(t *testing.T) {
	s := &scripted{afterAiming: []trace.Event{elected(8, 2, 0)}, stories: [][]trace.Event{takeover(7, 3)}}
	r, err := s.play(t, "failover")
	wantError(t, err, "")
	if killed := r.Steps[0].Processes; !slices.Equal(killed, []string{"8"}) {
		t.Errorf("it killed %q, and not the controller of the moment", killed)
	}
}

func TestEachKillOfAFollowerFindsAnotherUntilNoneIsLeft(t *testing.T) {
	const kill = "{do: kill, who: store-follower}, "
	r, err := new(scripted).playSteps(t, kill+kill+"{do: kill, who: store-follower, until: steady}")

	wantError(t, err, "step 3 (kill): the step would change nothing: there is no store-follower")
	if len(r.Injections) != 2 || r.Injections[0].Process != "7" || r.Injections[1].Process != "8" {
		t.Errorf("it did %+v", r.Injections)
	}
}

func TestStepThatWouldChangeNothingFailsTheTrial(t *testing.T) {
	expired := [][]trace.Event{{committed(trace.Expire, 1, 1), applied(2, 2)}}
	for name, steps := range map[string]string{
		"a second resumption": "{do: pause, who: victim}, {do: resume, who: victim}, " +
			"{do: resume, who: victim, until: steady}",
		"a pause of a broker that is on its way out": "{do: stop, who: victim}, {do: pause, who: victim, until: steady}",
		"waiting for a fencing that is past": "{do: pause, who: victim, until: fenced}, " +
			"{do: kill, who: victim, until: fenced}",
	} {
		s := &scripted{stories: expired}
		if _, err := s.playSteps(t, steps); !errors.Is(err, ErrNothingToAffect) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
