// Package producers sends numbered messages to a whole Kafka cluster through a trial, and reads them back.
//
// Each partition has a producer of its own. A broker answers a connection's requests in order, so on a shared one a
// partition that waits would hold up all the others.
//
// The sending is an open loop: a message is due at a fixed time, whether or not the earlier ones have been answered.
package producers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

// A Partition is one that gets messages.
type Partition struct {
	Topic    string
	Index    int32
	Replicas []int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

// A Plan says what the producers do.
type Plan struct {
	Cluster    Cluster
	Partitions []Partition
	// Interval is the time between two messages to one partition.
	Interval time.Duration
	// LeaderAckOnly sends with acks=1 and without idempotence, which can lose and double messages.
	LeaderAckOnly bool
}

// A Cluster says how to reach the brokers.
type Cluster struct {
	Brokers []string
	Dial    host.Dialer
}

// A Send is what became of one message.
type Send struct {
	Due clock.Stamp
	// Acknowledged is 0 if the message has failed, or has had no answer.
	Acknowledged clock.Stamp
}

// A Stream is the messages to one partition. A message's number is its index.
type Stream struct {
	Partition Partition
	Sends     []Send
}

// Producers send until Pause. Messages that have no answer by then stay under way until Close.
type Producers struct {
	plan Plan
	// clients has one for each stream.
	clients []*kgo.Client
	// run tells this trial's messages from those of earlier ones.
	run    uint64
	pause  context.CancelFunc
	sender sync.WaitGroup

	mu          sync.Mutex
	streams     []Stream
	lastFailure error
}

// Start returns once every partition has acknowledged a message.
func Start(ctx context.Context, plan Plan) (*Producers, error) {
	sending, pause := context.WithCancel(ctx)
	p := &Producers{plan: plan, run: uint64(clock.Now()), pause: pause}

	options := slices.Concat(plan.Cluster.options(), likeJava(), acknowledgement(plan.LeaderAckOnly))
	for _, partition := range plan.Partitions {
		client, err := kgo.NewClient(options...)
		if err != nil {
			p.Close()
			return nil, err
		}
		p.clients = append(p.clients, client)
		p.streams = append(p.streams, Stream{Partition: partition})
	}
	p.sender.Go(func() { p.sendAtIntervals(sending) })

	if err := p.AwaitService(ctx); err != nil {
		p.Close()
		return nil, err
	}
	// Otherwise every fault would come at the same point between two messages.
	wait.For(ctx, rand.N(plan.Interval))
	return p, nil
}

// sendAtIntervals sends to all partitions at the same moment, so that their messages share the followers' fetches.
// A fetch costs both brokers a pass over every partition that they share, however few messages it brings.
func (p *Producers) sendAtIntervals(ctx context.Context) {
	due := clock.Now()
	for wait.For(ctx, due.Sub(clock.Now())) && ctx.Err() == nil {
		for stream := range p.plan.Partitions {
			p.send(stream, due)
		}
		due += clock.Stamp(p.plan.Interval)
	}
}

func (p *Producers) send(stream int, due clock.Stamp) {
	p.mu.Lock()
	number := len(p.streams[stream].Sends)
	p.streams[stream].Sends = append(p.streams[stream].Sends, Send{Due: due})
	p.mu.Unlock()

	to := p.plan.Partitions[stream]
	record := &kgo.Record{Topic: to.Topic, Partition: to.Index, Value: message{run: p.run, number: number}.encode()}
	// A pause must not cancel the message, and a full buffer must not hold up the other partitions.
	p.clients[stream].TryProduce(context.Background(), record, func(_ *kgo.Record, err error) {
		p.noteAnswer(stream, number, err)
	})
}

func (p *Producers) noteAnswer(stream, number int, err error) {
	at := clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.lastFailure = err
		return
	}
	p.streams[stream].Sends[number].Acknowledged = at
}

// AwaitService waits until every partition has acknowledged a message that is not yet due.
func (p *Producers) AwaitService(ctx context.Context) error {
	since := clock.Now()
	return wait.Until(ctx, p.plan.Interval, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, stream := range p.streams {
			if !stream.servedSince(since) {
				return errors.Join(fmt.Errorf("partition %s acknowledges no message", stream.Partition), p.lastFailure)
			}
		}
		return nil
	})
}

func (s Stream) servedSince(since clock.Stamp) bool {
	for _, send := range slices.Backward(s.Sends) {
		if send.Acknowledged != 0 {
			return send.Due >= since
		}
	}
	return false
}

// Pause sends no more messages.
func (p *Producers) Pause() {
	p.pause()
	p.sender.Wait()
}

// Flush waits for the answers that are still due after a pause, and returns what became of every message.
func (p *Producers) Flush(ctx context.Context) ([]Stream, error) {
	for i, client := range p.clients {
		if err := client.Flush(ctx); err != nil {
			return nil, fmt.Errorf("partition %s still owes %d answers: %w",
				p.plan.Partitions[i], client.BufferedProduceRecords(), err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.streams, nil
}

// Close abandons the messages that are under way.
func (p *Producers) Close() {
	p.Pause()
	for _, client := range p.clients {
		client.Close()
	}
}
