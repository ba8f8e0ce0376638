package measure_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/trace"
)

func wantLeaderless(t *testing.T, s *story, want measure.Leaderless) {
	t.Helper()
	if diff := cmp.Diff(want, measure.LeaderlessOf(&s.Record), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Error(diff)
	}
}

func TestLostBrokerIsLeaderlessAlikeWhateverTheFaultAndTheMilestone(t *testing.T) {
	for _, fault := range []scenario.Action{scenario.Kill, scenario.Pause, scenario.Isolate} {
		for _, until := range []scenario.Milestone{scenario.Fenced, scenario.Steady} {
			s := newStory()
			s.step(0, fault, nodes(1), until)
			s.fenceBroker1(990)
			s.writes(1100, 4100)

			wantLeaderless(t, s, measure.Leaderless{Partitions: 100, Longest: millis(1000), PartitionSeconds: 100})
		}
	}
}

func TestBrokerThatDiedBeforeTheClockStartedIsLeaderlessFromItsDeath(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1))
	s.step(300, scenario.Kill, nodes(9), scenario.NewController)
	s.takeOver(1200)
	s.apply(1230, nil)
	s.fenceBroker1(1990)

	wantLeaderless(t, s, measure.Leaderless{Partitions: 100, Longest: millis(2000), PartitionSeconds: 200})
}

func TestWorstInformedBrokerDecides(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.commit(990, trace.Expire, 1)
	s.apply(1000, leaders{1: 0, 2: 200}, 2)
	s.apply(1500, leaders{1: 0, 2: 200}, 3)

	wantLeaderless(t, s, measure.Leaderless{Partitions: 100, Longest: millis(1500), PartitionSeconds: 150})
}

func TestLeaderlessTimeEndsWithTheLastNewLeaderAndNotWithTheISRsAfterIt(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.apply(2000, leaders{1: 50, 2: 150})
	s.apply(3000, leaders{1: 0, 2: 200})
	s.commit(9000, trace.Expire, 1).Interleaved = true
	s.apply(9010, nil)

	wantLeaderless(t, s, measure.Leaderless{Partitions: 100, Longest: millis(3000), PartitionSeconds: 250})
}

func TestSecondBrokerLosesWhatItHadTakenOverToo(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.fenceBroker1(990)
	s.step(2000, scenario.Kill, nodes(2), scenario.Fenced)
	s.commit(2490, trace.Expire, 2)
	s.apply(2500, leaders{2: 0, 3: 200, none: 100})

	want := measure.Leaderless{Partitions: 300, Longest: millis(1000), PartitionSeconds: 200, Remaining: 100}
	wantLeaderless(t, s, want)
}

func TestShortPauseIsLeaderlessWithoutAnyCommit(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Pause, nodes(1))
	s.step(400, scenario.Resume, nodes(1), scenario.Steady)
	s.writes(400, 3400)

	wantLeaderless(t, s, measure.Leaderless{Partitions: 100, Longest: millis(400), PartitionSeconds: 40})
}

func TestControlledShutdownAndFailoverLeaveNothingLeaderless(t *testing.T) {
	s := newStory()
	s.shutDownBroker1(0)
	s.step(100, scenario.Kill, nodes(9), scenario.NewController)
	s.takeOver(1000)
	s.apply(1030, nil)

	wantLeaderless(t, s, measure.Leaderless{})
}

func TestOnlyReplicaIsLeaderlessUntilItsBrokerLeadsAgain(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Stop, nodes(1), scenario.Released)
	s.commit(0, trace.Drain, 1)
	s.apply(10, leaders{1: 0, 2: 190, none: 10})
	s.event(12, trace.Event{Kind: trace.Released, Node: 1, Broker: 1})
	s.step(20, scenario.Start, nodes(1), scenario.InSync)
	s.apply(400, leaders{2: 190, 3: 100, none: 10}, 1)
	s.commit(500, trace.Unfence, 1)
	s.apply(510, leaders{1: 10, none: 0})

	wantLeaderless(t, s, measure.Leaderless{Partitions: 10, Longest: millis(500), PartitionSeconds: 5})
}

