package seat

import (
	"context"
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
)

// A Term is the part of a backend.Term that does not touch the log.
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

// End is for a term that the log has shown to be over.
func (t *Term) End() { t.voter.leaveOffice(t) }

// Members implements backend.Term.
func (t *Term) Members(expected []backend.Member) <-chan backend.MemberEvent {
	events := make(chan backend.MemberEvent)
	t.members.expect(expected)
	if !t.voter.Spawn(func() { t.members.report(t.ctx, events) }) {
		close(events)
	}
	return events
}

// Resign implements backend.Term.
func (t *Term) Resign(ctx context.Context) error {
	if t.End(); t.voter.Life.Err() != nil {
		return nil
	}
	return t.voter.handOver(ctx)
}

// CheckChunks refuses a batch that no log may take.
func CheckChunks(chunks [][]byte) error {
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
