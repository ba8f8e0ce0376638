package quorum

import (
	"context"
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
)

// A Term is the part of a backend.Term that does not touch the log. [Log.NewTerm] adds the rest.
type Term struct {
	voter   *Voter
	epoch   uint64
	members *tracker
	ctx     context.Context
	cancel  context.CancelFunc
}

// Epoch implements backend.Term.
func (t *Term) Epoch() int64 { return int64(t.epoch) }

// Done implements backend.Term.
func (t *Term) Done() <-chan struct{} { return t.ctx.Done() }

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// End ends the term without transferring leadership. A backend calls it when its log shows that the term is over.
func (t *Term) End() { t.voter.endTerm(t) }

// Members implements backend.Term.
func (t *Term) Members(expected []backend.Member) <-chan backend.MemberEvent {
	events := make(chan backend.MemberEvent)
	t.members.expect(expected)
	started := t.voter.Spawn(func() { t.members.report(t.ctx, events) })
	if !started {
		close(events)
	}
	return events
}

// Resign implements backend.Term.
func (t *Term) Resign(ctx context.Context) error {
	t.End()
	if t.voter.Lifetime.Err() != nil {
		return nil
	}
	return t.voter.transferLeadership(ctx)
}

// CheckCommit returns backend.ErrNotApplied if a commit must not start: ctx has ended, or no log can take the chunks.
func CheckCommit(ctx context.Context, chunks [][]byte) error {
	if err := errors.Join(ctx.Err(), checkChunks(chunks)); err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
	}
	return nil
}

func checkChunks(chunks [][]byte) error {
	if len(chunks) == 0 {
		return errors.New("the batch has no chunk")
	}
	for _, chunk := range chunks {
		if len(chunk) > backend.MaxChunkBytes {
			return fmt.Errorf("a chunk has %d bytes, and the most is %d", len(chunk), backend.MaxChunkBytes)
		}
	}
	return nil
}