func TestClusterWithoutALiveBrokerIsAllLeaderlessAndHasNotRecovered(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1, 2, 3), scenario.Fenced)
	for broker := range int32(3) {
		s.commit(995, trace.Expire, broker+1)
	}

	want := measure.Leaderless{Partitions: 300, Longest: millis(1000), PartitionSeconds: 300, Remaining: 300}
	wantLeaderless(t, s, want)
	if measure.Recovered(&s.Record) {
		t.Error("it has recovered")
	}
}

func TestStepThatTimesOutIsLeaderlessUntilItIsGivenUp(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1, 8, 9), scenario.Fenced)
	s.lastStep().TimedOut = true
	s.Ended = stamp(10_000)

	// What the restoring brings is no part of the trial.
	s.takeOver(11_000)
	s.fenceBroker1(12_000)

	want := measure.Leaderless{Partitions: 100, Longest: millis(10_000), PartitionSeconds: 1000, Remaining: 100}
	wantLeaderless(t, s, want)
	if measure.Recovered(&s.Record) {
		t.Error("it has recovered")
	}
}

func TestGapThatTheClocksCannotResolveIsNotLeaderless(t *testing.T) {
	s := newStory()
	s.ClockError.Hosts = millis(2)
	s.step(0, scenario.Stop, nodes(1), scenario.Released)
	s.commit(0, trace.Drain, 1)
	s.event(10, trace.Event{Kind: trace.Released, Node: 1, Broker: 1})
	s.apply(11, leaders{1: 0, 2: 200})

	wantLeaderless(t, s, measure.Leaderless{})
}

func TestTopicsAreNamedEvenIfTheAuditCameOnlyAfterTheRestoring(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.commit(990, trace.Expire, 1)
	s.apply(1000, leaders{1: 0, 2: 190, none: 10})
	s.Ended = stamp(1500)
	s.Restoring = stamp(2000)
	s.Injections = append(s.Injections, record.Injection{At: stamp(2001), Action: scenario.Start, Process: name(1)})

	// Broker 1 has one of the two replicas of 200 partitions.
	want := measure.Impact{
		Offline:     10,
		UnderMinISR: 200,
		Worst:       []measure.TopicImpact{{Topic: "orders", Leaderless: 100, UnderMinISR: 200}},
	}
	got := measure.ImpactOf(&s.Record, func(topology.Topic) int { return 2 })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBrokerThatAStepBroughtBackLeavesNothingUnderMinISR(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Pause, nodes(1))
	s.step(100, scenario.Resume, nodes(1))
	s.Restoring = stamp(2000)

	got := measure.ImpactOf(&s.Record, func(topology.Topic) int { return 2 })
	if got.UnderMinISR != 0 {
		t.Errorf("%d partitions are under min ISR", got.UnderMinISR)
	}
}

func TestImpactCountsWhatTheAuditFoundTooFewReplicasFor(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.Topics = map[string][]record.Partition{"orders": {
		{Leader: 2, Preferred: 1, Replicas: 3, InSync: 2},
		{Leader: 2, Preferred: 2, Replicas: 2, InSync: 1},
		{Leader: 3, Preferred: 3, Replicas: 1, InSync: 1}, // Kafka asks no more of it than its one replica
		{Leader: none, Preferred: 1, Replicas: 1, InSync: 1},
	}}

	want := measure.Impact{
		Offline:     1,
		UnderMinISR: 2,
		Worst:       []measure.TopicImpact{{Topic: "orders", Leaderless: 2, Offline: 1, UnderMinISR: 2}},
	}
	got := measure.ImpactOf(&s.Record, func(topology.Topic) int { return 2 })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
