package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// A probe is a small write that has reached every live broker.
type probe struct {
	asked, applied clock.Stamp
	commit         trace.Event
}

// timeout is the failure timeout that the subject really has.
func (t *trial) timeout() time.Duration { return t.Subject.Report().FailureTimeout }

// calm is how long a cluster must work before it counts as recovered: a session that a fault has toldToEnd lasts up to two timeouts.
func (t *trial) calm() time.Duration { return 3*t.timeout() + 20*t.Shape.Network.RTT }

// steady writes, one write at a time, until each has been prompt for a whole calm, with every live broker active
// and nothing else happening. The clock runs to the first of those, unless an earlier milestone has seen it all.
func (t *trial) steady(ctx context.Context) error {
	prompt, calm := t.timeout()+10*t.Shape.Network.RTT, t.calm()
	var first *probe
	for unbroken := t.cursor > t.began; ; {
		p, err := t.probe(ctx, prompt)
		switch upheaval, fenced := t.upheaval(); {
		case ctx.Err() != nil:
			return fmt.Errorf("waiting for writes to go through: %w", context.Cause(ctx))
		case err != nil || fenced:
			first, unbroken = nil, false
		case first == nil || upheaval > first.commit.At || p.applied.Sub(p.asked) > prompt:
			first, unbroken = &p, unbroken && upheaval <= t.cursor && p.applied.Sub(p.asked) <= prompt
		case p.applied.Sub(first.applied) >= calm:
			if !unbroken {
				t.followTo(*first)
			}
			return nil
		}
		wait.For(ctx, prompt/50)
	}
}

// probe waits as long as it takes for the acknowledgement, but only so long for the brokers.
func (t *trial) probe(ctx context.Context, patience time.Duration) (p probe, _ error) {
	p.asked = clock.Now()
	number, err := t.Subject.Probe(ctx)
	if err != nil {
		return p, err
	}
	t.promises.write = number
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.commit, err = t.await(ctx, "the write's commit", func(e trace.Event) bool {
		return e.Kind == trace.Committed && e.Cause == trace.Admin && e.At.Sub(p.asked) > -t.clocks.Here
	})
	if err == nil {
		p.applied, err = t.awaitApplied(ctx, p.commit.Position)
	}
	return p, err
}

// upheaval returns when the controller last changed or wrote of its own accord, and whether it has a live broker fenced.
func (t *trial) upheaval() (last clock.Stamp, fenced bool) {
	out := map[int32]bool{}
	for _, e := range t.events {
		if e.Kind == trace.Elected || e.Kind == trace.Committed && e.Cause != trace.Admin {
			last = max(last, e.At)
		}
		if e.Kind == trace.Committed && (e.Cause == trace.Expire || e.Cause == trace.Unfence) {
			out[e.Broker] = e.Cause == trace.Expire
		}
	}
	for _, m := range t.Fleet.Live() {
		for _, id := range m.IDs {
			fenced = fenced || out[id]
		}
	}
	return last, fenced
}

// followTo gives the phases what the last controller did until a probe was through. Waiting counts as detection.
func (t *trial) followTo(p probe) {
	t.election(p.commit.Epoch)
	for _, e := range trace.Only(trace.Committed, t.events) {
		if e.Epoch == p.commit.Epoch && e.Cause != trace.Admin && e.At < p.commit.At {
			t.commit(&t.phases.Detect, e)
		}
	}
	t.commit(&t.phases.Detect, p.commit)
	t.until(&t.phases.Propagate, p.applied)
}
