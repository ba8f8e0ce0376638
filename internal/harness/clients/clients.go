// Package clients runs real Kafka clients through a trial, and reports what a fault did to them.
//
// The probe writes at a steady pace, and keeps asking every broker who leads each partition.
// The load adds further writes at a chosen rate, whose latencies are measured.
package clients

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// probeClients is one client for the probe's writes and one for its views.
	probeClients = 2
	// maxLoadClients bounds the clients of a load. A load needs several, since a broker answers the requests of
	// one client in turn.
	maxLoadClients = 16
)

// A Broker is a process that serves clients. One process may stand for several broker ids.
type Broker struct {
	IDs  []int32
	Addr string
}

// A Plan says what the clients do.
type Plan struct {
	Brokers []Broker
	Dial    host.Dialer
	// Topic is the topic whose config the clients write.
	Topic string

	// Probe turns the probe on.
	Probe bool
	// Interval is the time between two writes of the probe.
	Interval time.Duration
	// ViewInterval is the time between two Metadata requests of the probe to one broker.
	ViewInterval time.Duration
	// Slices divides the topics into groups. Each Metadata request asks for the next group.
	Slices [][]string
	// Partitions is how many partitions the slices have together.
	Partitions int

	// Load is a number of further writes a second.
	Load int
}

// loadClients is about one client for each write that a broker gets in an interval.
func (p Plan) loadClients() int {
	writesPerInterval := int(float64(p.Load) * p.Interval.Seconds())
	perBroker := writesPerInterval / len(p.Brokers)
	return min(max(perBroker, 1), maxLoadClients)
}

// Clients run until Close.
type Clients struct {
	plan    Plan
	stop    context.CancelFunc
	wg      sync.WaitGroup
	clients []*kgo.Client

	mu          sync.Mutex
	log         log
	lastFailure error
}

// Start returns once every client has been answered.
func Start(ctx context.Context, plan Plan) (*Clients, error) {
	running, stop := context.WithCancel(ctx)
	c := &Clients{plan: plan, stop: stop}
	c.log.views = make([][]view, len(plan.Brokers))
	if err := c.openClients(probeClients + plan.loadClients()); err != nil {
		c.Close()
		return nil, err
	}

	if plan.Probe {
		c.startProbe(running, c.clients[0], c.clients[1])
	}
	if plan.Load > 0 {
		load := &stream{clients: c.clients[probeClients:], writes: &c.log.loadWrites}
		c.writeEvery(running, time.Second/time.Duration(plan.Load), load)
	}

	if err := wait.Until(ctx, plan.Interval, c.checkAnswered); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Clients) openClients(n int) error {
	var addrs []string
	for _, b := range c.plan.Brokers {
		addrs = append(addrs, b.Addr)
	}
	dial := func(ctx context.Context, _, addr string) (net.Conn, error) {
		return c.plan.Dial(ctx, addr)
	}

	for range n {
		client, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.DisableClientMetrics(), kgo.Dialer(dial))
		if err != nil {
			return err
		}
		c.clients = append(c.clients, client)
	}
	return nil
}

func (c *Clients) startProbe(ctx context.Context, writer, viewer *kgo.Client) {
	writes := &stream{clients: []*kgo.Client{writer}, writes: &c.log.probeWrites}
	c.writeEvery(ctx, c.plan.Interval, writes)
	for i, broker := range viewer.SeedBrokers() {
		c.wg.Go(func() { c.watch(ctx, i, broker) })
	}
}

// checkAnswered fails until the probe and the load, where they run, have had their first answers.
func (c *Clients) checkAnswered() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	probeWaits := c.plan.Probe && (!c.log.everyBrokerViewed() || !anySucceeded(c.log.probeWrites))
	loadWaits := c.plan.Load > 0 && !anySucceeded(c.log.loadWrites)
	if probeWaits || loadWaits {
		return errors.Join(errors.New("the clients have had no answer"), c.lastFailure)
	}
	return nil
}

// Finish is called once the cluster has recovered. It goes on until the clients have recovered too, or ctx ends,
// and reports what they saw from the fault on.
func (c *Clients) Finish(ctx context.Context, fault clock.Stamp, outages []Outage) Seen {
	recovered := clock.Now()
	for {
		soFar := c.snapshot()
		seen := soFar.measure(c.plan, outages, timeline{fault: fault, recovered: recovered, now: clock.Now()})
		if !seen.StillDown {
			return seen
		}
		if !wait.For(ctx, c.plan.Interval) {
			return seen
		}
	}
}

// snapshot returns a log that may be read without the lock. Writes are copied, since their outcomes are filled in
// later. Views and late starts are only ever appended to, so their elements are shared.
func (c *Clients) snapshot() log {
	c.mu.Lock()
	defer c.mu.Unlock()
	return log{
		probeWrites: slices.Clone(c.log.probeWrites),
		loadWrites:  slices.Clone(c.log.loadWrites),
		views:       slices.Clone(c.log.views),
		lateStarts:  c.log.lateStarts,
	}
}

// Close stops the clients, and abandons the requests that are under way.
func (c *Clients) Close() {
	c.stop()
	for _, client := range c.clients {
		client.Close()
	}
	c.wg.Wait()
}
