package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// hotPause is the pause between looks at Kafka's own log files while the clock is running. They cost Kafka nothing.
const hotPause = time.Millisecond

// Events first sees a departure through, since reading the log meanwhile would slow the controller.
func (c *cluster) Events(ctx context.Context) (events []trace.Event, err error) {
	for _, b := range c.Brokers {
		if next := c.image.Next; err == nil && c.image.Active(b.ID) && !c.fleet.Runs(harness.Name(b.ID)) {
			_, err = c.awaitBrokers(ctx, func(e trace.Event) bool { return e.Kind == trace.Learned && e.Broker == b.ID && e.Position.Seq >= next })
			err = errors.Join(err, c.since.CheckSteady(clock.Both()))
		}
	}
	if err == nil {
		_, err = c.catchUp(ctx)
	}
	c.readLogs()
	c.noteResignation()
	c.noteRejoined()
	err = errors.Join(err, c.readTrace())
	events, c.events = c.events, nil
	return events, err
}

func (c *cluster) readTrace() error {
	events, err := trace.Read(&c.brokers)
	c.events = append(c.events, events...)
	return err
}

// awaitBrokers returns when the last of the live brokers first traced something that matches.
func (c *cluster) awaitBrokers(ctx context.Context, match func(trace.Event) bool) (last clock.Stamp, err error) {
	for _, m := range c.fleet.Live() {
		err := wait.Until(ctx, pollInterval, func() error {
			err := c.readTrace()
			if i := slices.IndexFunc(c.events, func(e trace.Event) bool { return e.Node == m.IDs[0] && match(e) }); i >= 0 {
				last = max(last, c.events[i].At)
				return nil
			}
			return errors.Join(fmt.Errorf("broker %s has not applied the change", m.Name), err)
		})
		if err != nil {
			return 0, err
		}
	}
	return last, nil
}

// PromptSuccessor implements harness.Prompter.
func (c *cluster) PromptSuccessor(ctx context.Context) error {
	old := c.client.Leader()
	c.client.Canvass(ctx, old.ID) // so that the connections are open
	if err := c.awaitSuccessor(ctx, old); err != nil {
		return err
	}
	if _, err := c.probe(ctx); err != nil {
		return err
	}
	acknowledged := clock.Now()
	if _, err := c.catchUp(ctx); err != nil {
		return err
	}
	applied, err := c.awaitBrokers(ctx, func(e trace.Event) bool { return e.Kind == trace.Applied && e.Position.Compare(c.write) >= 0 })
	if err != nil {
		return err
	}
	active := trace.Event{At: c.logged(activeLine, c.write.Epoch), Node: c.author, Kind: trace.Active, Epoch: c.write.Epoch}
	if active.At == 0 {
		return fmt.Errorf("controller %d did not log that it became active", c.author)
	}
	loaded := active
	loaded.Kind = trace.Loaded
	c.events = append(c.events, loaded, active)
	c.open.At, c.open.Decided, c.open.Position = min(acknowledged, applied), 0, c.write
	c.close(trace.NewTerm)
	return c.since.CheckSteady(clock.Both())
}

// awaitSuccessor waits until a later leader has logged that it is active.
func (c *cluster) awaitSuccessor(ctx context.Context, old wire.Leader) error {
	for c.readLogs(); c.heir.Epoch <= old.Epoch; c.readLogs() {
		if !wait.For(ctx, hotPause) {
			return fmt.Errorf("wait for a successor to controller %d: %w", old.ID, context.Cause(ctx))
		}
	}
	c.client.Learn(c.heir)
	return nil
}

// probe has the controller commit its smallest write, a block of producer ids.
// Left alone, a new controller writes nothing until its idle timer fires.
func (c *cluster) probe(ctx context.Context) (next int64, err error) {
	id := c.Brokers[0].ID
	if id == c.Victim {
		id = c.Brokers[1].ID
	}
	return wire.AllocateProducerIDs(ctx, c.client, id, c.image.Brokers[id].Epoch)
}
