package controller

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
)

// A reason tells the trace why the controller wrote.
type reason struct {
	cause  trace.Cause
	broker metadata.BrokerID // is the broker that the cause is about, if any
}

// write runs a rule, and commits what it decided, if anything.
func (a *Active) write(ctx context.Context, why reason, rule rules.Rule) (wrote bool, err error) {
	if a.deposed != nil {
		return false, ErrNotController
	}
	event := trace.Event{Epoch: a.Epoch(), Cause: why.cause, Broker: why.broker, Began: clock.Now()}

	commit := a.decide(rule)
	if commit == nil {
		return false, nil
	}
	event.Decided = clock.Now()

	if a.core.BeforeCommit != nil {
		a.core.BeforeCommit()
	}
	a.core.commits.progress()
	err = commit(ctx, &event)
	a.core.commits.done()
	event.At = clock.Now()

	if err != nil {
		// Unless nothing has landed, this node no longer knows what the store holds.
		if !errors.Is(err, backend.ErrNotApplied) {
			a.deposed = err
		}
		a.traceFailure(ctx, event)
		return false, fmt.Errorf("commit: %w", err)
	}
	a.traceCommit(event)
	return true, nil
}

// answer is write for a rule whose reply someone will act on.
func (a *Active) answer(ctx context.Context, why reason, rule rules.Rule) error {
	wrote, err := a.write(ctx, why, rule)
	if err != nil || wrote {
		return err
	}

	// A commit would have proved that this is still the active controller. Without one, only the
	// store can tell that the reply did not come from an image that a successor has outdated.
	return a.Confirm(ctx)
}

// Confirm asks the store whether this is still the active controller. If not, the controller is deposed.
func (a *Active) Confirm(ctx context.Context) error {
	a.core.commits.progress()
	defer a.core.commits.done()
	if err := a.term.Confirm(ctx); err != nil {
		a.deposed = err
		return fmt.Errorf("%w: %w", ErrNotController, err)
	}
	return nil
}

func (a *Active) traceCommit(event trace.Event) {
	event.Kind = trace.Committed
	a.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		event.Offline = img.Tally().Offline
		event.UnderReplicated = img.Tally().UnderReplicated
	})
	a.core.Trace.Write(event)
}

func (a *Active) traceFailure(ctx context.Context, event trace.Event) {
	event.Kind = trace.Refused
	if ctx.Err() != nil {
		event.Kind = trace.Abandoned
	}
	a.core.Trace.Write(event)
}

// A decider runs a rule on the image. It returns the function that commits the rule's records,
// or nil if there are none.
type decider func(rules.Rule) commitFunc

// A commitFunc returns once the store and the image have the records. It adds their counts to an event.
type commitFunc func(context.Context, *trace.Event) error

func newDecider(core Core, term backend.Term) decider {
	if core.Waves != nil {
		return waveDecider{core: core, term: term}.decide
	}
	return plainDecider{core: core, term: term}.decide
}

// A plainDecider commits each decision as one batch.
type plainDecider struct {
	core Core
	term backend.Term
}

func (p plainDecider) decide(rule rules.Rule) commitFunc {
	batch := &meteredBatch{commits: p.core.commits}
	p.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		d := rules.Decide(img, p.core.Policy)
		rule(d)
		batch.records = d.Batch()
	})
	if batch.records.Empty() {
		return nil
	}

	return func(ctx context.Context, event *trace.Event) error {
		at, err := p.term.Commit(ctx, batch)
		batch.addTo(event, at, err)
		return err
	}
}

// A meteredBatch is a backend.Batch that counts the bytes of whichever form the backend takes: chunks or entries.
type meteredBatch struct {
	records    *metadata.Batch
	entryBytes int
	commits    *commitWatch
}

func (b *meteredBatch) Chunks() [][]byte { return b.records.Chunks() }

func (b *meteredBatch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		for group := range b.records.Groups() {
			if !yield(b.meter(group)) {
				return
			}
		}
	}
}

func (b *meteredBatch) meter(group iter.Seq[backend.Entry]) iter.Seq[backend.Entry] {
	return func(yield func(backend.Entry) bool) {
		for e := range group {
			b.entryBytes += len(e.Key) + len(e.Value)
			b.commits.progress()
			if !yield(e) {
				return
			}
		}
	}
}

// addTo adds the batch to an event, given the outcome of its commit. Only bytes that have landed count.
func (b *meteredBatch) addTo(event *trace.Event, at backend.Position, err error) {
	event.Position = at
	event.Changed += b.records.PartitionsChanged()
	if err == nil {
		event.Bytes += b.size()
	}
}

func (b *meteredBatch) size() int {
	if b.entryBytes > 0 {
		return b.entryBytes
	}
	size := 0
	for _, chunk := range b.Chunks() {
		size += len(chunk)
	}
	return size
}
