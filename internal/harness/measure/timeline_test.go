package measure_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// phases are in milliseconds.
type phases struct{ Detect, Load, Decide, Commit, Propagate int64 }

func wantPhases(t *testing.T, s *story, want phases) {
	t.Helper()
	timeline := measure.TimelineOf(&s.Record)
	got := phases{
		Detect:    timeline.Duration(measure.Detect).Milliseconds(),
		Load:      timeline.Duration(measure.Load).Milliseconds(),
		Decide:    timeline.Duration(measure.Decide).Milliseconds(),
		Commit:    timeline.Duration(measure.Commit).Milliseconds(),
		Propagate: timeline.Duration(measure.Propagate).Milliseconds(),
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestShutdownRunsFromTheSignalToTheRelease(t *testing.T) {
	s := newStory()
	s.shutDownBroker1(0)

	wantPhases(t, s, phases{Detect: 3, Decide: 2, Commit: 3, Propagate: 6})
	if changed := measure.TrafficOf(&s.Record).PartitionsChanged; changed != 200 {
		t.Errorf("%d partitions changed, want 200", changed)
	}
}

func TestWorkThatOverlapsIsCountedOnce(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.commit(1000, trace.Expire, 1)
	s.apply(1004, nil) // before the store's last acknowledgement

	wantPhases(t, s, phases{Detect: 1000, Decide: 2, Commit: 3})
}

func TestFailoverEndsWhenTheSlowestBrokerHasTheFirstWrite(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(9), scenario.NewController)
	s.takeOver(900)
	s.apply(930, nil, 1, 2)
	s.apply(965, nil, 3)

	wantPhases(t, s, phases{Detect: 900, Load: 20, Decide: 2, Commit: 3, Propagate: 40})
	before, after := measure.Leaders(&s.Record)
	if before.Controller != "9" || after.Controller != "8" {
		t.Errorf("the leaders were %+v and then %+v", before, after)
	}
}

func TestOrderOfMilestonesChangesNoPhase(t *testing.T) {
	orders := [][]scenario.Milestone{
		{scenario.NewController, scenario.Fenced},
		{scenario.Fenced, scenario.NewController},
	}
	for _, until := range orders {
		s := newStory()
		s.step(0, scenario.Kill, nodes(9, 1), until...)
		s.takeOver(900)
		s.fenceBroker1(1925)

		wantPhases(t, s, phases{Detect: 1900, Load: 20, Decide: 4, Commit: 6, Propagate: 5})
	}
}

func TestPhasesThatKafkaCannotTellApartAreMerged(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.commit(1000, trace.Expire, 1).Interleaved = true
	s.apply(1010, nil)

	wantPhases(t, s, phases{Detect: 1000, Propagate: 10})
	want := []measure.Phase{measure.Decide, measure.Commit, measure.Propagate}
	if merged := measure.TimelineOf(&s.Record).Merged; !slices.Equal(merged, want) {
		t.Errorf("%v are merged, want %v", merged, want)
	}
}

func TestSteadyRunsToTheFirstWriteAfterTheLastChange(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Steady)
	s.writes(0, 900)
	s.fenceBroker1(950)
	s.writes(1000, 4000)

	wantPhases(t, s, phases{Detect: 995, Decide: 4, Commit: 6, Propagate: 5})
}

func TestSteadyAddsNothingToARecoveryThatWasComplete(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced, scenario.Steady)
	s.fenceBroker1(1000)
	s.writes(1050, 4050)

	wantPhases(t, s, phases{Detect: 1000, Decide: 2, Commit: 3, Propagate: 5})
}

func TestClusterIsNotSteady(t *testing.T) {
	stories := map[string]func(*story){
		"while writes have gone through only briefly": func(s *story) {
			s.step(0, scenario.Kill, nodes(8), scenario.Steady)
			s.writes(0, 2900)
		},
		"while a live broker is fenced": func(s *story) {
			s.step(0, scenario.Kill, nodes(8), scenario.Steady)
			s.commit(10, trace.Expire, 2)
			s.writes(100, 5000)
		},
		"soon after a write that failed": func(s *story) {
			s.step(0, scenario.Kill, nodes(8), scenario.Steady)
			s.writes(0, 5000)
			s.lastStep().Writes[40].Applied = 0
		},
		"without a live broker": func(s *story) {
			s.step(0, scenario.Kill, nodes(1, 2, 3), scenario.Steady)
			s.writes(0, 5000)
		},
	}
	for when, tell := range stories {
		s := newStory()
		tell(s)
		if _, err := s.SteadyFrom(*s.lastStep()); err == nil {
			t.Errorf("the cluster is steady %s", when)
		}
	}
}

func TestClockStandsStillBetweenSteps(t *testing.T) {
	s := newStory()
	s.shutDownBroker1(0)
	s.step(500, scenario.Start, nodes(1), scenario.InSync)
	s.commit(600, trace.Register, 1).UnderReplicated = 200
	s.commit(610, trace.Unfence, 1).UnderReplicated = 200
	s.commit(620, trace.ISR, 0)
	s.apply(630, nil)

	wantPhases(t, s, phases{Detect: 103, Decide: 8, Commit: 12, Propagate: 21})
	want := measure.Restarts{Leaving: millis(14), Rejoining: millis(30)}
	if got := measure.RestartsOf(&s.Record); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestZombieIsTimedFromItsFreezeAndItsRefusalsAreCounted(t *testing.T) {
	s := newStory()
	s.step(-50, scenario.Freeze, nodes(9), scenario.NewController)
	s.event(0, trace.Event{Kind: trace.Frozen, Node: 9})
	s.takeOver(900)
	s.apply(930, nil)
	s.step(1000, scenario.Resume, nodes(9), scenario.SteppedDown)
	s.event(1002, trace.Event{Kind: trace.Rejected, Node: 1, Epoch: 1})
	s.event(1003, trace.Event{Kind: trace.Refused, Cause: trace.Admin, Node: 9, Epoch: 1})
	s.event(1004, trace.Event{Kind: trace.Resigned, Node: 9, Epoch: 1})

	wantPhases(t, s, phases{Detect: 900, Load: 20, Decide: 2, Commit: 3, Propagate: 5})
	if took := measure.StepDown(&s.Record); took != millis(4) {
		t.Errorf("it stepped down after %v, want 4ms", took)
	}
	if refused := measure.StaleRejected(&s.Record); refused != 2 {
		t.Errorf("%d were refused, want 2", refused)
	}
}

func TestSpansShowTheFaultAndThenEachPhaseInItsLane(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(9), scenario.NewController)
	s.takeOver(900)
	s.apply(930, nil)

	want := []measure.Span{
		{Lane: measure.LaneOldController, What: "kill", FromMS: 0, ToMS: 930},
		{Lane: measure.LaneStore, What: "detect", FromMS: 0, ToMS: 900},
		{Lane: measure.LaneController, What: "load", FromMS: 900, ToMS: 920},
		{Lane: measure.LaneController, What: "decide", FromMS: 920, ToMS: 922},
		{Lane: measure.LaneStore, What: "commit", FromMS: 922, ToMS: 925},
		{Lane: measure.LaneBrokers, What: "propagate", FromMS: 925, ToMS: 930},
	}
	if diff := cmp.Diff(want, measure.Spans(&s.Record)); diff != "" {
		t.Error(diff)
	}
}
