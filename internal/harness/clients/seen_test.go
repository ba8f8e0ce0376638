package clients

import (
	"context"
	"math"
	"net"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kctl/kctl/internal/clock"
)

func at(ms int) clock.Stamp { return clock.Stamp(ms) * clock.Stamp(time.Millisecond) }

// viewsOfABroker returns a view every 20 ms. Broker 1 leads half of the partitions in the views before learnsAt,
// and none in the later ones.
func viewsOfABroker(until, learnsAt int) []view {
	var views []view
	for ms := 0; ms <= until; ms += 20 {
		v := view{asked: at(ms), at: at(ms), ledBy: map[int32]int{2: 10}, partitions: 10}
		if ms < learnsAt {
			v.ledBy = map[int32]int{1: 5, 2: 5}
		}
		views = append(views, v)
	}
	return views
}

func TestClientsFeelWhatTheWorstInformedLiveBrokerSays(t *testing.T) {
	const never = math.MaxInt
	brokers := []Broker{{IDs: []int32{1}}, {IDs: []int32{2}}, {IDs: []int32{3}}}
	plan := Plan{Probe: true, Partitions: 1000, Brokers: brokers}

	// Broker 1 dies at 100 ms. Broker 2 learns of it at 1100 ms, and broker 3 at 1300 ms.
	outages := []Outage{{Broker: 0, Began: at(100)}}
	times := timeline{fault: at(100), recovered: at(1200), now: at(1600)}
	l := log{
		views: [][]view{viewsOfABroker(100, never), viewsOfABroker(2000, 1100), viewsOfABroker(2000, 1300)},
		probeWrites: []write{
			{done: at(10), ok: true},
			{done: at(400)},
			{done: at(900), ok: true},
			{done: at(1500), ok: true},
		},
		lateStarts: []Stretch{{at(0), at(90)}, {at(500), at(530)}},
	}
	want := Seen{
		NoWrite:          Stretch{at(100), at(900)},
		Stale:            Stretch{at(100), at(1300)},
		PartitionSeconds: 600,
		Lateness:         30 * time.Millisecond,
	}
	if diff := cmp.Diff(want, l.measure(plan, outages, times), cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Error(diff)
	}

	l.views[2] = viewsOfABroker(2000, never)
	if !l.measure(plan, outages, times).StillDown {
		t.Error("a broker that never learns went unnoticed")
	}
}

func TestViewFromBeforeAReleaseIsNoSignOfStaleMetadata(t *testing.T) {
	plan := Plan{Probe: true, Partitions: 1000, Brokers: []Broker{{IDs: []int32{1}}, {IDs: []int32{2}}}}

	// Broker 2 learns of the new leaders at 105 ms, between two views. Broker 1 is released at 110 ms.
	l := log{views: [][]view{viewsOfABroker(100, 105), viewsOfABroker(200, 105)}}
	outages := []Outage{{Broker: 0, Began: at(110)}}

	got := l.measureLeaders(plan, outages, Stretch{From: at(100), To: at(200)})
	if got != (leaderFigures{}) {
		t.Errorf("got %+v", got)
	}
}

func TestWriteThatStillWaitsHasNotFailedAndCountsInTheLatencies(t *testing.T) {
	l := log{loadWrites: []write{
		{due: at(100), done: at(900), ok: true}, // before the lead-in
		{due: at(1500), done: at(1502), ok: true},
		{due: at(2100), done: at(2900), ok: true},
		{due: at(2200)},
		{due: at(2300), done: at(2400)},
		{due: at(2700)},
		{due: at(3100)}, // after the recovery
	}}
	const ms = time.Millisecond
	want := Load{
		Writes:       5,
		Failed:       1,
		Waiting:      2,
		Latencies:    []time.Duration{2 * ms, 800 * ms, 2500 * ms, 3000 * ms},
		ShortestWait: 2500 * ms,
		BeforeFault:  []time.Duration{2 * ms},
	}
	f := l.measure(Plan{Load: 10}, nil, timeline{fault: at(2000), recovered: at(3000), now: at(5200)})
	if diff := cmp.Diff(want, f.Load); diff != "" {
		t.Error(diff)
	}
	if !f.StillDown {
		t.Error("the clients pass for recovered")
	}
}

func TestWriteBeyondTheLimitWaitsItsTurn(t *testing.T) {
	// A closed client fails each write at once, which shows that it was sent.
	closed, err := kgo.NewClient(kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
		return nil, net.ErrClosed
	}))
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	c := &Clients{}
	s := &stream{clients: []*kgo.Client{closed}, writes: &c.log.loadWrites, senders: maxSenders}
	measure := func() Load {
		c.wg.Wait()
		return c.log.measureLoad(timeline{fault: at(1), recovered: at(10), now: at(20)})
	}

	c.enqueue(t.Context(), s, at(2))
	if load := measure(); load.Waiting != 1 || load.Failed != 0 {
		t.Errorf("with every sender busy: %+v", load)
	}

	s.senders--
	c.enqueue(t.Context(), s, at(3))
	if load := measure(); load.Waiting != 0 || load.Failed != 2 {
		t.Errorf("with one sender free: %+v", load)
	}

	stopped, stop := context.WithCancel(t.Context())
	stop()
	c.enqueue(stopped, s, at(4))
	if load := measure(); load.Waiting != 1 || load.Failed != 2 {
		t.Errorf("with a write abandoned: %+v", load)
	}
}
