package wire

import (
	"context"
	"sync"
	"time"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft"
)

// Nobody is the node id that stands for no node.
const Nobody = kraft.Nobody

// A Leader is a voter and the epoch in which it leads.
type Leader struct{ ID, Epoch int32 }

// A Quorum is what one process knows of the voters. It is safe for concurrent use.
type Quorum struct {
	// LeaderSource, if set, is asked who leads instead of the voters. Set it before any use.
	LeaderSource func(context.Context) Leader
	// Dial may be replaced before any use.
	Dial host.Dialer

	voters        map[int32]string
	leaderTimeout time.Duration

	mu      sync.Mutex
	leader  Leader
	term    context.Context // ends when a later leader is known
	endTerm context.CancelFunc
}

// NewQuorum takes each voter's address by its id.
// When the leader has not answered for leaderTimeout, clients ask the other voters who leads.
func NewQuorum(voters map[int32]string, leaderTimeout time.Duration) *Quorum {
	q := &Quorum{Dial: host.Dial, voters: voters, leaderTimeout: leaderTimeout, leader: Leader{ID: Nobody}}
	q.term, q.endTerm = context.WithCancel(context.Background())
	return q
}

// Leader returns the latest leader that is known, which may be dead or Nobody.
func (q *Quorum) Leader() Leader {
	leader, _ := q.current()
	return leader
}

func (q *Quorum) current() (Leader, context.Context) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.leader, q.term
}

// Learn takes note of a leader. If its epoch is the latest yet, every request and pause under way is abandoned.
func (q *Quorum) Learn(l Leader) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.ID == Nobody || l.Epoch <= q.leader.Epoch {
		return
	}
	q.endTerm()
	q.leader = l
	q.term, q.endTerm = context.WithCancel(context.Background())
}

// whileLeading returns a context that ends as soon as a later leader than l is known, which may be at once.
func (q *Quorum) whileLeading(ctx context.Context, l Leader) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	latest, term := q.current()
	if latest != l {
		cancel()
	}
	stopWatching := context.AfterFunc(term, cancel)
	return ctx, func() {
		stopWatching()
		cancel()
	}
}
