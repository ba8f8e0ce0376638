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

// ErrNotController means that this node is not the active controller, and did nothing.
var ErrNotController = errors.New("this node is not the active controller")

// Core is what a Leader works with.
type Core struct {
	ClusterID string
	State     *metadata.State
	Policy    rules.Policy
	Trace     *trace.Writer
	// BeforeCommit, if set, is called between each decision and its commit.
	BeforeCommit func()
	// Untimed, if set, says whether a bench is only setting the cluster up.
	Untimed func() bool
}

// A Leader is the controller for one term. It has no goroutine or timer of its own: each method
// decides, commits and returns. Only one goroutine may call them, unless a method says otherwise.
type Leader struct {
	core      Core
	term      backend.Term
	followers *followers
	deposed   error

	alive map[backend.Member]bool
	// ready has the epoch of each broker that has asked to be unfenced, and not to shut down.
	ready map[metadata.BrokerID]int64
	// drained has the position that a draining broker's peers must reach.
	drained map[backend.Member]backend.Position
}

// TakeOver loads the metadata, makes a first fenced write, and settles what was left half done.
func TakeOver(ctx context.Context, term backend.Term, core Core) (*Leader, error) {
	l := &Leader{
		core: core, term: term, followers: newFollowers(),
		alive: map[backend.Member]bool{}, ready: map[metadata.BrokerID]int64{}, drained: map[backend.Member]backend.Position{},
	}
	if err := term.Load(ctx); err != nil {
		return nil, fmt.Errorf("load the metadata: %w", err)
	}
	core.Trace.Write(trace.Event{Kind: trace.Loaded, Epoch: term.Epoch()})

	var foreign error
	if _, err := l.write(ctx, trace.NewTerm, 0, func(d *rules.Decision) { foreign = d.Claim(core.ClusterID).Err() }); err != nil {
		return nil, err
	}
	if foreign != nil {
		return nil, fmt.Errorf("%w: %w", backend.ErrUnusable, foreign)
	}
	for {
		if wrote, err := l.write(ctx, trace.Settle, 0, (*rules.Decision).Settle); err != nil {
			return nil, err
		} else if !wrote {
			return l, nil
		}
	}
}

// Epoch returns the term's. Any goroutine may call it.
func (l *Leader) Epoch() int64 { return l.term.Epoch() }

// Deposed returns why this leader can do no more and must resign, or nil.
func (l *Leader) Deposed() error { return l.deposed }

// write runs a rule, and commits what it decided, if anything.
func (l *Leader) write(ctx context.Context, cause trace.Cause, broker metadata.BrokerID, rule func(*rules.Decision)) (wrote bool, err error) {
	if l.deposed != nil {
		return false, ErrNotController
	}
	event := trace.Event{Kind: trace.Committed, Epoch: l.Epoch(), Cause: cause, Broker: broker, Began: clock.Now()}
	batch, unfinished := l.decide(rule)
	if batch.Empty() {
		return false, nil
	}
	if event.Decided = clock.Now(); l.core.BeforeCommit != nil {
		l.core.BeforeCommit()
	}
	err = l.commit(ctx, batch, &event)
	if err == nil && unfinished {
		batch, _ = l.decide((*rules.Decision).Settle)
		if err = l.commit(ctx, batch, &event); err != nil {
			// The first wave has landed, so the second's error must not say that nothing has.
			err = fmt.Errorf("%w: in a second wave: %s", backend.ErrUnknownOutcome, err.Error())
		}
	}
	if event.At = clock.Now(); err != nil {
		if !errors.Is(err, backend.ErrNotApplied) {
			l.deposed = err
		}
		if event.Kind = trace.Refused; ctx.Err() != nil {
			event.Kind = trace.Abandoned
		}
		l.core.Trace.Write(event)
		return false, fmt.Errorf("commit: %w", err)
	}
	l.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		event.Offline, event.UnderReplicated = img.Tally().Offline, img.Tally().UnderReplicated
	})
	l.core.Trace.Write(event)
	return true, nil
}

func (l *Leader) decide(rule func(*rules.Decision)) (batch *meteredBatch, unfinished bool) {
	l.core.State.Read(func(img *metadata.Image, _ backend.Position) {
		d := rules.Decide(img, l.core.Policy)
		rule(d)
		batch, unfinished = &meteredBatch{Batch: d.Batch(), untimed: l.core.Untimed != nil && l.core.Untimed()}, d.Unfinished()
	})
	return batch, unfinished
}

// commit adds the batch to an event's counts.
func (l *Leader) commit(ctx context.Context, batch *meteredBatch, event *trace.Event) (err error) {
	event.Changed += batch.PartitionsChanged()
	if event.Position, err = l.term.Commit(ctx, batch); err == nil {
		event.Bytes += batch.size()
	}
	return err
}

// answer is write for a rule whose reply someone will act on. If the rule writes nothing, only
// the store can tell that the reply did not come from an image that a successor has outdated.
func (l *Leader) answer(ctx context.Context, cause trace.Cause, broker metadata.BrokerID, rule func(*rules.Decision)) error {
	if wrote, err := l.write(ctx, cause, broker, rule); wrote || err != nil {
		return err
	}
	if err := l.term.Confirm(ctx); err != nil {
		l.deposed = err
		return fmt.Errorf("%w: %w", ErrNotController, err)
	}
	return nil
}

// A meteredBatch counts the bytes of the view that the backend takes.
type meteredBatch struct {
	*metadata.Batch
	entryBytes int
	untimed    bool
}

// Untimed completes backend.Rereader.
func (b *meteredBatch) Untimed() bool { return b.untimed }

func (b *meteredBatch) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	return func(yield func(iter.Seq[backend.Entry]) bool) {
		for group := range b.Batch.Groups() {
			metered := func(yield func(backend.Entry) bool) {
				for e := range group {
					if b.entryBytes += len(e.Key) + len(e.Value); !yield(e) {
						return
					}
				}
			}
			if !yield(metered) {
				return
			}
		}
	}
}

func (b *meteredBatch) size() int {
	if b.entryBytes > 0 {
		return b.entryBytes
	}
	return metadata.SnapshotUpdate(backend.Position{}, b.Chunks()).Size()
}
