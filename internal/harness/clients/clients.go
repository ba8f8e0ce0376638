// Package clients runs real Kafka clients through a trial, and says what they felt.
package clients

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// writtenKey is the config that the clients set. It has no effect on a controller.
	writtenKey = "delete.retention.ms"
	// maxPending bounds the writes that wait. One more fails at once.
	maxPending = 20_000
	// maxLoaders bounds the clients of a load. A broker answers each one's requests in turn.
	maxLoaders = 16
)

// A Broker is a process that serves clients.
type Broker struct {
	IDs  []int32
	Addr string
}

// A Plan says what the clients do.
type Plan struct {
	Brokers []Broker
	Dial    host.Dialer
	// Topic is the one that is written to.
	Topic string
	// A probe writes once in each Interval, and in each ViewInterval asks every broker for the next of the slices.
	Probe                  bool
	Interval, ViewInterval time.Duration
	Slices                 [][]string
	// Partitions is how many the slices have together.
	Partitions int
	// Load is a number of further writes a second.
	Load int
}

// Clients are running until Close.
type Clients struct {
	plan   Plan
	stop   context.CancelFunc
	wg     sync.WaitGroup
	kafkas []*kgo.Client

	pending atomic.Int64
	mu      sync.Mutex
	log     log
	failure error // the last
}

// Start returns once every client has been answered.
func Start(ctx context.Context, plan Plan) (_ *Clients, err error) {
	c := &Clients{plan: plan, log: log{views: make([][]view, len(plan.Brokers))}}
	var addrs []string
	for _, b := range plan.Brokers {
		addrs = append(addrs, b.Addr)
	}
	loaders := min(max(int(float64(plan.Load)*plan.Interval.Seconds())/len(addrs), 1), maxLoaders)
	life, stop := context.WithCancel(ctx)
	c.stop = stop
	for range 2 + loaders {
		client, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.DisableClientMetrics(),
			kgo.Dialer(func(ctx context.Context, _, addr string) (net.Conn, error) { return plan.Dial(ctx, addr) }))
		if err != nil {
			c.Close()
			return nil, err
		}
		c.kafkas = append(c.kafkas, client)
	}
	if plan.Probe {
		c.every(life, plan.Interval, func(_ int, due clock.Stamp) { c.write(life, c.kafkas[0], &c.log.probes, due) })
		for i, broker := range c.kafkas[1].SeedBrokers() {
			c.wg.Go(func() { c.watch(life, i, broker) })
		}
	}
	if plan.Load > 0 {
		c.every(life, time.Second/time.Duration(plan.Load), func(n int, due clock.Stamp) { c.write(life, c.kafkas[2+n%loaders], &c.log.loads, due) })
	}
	err = wait.Until(ctx, plan.Interval, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		answered := func(writes []write) bool { return slices.ContainsFunc(writes, func(w write) bool { return w.ok }) }
		viewed := !slices.ContainsFunc(c.log.views, func(views []view) bool { return views == nil })
		if plan.Probe && (!viewed || !answered(c.log.probes)) || plan.Load > 0 && !answered(c.log.loads) {
			return errors.Join(errors.New("the clients have had no answer"), c.failure)
		}
		return nil
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close abandons what is under way.
func (c *Clients) Close() {
	c.stop()
	for _, client := range c.kafkas {
		client.Close()
	}
	c.wg.Wait()
}

// every keeps to a schedule whatever becomes of the requests, and notes where it could not.
func (c *Clients) every(ctx context.Context, interval time.Duration, send func(n int, due clock.Stamp)) {
	c.wg.Go(func() {
		for n, due := 0, clock.Now(); ctx.Err() == nil && wait.For(ctx, due.Sub(clock.Now())); n, due = n+1, due+clock.Stamp(interval) {
			if now := clock.Now(); now.Sub(due) > time.Millisecond {
				c.mu.Lock()
				c.log.late = append(c.log.late, Stretch{due, now})
				c.mu.Unlock()
			}
			send(n, due)
		}
	})
}

func (c *Clients) write(ctx context.Context, client *kgo.Client, into *[]write, due clock.Stamp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := len(*into)
	if *into = append(*into, write{due: due}); c.pending.Load() >= maxPending {
		(*into)[place].dropped = true
		return
	}
	c.pending.Add(1)
	c.wg.Go(func() {
		defer c.pending.Add(-1)
		// No two have the same value, which would need no write.
		change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: writtenKey, Value: new(strconv.FormatInt(int64(due), 10))}
		req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: c.plan.Topic, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{change},
		}}}
		reply, err := req.RequestWith(ctx, client)
		at := clock.Now()
		if err == nil && len(reply.Resources) != 1 {
			err = fmt.Errorf("a reply has %d results, not 1", len(reply.Resources))
		} else if err == nil {
			err = kerr.ErrorForCode(reply.Resources[0].ErrorCode)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		(*into)[place].done, (*into)[place].ok, c.failure = at, err == nil, cmp.Or(err, c.failure)
	})
}

// watch has one request out at a time. A stall hides nothing here: the last view stands until the next arrives.
func (c *Clients) watch(ctx context.Context, index int, broker *kgo.Broker) {
	// The brokers take turns, so that their requests do not come in bursts.
	wait.For(ctx, c.plan.ViewInterval*time.Duration(index+1)/time.Duration(len(c.plan.Brokers)+1))
	tick := time.NewTicker(c.plan.ViewInterval)
	defer tick.Stop()
	for n := 0; ; n++ {
		req := kmsg.NewPtrMetadataRequest()
		for _, topic := range c.plan.Slices[n%len(c.plan.Slices)] {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
		if reply, err := req.RequestWith(ctx, broker); err == nil {
			v := view{at: clock.Now(), led: map[int32]int{}}
			for _, topic := range reply.Topics {
				for _, p := range topic.Partitions {
					v.led[p.Leader]++
					v.partitions++
				}
			}
			if v.partitions > 0 { // or it has no metadata yet
				c.mu.Lock()
				c.log.views[index] = append(c.log.views[index], v)
				c.mu.Unlock()
			}
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// Finish goes on until the clients have recovered too, or ctx ends, and says what they felt from the fault on.
func (c *Clients) Finish(ctx context.Context, fault clock.Stamp, outages []Outage) (felt Felt) {
	for recovered := clock.Now(); ; {
		c.mu.Lock()
		snapshot := log{slices.Clone(c.log.probes), slices.Clone(c.log.loads), slices.Clone(c.log.views), c.log.late}
		c.mu.Unlock()
		felt = snapshot.felt(c.plan, outages, fault, recovered, clock.Now())
		if !felt.StillDown || !wait.For(ctx, c.plan.Interval) {
			return felt
		}
	}
}
