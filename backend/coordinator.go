// Package backend is the contract between kctl's controller core and a coordination service.
//
// A backend moves keys and bytes and does not know what a partition is. To add one, make a [Driver], pass the
// suite in package backendtest, and hand the driver to kctl.Main. Package kv makes one from any store that can read,
// scan and write on a condition. Implement Driver yourself only to use a store's own election or sessions.
package backend

import (
	"context"
	"errors"
	"iter"
)

// The ways in which [Term.Commit] fails. An error that wraps none of them counts as ErrUnknownOutcome.
var (
	// ErrFenced means that the term is over, and the store refused the write for that reason.
	ErrFenced = errors.New("fenced by a newer controller epoch")
	// ErrNotApplied means that nothing landed and the term may go on.
	ErrNotApplied = errors.New("the write was not applied")
	// ErrUnknownOutcome means that none, some or all of the write may have landed.
	ErrUnknownOutcome = errors.New("the outcome of the write is unknown")
)

// ErrUnusable marks stored data that is damaged, someone else's, closed to this login, or in a newer format.
// Any method may wrap it. A node stops on this error, where it would retry another.
var ErrUnusable = errors.New("unusable stored data")

// A Coordinator is one node's connection to a coordination service.
// Its methods may be called concurrently, and ride out lost connections and sessions.
type Coordinator interface {
	// Campaign blocks until this node is the controller. It returns as soon as the store has
	// granted leadership and an epoch: barriers and catching up belong to [Term.Load].
	// It is called again only after the last term's Resign has returned, and only on a
	// Coordinator that was opened with a State. A node that is not campaigning does not stay leader.
	Campaign(ctx context.Context) (Term, error)

	// Observe yields the current controller, once there is one, and then each successor, with
	// rising epochs. It may skip short terms. It ends when ctx does, or after yielding an error.
	Observe(ctx context.Context) iter.Seq2[Controller, error]

	// Join makes m live until the session ends; ctx bounds only the call. One Coordinator may
	// hold many sessions, and a member may join again after its session has ended.
	Join(ctx context.Context, m Member) (Session, error)

	// Close ends the node's term and sessions, and waits for its goroutines.
	Close() error
}

// A Term is one node's time as the controller.
// Load, Commit and Confirm are called one at a time, Load first.
type Term interface {
	// Epoch is durable, and higher than that of every earlier term.
	Epoch() int64

	// Load brings State up to date with every earlier commit. On a hot standby it does next to nothing.
	Load(ctx context.Context) error

	// Commit stores b and returns once State has applied every chunk of it, at the position of
	// the last. The store itself tests the epoch with each write, so the write is attempted even
	// when Done is closed. A large batch is not atomic: see [Batch] for what may land.
	// After any error but ErrNotApplied the caller resigns, and trusts only what it loads again.
	Commit(ctx context.Context, b Batch) (Position, error)

	// Confirm proves that this term was still the current one at some moment during the call.
	Confirm(ctx context.Context) error

	// Members reports each expected member as alive or not, every other live member as alive,
	// and then each change. It is called once, after Load. The channel closes when the term
	// ends. A slow reader loses no event and delays nobody's liveness.
	Members(expected []Member) <-chan MemberEvent

	// Done closes when the term is over, or when the node has been cut off from the store for
	// so long that it must assume so.
	Done() <-chan struct{}

	// Resign ends the term, and lets a successor take over without waiting for a timeout.
	// It is called exactly once for each term, also for a term that is already over or that Close has ended.
	// Whatever it returns, Done is closed afterwards.
	Resign(ctx context.Context) error
}

// A Session is one member's liveness.
type Session interface {
	// Done closes when the session has ended and the member must join again. Once an expired
	// member can reach the store, either Done closes or the member is reported alive again.
	Done() <-chan struct{}
	// Leave ends the session at once.
	Leave(ctx context.Context) error
}

// Controller says who holds an epoch.
type Controller struct {
	ID    int32
	Epoch int64
	Addr  string // its [Node.Addr]
}

// A Member is one run of one broker. Two runs of a broker are two members, and may overlap.
type Member struct {
	ID          int32
	Incarnation uint64 // random for each run
}

// A MemberEvent says that a member is alive, or that it has left or expired.
type MemberEvent struct {
	Member Member
	Alive  bool
}
