package whole

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// A story has brokers 1 to 3, each of which leads one partition at first.
// Broker 3 is the controller, and broker 2 the reporter.
type story struct {
	journal *journal
	running map[int32]bool
}

func newStory() *story {
	s := &story{running: map[int32]bool{1: true, 2: true, 3: true}}
	s.journal = newJournal(func(broker int32) bool { return s.running[broker] })
	s.logs(1, 3, logline.Elected, 1)
	for _, broker := range []int32{2, 1, 3} {
		s.journal.noteSight(sight{node: broker, at: 1, newProcess: &host.ID{}})
		s.sees(2, broker, 1, 2, 3)
	}
	s.journal.take()
	return s
}

func (s *story) logs(at clock.Stamp, node int32, kind logline.Kind, numbers ...int32) {
	s.journal.noteMark(node, at, logline.Mark{Kind: kind, Numbers: numbers})
}

// sees has a broker name a leader for each partition, and take only those for live and in sync.
func (s *story) sees(at clock.Stamp, node int32, leaders ...int32) {
	all := []int32{1, 2, 3}
	isr := slices.DeleteFunc(slices.Clone(all), func(broker int32) bool { return !slices.Contains(leaders, broker) })
	v := view{brokers: leaders, topics: map[string][]partition{}}
	for _, leader := range leaders {
		v.topics["orders"] = append(v.topics["orders"], partition{leader: leader, replicas: all, isr: isr})
	}
	seen := v.sumUp(maps.Clone(s.running), 3)
	seen.node = node
	seen.at = at
	s.journal.noteSight(seen)
}

// want compares the commits, who has applied them, and who has replaced a leader.
func (s *story) want(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, e := range s.journal.take() {
		switch {
		case e.Kind == trace.Committed:
			got = append(got, fmt.Sprintf("%d: %s of %d", e.At, e.Cause, e.Broker))
		case e.Kind == trace.Applied && e.Leaders == nil:
			got = append(got, fmt.Sprintf("%d: %d has applied it", e.At, e.Node))
		case e.Kind == trace.Moved:
			got = append(got, fmt.Sprintf("%d: %d has replaced %d", e.At, e.Node, e.Broker))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestABrokerHasAFencingOnlyOnceItNamesALiveLeaderForEveryPartition(t *testing.T) {
	s := newStory()
	delete(s.running, 1)
	s.sees(10, 2, 1, 2, 3)
	s.sees(10, 3, 1, 2, 3)

	s.logs(20, 3, logline.Fencing, 1)
	s.sees(30, 2, trace.NoLeader, 2, 3)
	s.want(t, "20: expire of 1")

	s.sees(40, 2, 2, 2, 3)
	s.want(t, "40: 2 has replaced 1", "40: 2 has applied it")
}

func TestMetadataThatIsReadBeforeTheControllersLineStillCounts(t *testing.T) {
	s := newStory()
	delete(s.running, 1)
	s.sees(10, 3, 1, 2, 3)
	s.sees(30, 2, 2, 2, 3)
	s.logs(20, 3, logline.Draining, 1)
	s.want(t, "30: 2 has replaced 1", "20: drain of 1", "30: 2 has applied it")
}

func TestASightFromBeforeTheFaultShowsNoChange(t *testing.T) {
	s := newStory()
	delete(s.running, 1)
	s.logs(20, 3, logline.Draining, 1)
	s.want(t, "20: drain of 1")
}

func TestTheEndOfASessionAfterAShutdownIsNoExpiry(t *testing.T) {
	s := newStory()
	delete(s.running, 1)
	s.logs(20, 3, logline.Draining, 1)
	s.logs(90, 3, logline.Fencing, 1)
	s.want(t, "20: drain of 1")
}

func TestANewControllerOnZooKeeperFindsItsPredecessorGone(t *testing.T) {
	s := newStory()
	delete(s.running, 3)
	s.logs(50, 1, logline.Elected, 2)
	s.logs(60, 1, logline.Loaded, 1, 2)
	s.sees(70, 1, 1, 2, 1)
	s.want(t, "70: 1 has replaced 3", "60: expire of 3", "70: 1 has applied it")
}

func TestAControllerThatHasLostItsQuorumFencesNobody(t *testing.T) {
	s := newStory()
	s.logs(20, 3, logline.Fencing, 1)
	s.logs(30, 2, logline.Elected, 2)
	s.logs(40, 3, logline.Fencing, 2)
	s.logs(40, 3, logline.Unfencing, 1)
	s.sees(50, 2, 1, 2, 3)
	s.want(t)
}

func TestAFencingThatWasTooBriefToBeSeenStillCounts(t *testing.T) {
	s := newStory()
	s.logs(20, 3, logline.Fencing, 1)
	s.logs(30, 3, logline.Unfencing, 1)
	if events := s.journal.take(); !events[0].Commits(trace.Expire) || !events[1].Commits(trace.Unfence) {
		t.Errorf("got %+v", events)
	}
}

func TestNoCommitShowsABrokerInSyncBeforeTheMetadataDoes(t *testing.T) {
	s := newStory()
	s.sees(10, 2, trace.NoLeader, 2, 3)
	s.journal.take()

	// On ZooKeeper a broker may log its registration after the controller has acted on it.
	s.logs(20, 3, logline.Unfencing, 1)
	s.logs(21, 1, logline.Registered, 1)
	s.sees(30, 2, 1, 2, 3)

	var inSync []clock.Stamp
	for _, e := range s.journal.take() {
		if e.OwnCommit() && e.UnderReplicated+e.Offline == 0 {
			inSync = append(inSync, e.At)
		}
	}
	if len(inSync) != 1 || inSync[0] != 30 {
		t.Errorf("it is in sync at %v", inSync)
	}
}
