package modes

import (
	"context"
	"errors"
	"iter"

	"github.com/kctl/kctl/backend"
)

// ErrTransient marks a failure that may pass, such as a lost connection or a change of the store's
// own leader. Only errors that wrap it are retried.
var ErrTransient = errors.New("the store is unavailable")

// A Space is a flat set of keys. Its value is fit for use in a path.
type Space string

// The spaces. A name within a space is 1 to 64 ASCII letters, digits, '-' and '_'.
const (
	Data      Space = "data" // the entries of the key modes: up to millions
	Log       Space = "log"  // a key for each chunk of the log: up to tens of thousands
	Snapshots Space = "snap" // a key for each chunk of a snapshot
	Heads     Space = "head" // TailName, and the manifest of the newest snapshot
)

// TailName is the key in [Heads] that says where the log ends. Only a [TailMove] writes it.
const TailName = "tail"

// A Store reads one cluster's data. Its methods are called concurrently and return once ctx ends.
// A read never sees an older state than a read, or a [Term.Barrier], that returned before it began.
type Store interface {
	// Get returns a value, which the caller keeps. A missing key is not an error.
	Get(ctx context.Context, space Space, name string) (value []byte, found bool, err error)

	// List returns every name in a space, in any order. In the key modes each Load calls
	// List(Data) or Scan, before the term's first Write.
	List(ctx context.Context, space Space) ([]string, error)

	// AwaitTail watches the tail until its value differs from seen, and returns that value.
	// A missing tail is nil.
	AwaitTail(ctx context.Context, seen []byte) ([]byte, error)
}

// A Scanner is a Store that has a faster way to read all of [Data] than List and a Get for each key.
type Scanner interface {
	// Scan yields each entry once, with a Value that is not nil. It stops after yielding an error,
	// which wraps [errors.ErrUnsupported] if the servers are too old to scan.
	Scan(ctx context.Context) iter.Seq2[backend.Entry, error]
}

// A Term is what a backend supplies for one controller's term.
//
// If Write or Barrier fails with [backend.ErrFenced] or [backend.ErrNotApplied], nothing has landed.
// Any other error leaves the outcome unknown. A request is retried if its error wraps [ErrTransient],
// which a fenced one must not.
type Term interface {
	// Epoch, Done and Confirm are those of the [backend.Term].
	Epoch() int64
	Done() <-chan struct{}
	Confirm(ctx context.Context) error

	// Write applies t atomically if the store finds the term current. It is called concurrently, but
	// never twice at once for one key. The request must be sent even when Done is closed, and Write must
	// then return in bounded time. After an unknown outcome and a Barrier, the same Ops may be written
	// again, whether or not they had landed. A failed TailMove is ErrNotApplied.
	Write(ctx context.Context, t Txn) error

	// Barrier makes a fenced write. Once it has succeeded, no earlier Write can still land, and
	// reads see every Write that did. It is never called while a Write or another Barrier is running.
	Barrier(ctx context.Context) error
}

// A Txn is one atomic write, within [Limits].
type Txn struct {
	Space Space
	// Ops name a key at most once. A nil Value deletes a key, which need not exist. Any other Value sets
	// a key, which may exist. In Log and Snapshots, a key that is set is nearly always new.
	Ops []backend.Entry
	// Tail is set in the last Txn of an append to the log.
	Tail *TailMove
}

// A TailMove sets the tail, and fails its Txn unless the tail is as expected.
// A store tests either From or Moves, whichever suits it.
type TailMove struct {
	From  []byte // the tail's value now; nil if there is no tail yet
	Moves int64  // how many TailMoves have ever landed, the one that created the tail included
	To    []byte
}

// Limits say what suits a store. They must leave room for the fence and a TailMove.
type Limits struct {
	Ops      int // the most Ops in a Txn
	Bytes    int // the most bytes in a Txn; a lone larger Op (MaxChunkBytes and a little) is still sent
	OpBytes  int // what an Op costs besides its name and value
	InFlight int // how many Txns to have in flight in batched mode
	Reads    int // how many Gets to have in flight in batched mode, for a Store that is no Scanner
}

// cost returns how many of a Txn's bytes op takes.
func (l Limits) cost(op backend.Entry) int {
	return l.OpBytes + len(op.Key) + len(op.Value)
}

// full says whether a Txn that has ops must do without another, which would bring it to sizeWithNext.
func (l Limits) full(ops, sizeWithNext int) bool {
	return ops > 0 && (ops >= l.Ops || sizeWithNext > l.Bytes)
}
