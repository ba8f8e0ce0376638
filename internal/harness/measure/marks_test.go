package measure_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

type marks = map[measure.Mark]time.Duration

func wantMarks(t *testing.T, s *story, want marks) {
	t.Helper()
	s.lastStep().EventsRead = len(s.Events)
	if diff := cmp.Diff(want, measure.MarksOf(&s.Record)); diff != "" {
		t.Error(diff)
	}
}

// namesOthersThanBroker1 is when a broker's Metadata has other leaders for all that broker 1 led.
func (s *story) namesOthersThanBroker1(at int, node int32) {
	s.event(at, trace.Event{Kind: trace.Moved, Node: node, Broker: 1})
}

// restartBroker1 has the marks 20, 14, 50, 300 and 410, each so much later than the signal.
func (s *story) restartBroker1(at, slower int) {
	s.shutDownBroker1(at)
	s.namesOthersThanBroker1(at+12, 2)
	s.namesOthersThanBroker1(at+20+slower, 3)
	s.Exits = append(s.Exits, record.Exit{At: stamp(at + 50), Process: "1"})

	s.step(at+60, scenario.Start, nodes(1), scenario.InSync)
	s.event(at+300, trace.Event{Kind: trace.LogsLoaded, Node: 1, Broker: 1})
	s.commit(at+400, trace.Unfence, 1)
	s.apply(at+410, nil)
}

func TestMarksRunFromTheSignalAndAreTheMeanOfARollingRestart(t *testing.T) {
	s := newStory()
	s.restartBroker1(0, 0)
	s.restartBroker1(1000, 10)
	wantMarks(t, s, marks{
		measure.LeadersMoved: millis(25),
		measure.Released:     millis(14),
		measure.Exited:       millis(50),
		measure.LogsLoaded:   millis(300),
		measure.InSync:       millis(410),
	})
}

func TestACrashHasOnlyTheMovingOfItsLeadersAndOnlyOnceEveryBrokerKnows(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.Exits = []record.Exit{{At: stamp(1), Process: "1"}}
	s.namesOthersThanBroker1(900, 2)
	wantMarks(t, s, marks{})

	s.namesOthersThanBroker1(950, 3)
	wantMarks(t, s, marks{measure.LeadersMoved: millis(950)})
}

func TestAControllerThatIsNoBrokerHasNoMarks(t *testing.T) {
	s := newStory()
	s.step(0, scenario.Kill, nodes(9), scenario.NewController)
	s.takeOver(900)
	wantMarks(t, s, marks{})
}

func TestGapsAreToldApartByTheLostBrokersRoleAndSlowSendsAreCounted(t *testing.T) {
	// Each message is due at the fault.
	stream := func(replicas []int32, answers ...int) producers.Stream {
		s := producers.Stream{Partition: producers.Partition{Replicas: replicas}}
		for _, at := range answers {
			s.Sends = append(s.Sends, producers.Send{Due: stamp(0), Acknowledged: stamp(at)})
		}
		return s
	}
	s := newStory()
	s.step(0, scenario.Kill, nodes(1), scenario.Fenced)
	s.Delivery = &producers.Delivery{
		Streams: []producers.Stream{stream(nodes(1, 2), 900), stream(nodes(3, 1), 700), stream(nodes(2, 3), 400, 600)},
		Logs:    [][]int{{0}, {}, {0, 1}},
		Paused:  stamp(1000),
	}

	want := measure.Felt{
		LongestGap: millis(900),
		GapByRole: map[producers.Role]time.Duration{
			producers.Leads:     millis(900),
			producers.Follows:   millis(700),
			producers.Untouched: millis(400),
		},
		Sent:         4,
		Acknowledged: 4,
		Late:         2,
		Damage:       producers.Damage{Lost: 1},
	}
	if diff := cmp.Diff(want, measure.FeltOf(&s.Record, millis(650))); diff != "" {
		t.Error(diff)
	}
}
