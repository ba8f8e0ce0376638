package kv

import (
	"context"
	"errors"
	"iter"

	"github.com/kctl/kctl/backend"
)

// A Conn is one connection to a cluster's place in a store.
//
// Its methods are called concurrently, and return once their context ends. They need not retry or reconnect:
// after any error but [ErrConflict] the Conn is closed, and another is opened.
//
// A key is one or more names joined by '/', and a name has only ASCII letters, digits, '-' and '_'.
// A value has up to [MaxValueBytes].
//
// A read sees every write that was acknowledged, to any Conn, before the read began.
// Only a server that can no longer acknowledge writes may answer from older data.
type Conn interface {
	// Get reads one key. A missing key is not an error.
	Get(ctx context.Context, key string) (Item, error)

	// Scan yields each key of a range once, in any order, and ends after an error. It yields no missing key.
	// Of a large range, it may pass over a key that is rewritten meanwhile.
	Scan(ctx context.Context, r Range) iter.Seq2[Item, error]

	// Apply makes all of the changes if every condition holds at that moment, and otherwise none of them.
	// There is at least one change, and each names another key. A nil Value deletes a key, which need not exist.
	//
	// Once the changes are durable, Apply returns the new Version of each, in their order. If a condition fails it
	// returns ErrConflict. After any other error the changes may yet land, provided that the conditions then hold.
	Apply(ctx context.Context, when []Condition, changes []backend.Entry) ([]Version, error)

	// Close is called once every other call has returned.
	Close() error
}

// A Watcher is a Conn that hears of changes. On a store without one, keys are polled, and reports say so.
type Watcher interface {
	// Watch returns once it is listening. The sequence then yields each key below [Watched] after it has changed,
	// until ctx ends or it yields an error. A key may be yielded needlessly. One that is missed is read a little later.
	Watch(ctx context.Context) (iter.Seq2[string, error], error)
}

// Watched begins every key that a [Watcher] must report.
const Watched = "watch/"

// MaxValueBytes is a chunk of metadata and its framing.
const MaxValueBytes = backend.MaxChunkBytes + 1<<10

// A Version tells one write of a key from every other write of that key, even of the same value.
// Versions need not rise, and 0 is never that of a key that exists.
type Version int64

// An Item is a key as it was read.
type Item struct {
	Key string
	// Value is nil only if the key is missing.
	Value []byte
	// Version is, for a missing key, whatever lets a Condition test that it is still missing. As a rule that is 0.
	Version Version
}

// A Range is the keys that begin with a prefix.
type Range struct {
	// Prefix ends in '/'.
	Prefix string
	// KeysOnly lets the store leave out the values.
	KeysOnly bool
}

// A Condition holds while a key has a Version. One on a missing key comes only with a change of that key.
type Condition struct {
	Key     string
	Version Version
}

var (
	// ErrConflict says that a condition did not hold, and that nothing was changed.
	ErrConflict = errors.New("a condition of the write does not hold")
	// ErrNoPlace says that the cluster's place in the store, such as its table, does not exist.
	ErrNoPlace = errors.New("the cluster has no place in the store")
)

// Permanent marks an error that only the user can mend, such as a refused login or a full disk.
// kctl stops and shows it, where it would retry another. It matches [backend.ErrUnusable].
func Permanent(err error) error { return permanentError{err} }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func (permanentError) Is(target error) bool { return target == backend.ErrUnusable }
