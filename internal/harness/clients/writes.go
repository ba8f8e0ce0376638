package clients

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// writtenKey is the topic config that the clients set. Its value has no effect on a controller.
	writtenKey = "delete.retention.ms"
	// maxSenders bounds the writes of a stream that are sent and not answered. Further writes wait their turn.
	maxSenders = 20_000
)

// A stream is the writes of the probe, or the writes of the load. Clients.mu guards it.
type stream struct {
	clients []*kgo.Client // they take turns
	writes  *[]write      // the stream's list in the log
	sent    int           // how many of the writes a sender has taken
	senders int           // how many goroutines are in send
}

// writeEvery adds writes on a fixed schedule, whatever becomes of the earlier ones.
func (c *Clients) writeEvery(ctx context.Context, interval time.Duration, s *stream) {
	c.wg.Go(func() {
		due := clock.Now()
		for ctx.Err() == nil {
			if !wait.For(ctx, due.Sub(clock.Now())) {
				return
			}
			c.enqueue(ctx, s, due)
			due += clock.Stamp(interval)
		}
	})
}

// enqueue adds a write to a stream, and notes if the schedule was not kept.
func (c *Clients) enqueue(ctx context.Context, s *stream, due clock.Stamp) {
	now := clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(due) > time.Millisecond {
		c.log.lateStarts = append(c.log.lateStarts, Stretch{From: due, To: now})
	}
	*s.writes = append(*s.writes, write{due: due})
	if s.senders < maxSenders {
		s.senders++
		c.wg.Go(func() { c.send(ctx, s) })
	}
}

// send makes a stream's writes, oldest first, until none is left unsent.
func (c *Clients) send(ctx context.Context, s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s.sent < len(*s.writes) {
		n := s.sent
		s.sent++
		due := (*s.writes)[n].due
		client := s.clients[n%len(s.clients)]

		c.mu.Unlock()
		err := c.alterConfig(ctx, client, due)
		done := clock.Now()
		c.mu.Lock()

		if ctx.Err() != nil {
			break // An abandoned write has not failed, so it stays in the log as waiting.
		}
		(*s.writes)[n] = write{due: due, done: done, ok: err == nil}
		if err != nil {
			c.lastFailure = err
		}
	}
	s.senders--
}

// alterConfig makes one write. The value is the time at which the write was due, so that it differs from every
// other: a controller commits nothing for a value that is already set.
func (c *Clients) alterConfig(ctx context.Context, client *kgo.Client, due clock.Stamp) error {
	value := strconv.FormatInt(int64(due), 10)
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: c.plan.Topic,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: writtenKey, Value: &value}},
	}}}
	reply, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if len(reply.Resources) != 1 {
		return fmt.Errorf("a reply has %d results, not 1", len(reply.Resources))
	}
	return kerr.ErrorForCode(reply.Resources[0].ErrorCode)
}
