package modes

import (
	"bytes"
	"context"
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

// A fake is a Store in memory.
type fake struct {
	// onWrite, if set, stands between a Write and the store. It may call land at any time, or never.
	onWrite func(ctx context.Context, t Txn, land func() error) error

	mu      sync.Mutex
	spaces  map[Space]testcluster.Data
	epoch   int64
	fence   int
	reads   int
	changed chan struct{}
}

func newFake() *fake {
	return &fake{spaces: map[Space]testcluster.Data{Data: {}, Log: {}, Snapshots: {}, Heads: {}}, changed: make(chan struct{})}
}

func (f *fake) Get(_ context.Context, space Space, name string) ([]byte, bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reads++
	value, found := f.spaces[space][name]
	return bytes.Clone(value), found, nil
}

func (f *fake) List(_ context.Context, space Space) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.spaces[space])), nil
}

func (f *fake) AwaitTail(ctx context.Context, seen []byte) ([]byte, error) {
	for {
		f.mu.Lock()
		value, changed := f.spaces[Heads][TailName], f.changed
		f.mu.Unlock()
		if !bytes.Equal(value, seen) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (f *fake) bytes() (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, space := range f.spaces {
		for _, value := range space {
			n += len(value)
		}
	}
	return n
}

type fakeTerm struct {
	*Writer
	store *fake
	epoch int64
	done  chan struct{}
}

func (t *fakeTerm) Epoch() int64          { return t.epoch }
func (t *fakeTerm) Done() <-chan struct{} { return t.done }

func (t *fakeTerm) fenced(change func(*fake) error) error {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if t.store.epoch != t.epoch {
		return backend.ErrFenced
	}
	return change(t.store)
}

func (t *fakeTerm) Confirm(context.Context) error { return t.fenced(func(*fake) error { return nil }) }

func (t *fakeTerm) Barrier(context.Context) error {
	return t.fenced(func(f *fake) error { f.fence++; return nil })
}

func (t *fakeTerm) Write(ctx context.Context, txn Txn) error {
	t.store.mu.Lock()
	fence := t.store.fence
	t.store.mu.Unlock()
	land := func() error {
		return t.fenced(func(f *fake) error {
			if f.fence != fence || txn.Tail != nil && !bytes.Equal(f.spaces[Heads][TailName], txn.Tail.From) {
				return backend.ErrNotApplied
			}
			f.spaces[txn.Space].Apply(txn.Ops)
			if txn.Tail != nil {
				f.spaces[Heads][TailName] = txn.Tail.To
				close(f.changed)
				f.changed = make(chan struct{})
			}
			return nil
		})
	}
	if t.store.onWrite != nil {
		return t.store.onWrite(ctx, txn, land)
	}
	return land()
}

func settings(mode string) Settings {
	return Settings{Mode: mode, Limits: Limits{Ops: 4, Bytes: backend.MaxChunkBytes, InFlight: 3, Reads: 3}, SnapshotBytes: 10_000}
}

func (f *fake) open(t *testing.T, s Settings, state backend.State) *Replica {
	r := Open(f, s, state, slog.New(slog.DiscardHandler))
	t.Cleanup(r.Close)
	return r
}

// lead returns a new term of r, loaded.
func (f *fake) lead(t *testing.T, r *Replica) *fakeTerm {
	t.Helper()
	f.mu.Lock()
	f.epoch++
	term := &fakeTerm{store: f, epoch: f.epoch, done: make(chan struct{})}
	f.mu.Unlock()
	term.Writer = r.Lead(term)
	t.Cleanup(term.Close)
	must(t, term.Load(t.Context()))
	return term
}

func (t *fakeTerm) commit(ctx context.Context, groups ...testcluster.Group) error {
	_, err := t.Commit(ctx, testcluster.NewBatch(groups...))
	return err
}

func (f *fake) read(t *testing.T, s Settings) testcluster.Data {
	t.Helper()
	state := testcluster.NewState()
	must(t, Read(t.Context(), f, s, state))
	return state.Data()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }
