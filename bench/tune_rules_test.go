package bench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/nats"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
)

func TestSearchBeginsAboveEveryDisturbance(t *testing.T) {
	const ms = time.Millisecond
	firstSteps := map[demand]time.Duration{
		{pause: 50 * ms}:                         100 * ms,
		{pause: 300 * ms}:                        400 * ms,
		{pause: 350 * ms}:                        400 * ms,
		{pause: 50 * ms, stall: 5 * time.Second}: 7 * time.Second,
		{loss: 0.01}:                             300 * ms,
		{loss: 0.2}:                              4 * time.Second,
	}
	for d, want := range firstSteps {
		first := slices.IndexFunc(ladder(), func(step time.Duration) bool {
			return d.reasonToSkip(backend.Report{FailureTimeout: step}) == ""
		})
		if ladder()[first] != want {
			t.Errorf("for %+v the search begins at %v, want %v", d, ladder()[first], want)
		}
	}
}

func TestStoresObjectionRulesOutATimeout(t *testing.T) {
	store := backend.Report{
		FailureTimeout: time.Minute,
		Objection:      func(c backend.Conditions) string { return fmt.Sprint(c.Pause, " and ", c.RoundTrip) },
	}
	got := demand{pause: time.Second, roundTrip: time.Millisecond}.reasonToSkip(store)
	if got != "1s and 1ms" {
		t.Errorf("the reason is %q", got)
	}
}

func TestATimeoutMustOutlastAStoresFixedElection(t *testing.T) {
	safe := map[time.Duration]bool{time.Second: false, 10 * time.Second: false, 15 * time.Second: true}
	for timeout, wantSafe := range safe {
		store, err := nats.Driver().Configure(backend.Config{ClusterID: "advice", Mode: "log", FailureTimeout: timeout})
		if err != nil {
			t.Fatal(err)
		}
		if objection := (demand{}).objection(store.Report()); (objection == "") != wantSafe {
			t.Errorf("at %v the objection is %q", timeout, objection)
		}
	}
}

func TestFewDisturbancesStillPlayEveryKind(t *testing.T) {
	d := demand{pause: time.Millisecond, stall: time.Second, loss: 0.01}
	cases := map[string]struct {
		target Target
		want   []string
	}{
		"a store apart": {want: []string{
			"pause controller", "pause any-broker", "pause store-leader", "pause store-follower",
			"stall store-leader", "stall store-follower", "loss ", "restart store-leader", "restart store-follower",
		}},
		"controllers that are the store": {target: Target{Embedded: true}, want: []string{
			"pause controller", "pause any-broker", "pause store-follower",
			"stall store-leader", "stall store-follower", "loss ", "restart store-leader", "restart store-follower",
		}},
		"a store without an election": {target: Target{NoElection: true}, want: []string{
			"pause controller", "pause any-broker", "pause store-leader", "pause store-follower",
			"stall store-leader", "stall store-follower", "loss ", "restart store-follower",
		}},
		"the user's own store": {
			target: Target{External: true},
			want:   []string{"pause controller", "pause any-broker", "loss "},
		},
	}
	for name, c := range cases {
		s := d.schedule(c.target)
		var got []string
		for i := range s.required(1) {
			got = append(got, fmt.Sprintf("%s %s", s.at(i).Kind, s.at(i).Who))
		}
		diff := cmp.Diff(c.want, got)
		if diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if s.at(len(got)) != s.at(0) {
			t.Errorf("%s: the second round begins with %+v", name, s.at(len(got)))
		}
	}
}

func TestBudgetCutsTheEvidenceToTwelveAtTheLeast(t *testing.T) {
	s := demand{pause: time.Second}.schedule(Target{})
	if s.wanted(100) != 100 || s.required(100) != 12 {
		t.Errorf("of 100 disturbances, %d are wanted and %d required", s.wanted(100), s.required(100))
	}
}

func TestHundredSurvivalsBoundFalseAlarmsAtThreePercent(t *testing.T) {
	if math.Abs(falseAlarmBound(100)-0.0295) > 0.0001 {
		t.Errorf("the bound is %v", falseAlarmBound(100))
	}
}

func TestEachBackendAdvisesItsOwnKeysAndNoOthers(t *testing.T) {
	cases := []struct {
		driver backend.Driver
		want   []string
	}{
		{driver: etcd.Driver(), want: []string{"--heartbeat-interval=50", "--election-timeout=500"}},
		{driver: zk.Driver(), want: []string{
			"tickTime=100", "initLimit=200", "syncLimit=20", "minSessionTimeout=1000", "maxSessionTimeout=40000",
		}},
		{driver: raft.Driver(), want: []string{
			"HeartbeatTimeout=500ms", "ElectionTimeout=500ms", "LeaderLeaseTimeout=500ms",
		}},
		{driver: kraft.Driver()},
	}
	for _, c := range cases {
		about := c.driver.Describe()
		store, err := c.driver.Configure(backend.Config{
			ClusterID:      "advice",
			Mode:           about.Modes[0].Name,
			FailureTimeout: time.Second,
			Controllers:    []backend.Peer{{ID: 1}},
		})
		if err != nil {
			t.Fatal(err)
		}
		report := store.Report()
		var got []string
		for _, change := range append(storeChanges(report), nodeChange(report)) {
			got = append(got, change.Lines...)
		}
		diff := cmp.Diff(append(c.want, "failure_timeout: 1s"), got)
		if diff != "" {
			t.Errorf("%s: %s", about.Name, diff)
		}
		if len(report.Timers) != len(c.want) {
			t.Errorf("%s has timers without a role among %v", about.Name, report.Timers)
		}
	}
}

func TestTimersWithoutARolloutAreOneStep(t *testing.T) {
	got := storeChanges(backend.Report{Timers: map[string]string{"b": "2", "a": "1"}})
	diff := cmp.Diff([]Change{{Where: "the store's own settings", Lines: []string{"a=1", "b=2"}}}, got)
	if diff != "" {
		t.Error(diff)
	}
}

func TestUnsafeOutranksUnknown(t *testing.T) {
	safe := Advice{Verdict: Safe}
	unsafe := Advice{Verdict: Unsafe}
	unknown := Advice{Verdict: Unknown}
	cases := map[error][]Advice{
		nil:         {safe},
		ErrNoAdvice: {safe, unknown},
		ErrUnsafe:   {unknown, unsafe},
	}
	for want, advice := range cases {
		got := verdictError(advice)
		if !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
