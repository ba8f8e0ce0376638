package clients

import (
	"math"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/clock"
)

func at(ms int) clock.Stamp { return clock.Stamp(ms) * clock.Stamp(time.Millisecond) }

// seeing returns a view every 20 ms, in which broker 1 leads half of the partitions until it learns better.
func seeing(until, learns int) (views []view) {
	for ms := 0; ms <= until; ms += 20 {
		v := view{at: at(ms), led: map[int32]int{2: 10}, partitions: 10}
		if ms < learns {
			v.led = map[int32]int{1: 5, 2: 5}
		}
		views = append(views, v)
	}
	return views
}

func TestClientsFeelWhatTheWorstInformedLiveBrokerSays(t *testing.T) {
	plan := Plan{Probe: true, Partitions: 1000, Brokers: []Broker{{IDs: []int32{1}}, {IDs: []int32{2}}, {IDs: []int32{3}}}}
	l := log{
		views:  [][]view{seeing(100, math.MaxInt), seeing(2000, 1100), seeing(2000, 1300)},
		probes: []write{{done: at(10), ok: true}, {done: at(400)}, {done: at(900), ok: true}, {done: at(1500), ok: true}},
		late:   []Stretch{{at(0), at(90)}, {at(500), at(530)}},
	}
	outages := []Outage{{Broker: 0, Began: at(100)}}
	f := l.felt(plan, outages, at(100), at(1200), at(1600))
	want := Felt{NoWrite: Stretch{at(100), at(900)}, Stale: Stretch{at(100), at(1300)}}
	if f.NoWrite != want.NoWrite || f.Stale != want.Stale || math.Abs(f.PartitionSeconds-600) > 1e-6 || f.Behind != 30*time.Millisecond || f.StillDown {
		t.Errorf("got %+v", f)
	}
	if l.views[2] = seeing(2000, math.MaxInt); !l.felt(plan, outages, at(100), at(1200), at(1600)).StillDown {
		t.Error("a broker that never learns went unnoticed")
	}
}

func TestWriteThatStillWaitsCountsAgainstTheLatencies(t *testing.T) {
	l := log{loads: []write{
		{due: at(100), done: at(900), ok: true}, // before the lead-in
		{due: at(1500), done: at(1502), ok: true}, {due: at(2100), done: at(2900), ok: true}, {due: at(2200)}, {due: at(2300), dropped: true},
	}}
	f := l.felt(Plan{Load: 10}, nil, at(2000), at(3000), at(5200))
	if f.Writes != 4 || f.Failed != 2 || !f.StillDown || len(f.Calm) != 1 ||
		Percentile(f.Latencies, 50) != 800*time.Millisecond || Percentile(f.Latencies, 99) != 3*time.Second {
		t.Errorf("got %+v", f)
	}
}
