package kafka

import (
	"context"
	"fmt"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// Events implements harness.Subject. It reads Kafka's metadata log, its log lines and the stand-ins' trace.
func (c *cluster) Events(ctx context.Context) ([]trace.Event, error) {
	if err := c.awaitDepartures(ctx); err != nil {
		return nil, err
	}
	if _, err := c.catchUp(ctx); err != nil {
		return nil, err
	}
	c.journal.readLogs()
	c.journal.noteResignation()
	c.journal.noteRejoined()

	err := c.readStandIns()
	return c.journal.take(), err
}

// awaitDepartures waits until the live brokers have seen each broker fenced that is down.
// Reading the metadata log before that would slow the controller while it is being timed.
func (c *cluster) awaitDepartures(ctx context.Context) error {
	for _, b := range c.shape.Brokers {
		if !c.log.Image.Active(b.ID) || c.fleet.Runs(harness.Name(b.ID)) {
			continue
		}
		_, err := c.awaitBrokers(ctx, func(e trace.Event) bool {
			return e.Kind == trace.Learned && e.Broker == b.ID && e.Position.Seq >= c.log.Image.Next
		})
		if err != nil {
			return err
		}
		if err := c.journal.checkClock(); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) readStandIns() error {
	events, err := trace.Read(&c.standInsLog)
	c.journal.add(events...)
	return err
}

// awaitBrokers returns when the last of the live brokers first traced an event that matches.
func (c *cluster) awaitBrokers(ctx context.Context, matches func(trace.Event) bool) (clock.Stamp, error) {
	var last clock.Stamp
	for _, m := range c.fleet.Live() {
		err := wait.Until(ctx, pollInterval, func() error {
			if err := c.readStandIns(); err != nil {
				return err
			}
			for _, e := range c.journal.events {
				if e.Node == m.IDs[0] && matches(e) {
					last = max(last, e.At)
					return nil
				}
			}
			return fmt.Errorf("broker %s has not applied the change", m.Name)
		})
		if err != nil {
			return 0, err
		}
	}
	return last, nil
}
