package measure_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

func wantFlags(t *testing.T, s *story, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, measure.Flags(&s.Record)); diff != "" {
		t.Error(diff)
	}
}

func TestEachFaultExplainsOneElectionOrExpiry(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(9, 1), scenario.NewController, scenario.Fenced)
	s.takeOver(900)
	s.fenceBroker1(1900)
	wantFlags(t, s)

	s.commit(2000, trace.Expire, 2)
	s.takeOver(2100)
	wantFlags(t, s, "unplanned expiry of broker 2", "unplanned election of controller 8")
}

func TestElectionBeforeTheFaultIsNotThePlannedOne(t *testing.T) {
	s := newStory()
	s.takeOver(-100)
	s.step(0, scenario.Kill, nodes(8), scenario.NewController)
	s.takeOver(900)

	wantFlags(t, s, "unplanned election of controller 8")
}

func TestControlledShutdownExplainsNoExpiry(t *testing.T) {
	s := newStory()
	s.shutDownBroker1(0)
	s.commit(20, trace.Expire, 1)

	wantFlags(t, s, "unplanned expiry of broker 1")
}

func TestFaultOfTheNetworkExplainsAnything(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Stall, nodes(8), scenario.Steady)
	s.takeOver(900)
	s.fenceBroker1(1000)

	wantFlags(t, s)
}

func TestLostQuorumExplainsAnything(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Pause, nodes(8, 9))
	s.step(5000, scenario.Resume, nodes(8, 9), scenario.Steady)
	s.takeOver(5100)
	s.takeOver(5200)
	s.fenceBroker1(5300)

	wantFlags(t, s)
}

func TestNewLeaderOfTheStoreIsUnplannedUnlessTheOldOneWasHarmed(t *testing.T) {
	s := newStory()
	s.Before.StoreLeader = "store-1"
	s.shutDownBroker1(0)
	s.StoreLeaders = []record.Sighting{{At: stamp(100), Leader: "store-2"}}
	wantFlags(t, s, "unplanned election in the store")

	s.Injections = append(s.Injections, record.Injection{At: stamp(50), Action: scenario.Kill, Process: "store-1"})
	wantFlags(t, s)
}

func TestUnplannedEventsBetweenTrialsAreCountedButFlagNoTrial(t *testing.T) {
	s := newStory()
	s.commit(-3000, trace.Expire, 2) // before the cluster began to settle
	s.takeOver(-1500)                // while it settled
	s.shutDownBroker1(0)
	s.Restoring = stamp(100)
	s.commit(200, trace.Expire, 3)

	wantFlags(t, s)
	if got := measure.UnplannedOf(&s.Record); got != (measure.Unplanned{Elections: 1, Expiries: 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestExpiryWhileTheClusterSettlesFlagsTheTrial(t *testing.T) {
	s := newStory()
	s.commit(-1500, trace.Expire, 1)
	s.shutDownBroker1(0)

	wantFlags(t, s, "unplanned expiry of broker 1")
}

func TestOnlyASnapshotWhileTheClockRunsIsFlagged(t *testing.T) {
	s := newStory()
	s.shutDownBroker1(0)
	s.event(20, trace.Event{Kind: trace.Snapshot})
	wantFlags(t, s)

	s.event(10, trace.Event{Kind: trace.Snapshot})
	wantFlags(t, s, "a controller began a snapshot during the trial")
}
