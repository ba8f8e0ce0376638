package modes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

var (
	errLostReply = fmt.Errorf("%w: no reply", ErrTransient)
	errFull      = fmt.Errorf("%w: the store is full", backend.ErrNotApplied)
)

// A fakeStore is a Store in memory.
type fakeStore struct {
	// onWrite, if set, stands between a Write and the store. It may call land at any time, or never.
	onWrite func(ctx context.Context, t Txn, land func() error) error

	mu        sync.Mutex
	spaces    map[Space]testcluster.Data
	epoch     int64
	barriers  int
	reads     int
	tailMoved chan struct{}
}

func newFakeStore() *fakeStore {
	return &fakeStore{
		spaces:    map[Space]testcluster.Data{Data: {}, Log: {}, Snapshots: {}, Heads: {}},
		tailMoved: make(chan struct{}),
	}
}

func (f *fakeStore) Get(_ context.Context, space Space, name string) ([]byte, bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reads++
	value, found := f.spaces[space][name]
	return bytes.Clone(value), found, nil
}

func (f *fakeStore) List(_ context.Context, space Space) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.spaces[space])), nil
}

func (f *fakeStore) AwaitTail(ctx context.Context, seen []byte) ([]byte, error) {
	for {
		f.mu.Lock()
		value := f.spaces[Heads][TailName]
		moved := f.tailMoved
		f.mu.Unlock()
		if !bytes.Equal(value, seen) {
			return value, nil
		}

		select {
		case <-moved:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (f *fakeStore) storedBytes() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	total := 0
	for _, space := range f.spaces {
		for _, value := range space {
			total += len(value)
		}
	}
	return total
}

// open returns the Replica of a new node.
func (f *fakeStore) open(t *testing.T, s Settings, state backend.State) *Replica {
	r := Open(f, s, state, slog.New(slog.DiscardHandler))
	t.Cleanup(r.Close)
	return r
}

// lead returns a new term of r, loaded.
func (f *fakeStore) lead(t *testing.T, r *Replica) *fakeTerm {
	t.Helper()
	f.mu.Lock()
	f.epoch++
	term := &fakeTerm{store: f, epoch: f.epoch, done: make(chan struct{})}
	f.mu.Unlock()

	term.writer = r.Lead(term)
	t.Cleanup(term.writer.Close)
	must(t, term.writer.Load(t.Context()))
	return term
}

// leadNewNode returns the first term of a new node, loaded.
func (f *fakeStore) leadNewNode(t *testing.T, s Settings) *fakeTerm {
	t.Helper()
	return f.lead(t, f.open(t, s, testcluster.NewState()))
}

// read returns everything committed.
func (f *fakeStore) read(t *testing.T, s Settings) testcluster.Data {
	t.Helper()
	state := testcluster.NewState()
	must(t, Read(t.Context(), f, s, state))
	return state.Data()
}

// A fakeTerm is a Term of a fakeStore.
type fakeTerm struct {
	writer *Writer
	store  *fakeStore
	epoch  int64
	done   chan struct{}
}

func (t *fakeTerm) Epoch() int64          { return t.epoch }
func (t *fakeTerm) Done() <-chan struct{} { return t.done }

// ifCurrent runs change under the store's lock, unless the term has a successor.
func (t *fakeTerm) ifCurrent(change func(*fakeStore) error) error {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if t.store.epoch != t.epoch {
		return backend.ErrFenced
	}
	return change(t.store)
}

func (t *fakeTerm) Confirm(context.Context) error {
	return t.ifCurrent(func(*fakeStore) error { return nil })
}

func (t *fakeTerm) Barrier(context.Context) error {
	return t.ifCurrent(func(f *fakeStore) error {
		f.barriers++
		return nil
	})
}

func (t *fakeTerm) Write(ctx context.Context, txn Txn) error {
	t.store.mu.Lock()
	barriersWhenSent := t.store.barriers
	t.store.mu.Unlock()

	land := func() error {
		return t.ifCurrent(func(f *fakeStore) error {
			if f.barriers != barriersWhenSent {
				return backend.ErrNotApplied
			}
			return f.apply(txn)
		})
	}
	if t.store.onWrite != nil {
		return t.store.onWrite(ctx, txn, land)
	}
	return land()
}

// apply is called under the store's lock.
func (f *fakeStore) apply(txn Txn) error {
	if txn.Tail != nil && !bytes.Equal(f.spaces[Heads][TailName], txn.Tail.From) {
		return backend.ErrNotApplied
	}
	f.spaces[txn.Space].Apply(txn.Ops)
	if txn.Tail != nil {
		f.spaces[Heads][TailName] = txn.Tail.To
		close(f.tailMoved)
		f.tailMoved = make(chan struct{})
	}
	return nil
}

func (t *fakeTerm) commit(ctx context.Context, groups ...testcluster.Group) error {
	_, err := t.writer.Commit(ctx, testcluster.NewBatch(groups...))
	return err
}

func smallLimits() Limits {
	return Limits{Ops: 4, Bytes: backend.MaxChunkBytes, InFlight: 3, Reads: 3}
}

func settings(mode string) Settings {
	return Settings{Mode: mode, Limits: smallLimits(), SnapshotBytes: 10_000}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isUnusable says whether err is ErrUnusable and contains text.
func isUnusable(err error, text string) bool {
	return errors.Is(err, backend.ErrUnusable) && strings.Contains(err.Error(), text)
}
