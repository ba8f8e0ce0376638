package producers

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/input/topology"
)

func ms(n int) clock.Stamp { return clock.Stamp(time.Duration(n) * time.Millisecond) }

// acknowledgedAt takes 0 for a message that had no answer.
func acknowledgedAt(moments ...int) Stream {
	var s Stream
	for _, at := range moments {
		s.Sends = append(s.Sends, Send{Acknowledged: ms(at)})
	}
	return s
}

func TestEveryKindOfDamageIsFound(t *testing.T) {
	tests := map[string]struct {
		log  []int
		want Damage
	}{
		"all is there":              {log: []int{0, 1, 2, 3}},
		"an unanswered one is gone": {log: []int{0, 1, 3}},
		"an answered one is gone":   {log: []int{0, 2, 3}, want: Damage{Lost: 1}},
		"the log is empty":          {want: Damage{Lost: 3}},
		"a retry landed too":        {log: []int{0, 1, 2, 1, 2, 3}, want: Damage{Duplicated: 2}},
		"a retry was overtaken":     {log: []int{0, 2, 3, 1}, want: Damage{Reordered: 1}},
	}
	for name, test := range tests {
		got := Delivery{Streams: []Stream{acknowledgedAt(10, 20, 0, 40)}, Logs: [][]int{test.log}}.Damage()
		if got != test.want || (got.Err() == nil) != (test.want == Damage{}) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, got.Err(), test.want)
		}
	}
}

func TestTheLongestGapLiesBetweenTheFaultAndThePause(t *testing.T) {
	const fault, pause = 1000, 2000
	tests := map[string]struct {
		stream Stream
		want   int
	}{
		"between two answers":        {stream: acknowledgedAt(1100, 1200, 1900, 1950), want: 700},
		"begun before the fault":     {stream: acknowledgedAt(100, 1600, 1900), want: 600},
		"not over by the pause":      {stream: acknowledgedAt(1100, 1200, 5000), want: 800},
		"a failure is not an answer": {stream: acknowledgedAt(1100, 0, 0, 1900), want: 800},
		"no answer at all":           {stream: acknowledgedAt(900, 0), want: 1000},
	}
	for name, test := range tests {
		if got := test.stream.LongestGap(ms(fault), ms(pause)); got != time.Duration(ms(test.want)) {
			t.Errorf("%s: got %v, want %d ms", name, got, test.want)
		}
	}
}

// onFourBrokers places partitions in turn, which every fourth would fall into step with.
func onFourBrokers(name string, partitions, replicas int) topology.Topic {
	topic := topology.Topic{Name: name}
	for partition := range partitions {
		var list []int32
		for replica := range replicas {
			list = append(list, int32((partition+replica)%4+1))
		}
		topic.Assignment.Append(list...)
	}
	return topic
}

func chosenOf(topics ...topology.Topic) []string {
	brokers := []topology.Broker{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}}
	minISR := func(topology.Topic) int { return 2 }
	var chosen []string
	for _, p := range Choose(&topology.Topology{Brokers: brokers, Topics: topics}, 1, minISR) {
		chosen = append(chosen, fmt.Sprint(p, " ", p.RoleOf(1)))
	}
	return chosen
}

func TestPartitionsAreChosenByTheVictimsRoleAndOnEveryBroker(t *testing.T) {
	got := chosenOf(
		onFourBrokers("__consumer_offsets", 50, 3),
		onFourBrokers("a-stops-with-one-replica-down", 8, 2),
		onFourBrokers("orders", 100, 3),
	)
	want := []string{
		"orders/0 led", "orders/96 led",
		"orders/2 followed", "orders/99 followed",
		"orders/1 untouched", "orders/97 untouched",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFragilePartitionsAreChosenIfThereAreNoOthers(t *testing.T) {
	want := []string{"logs/0 led", "logs/1 untouched", "logs/3 untouched", "logs/2 untouched"}
	if diff := cmp.Diff(want, chosenOf(onFourBrokers("logs", 4, 1))); diff != "" {
		t.Error(diff)
	}
}

func TestTheBackOffIsJavas(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: 100, 2: 200, 4: 800, 5: 1000, 1000: 1000} {
		got := backoff(failures)
		want *= time.Millisecond
		if got < want*8/10 || got > min(want*12/10, time.Second) {
			t.Errorf("after %d failures it waits %v, want about %v", failures, got, want)
		}
	}
}
