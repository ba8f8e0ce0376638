package modes

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/kctl/kctl/backend"
)

// auditReads is the least number of Gets that [Read] has in flight.
const auditReads = 256

// Read fills an empty State with everything committed, for [backend.Store.Read].
func Read(ctx context.Context, store Store, s Settings, into backend.State) error {
	r := reader{store: store, settings: s, state: into}
	if s.Mode == LogMode {
		end, err := r.tail(ctx)
		if err != nil {
			return err
		}
		return r.catchUp(ctx, end)
	}

	// This read is no controller's load, so classic mode's limits would only cost time.
	r.settings.Mode = Batched
	r.settings.Limits.Reads = max(s.Limits.Reads, auditReads)
	noTermToConfirm := func(context.Context) error { return nil }
	return r.rebuild(ctx, backend.Position{}, noTermToConfirm)
}

// A reader brings a State up to date from a Store, and retries after transient errors.
type reader struct {
	store    Store
	settings Settings
	state    backend.State
}

// apply gives the state a committed chunk. Any failure is ErrUnusable, since a state that has
// skipped a chunk must never lead.
func (r reader) apply(at backend.Position, chunk []byte) error {
	err := r.state.Apply(at, chunk)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, backend.ErrUnusable):
		return fmt.Errorf("applying the records at %s: %w", at, err)
	default:
		return fmt.Errorf("%w: applying the records at %s: %w", backend.ErrUnusable, at, err)
	}
}

// get returns a key's value, which is nil only if the key is missing.
func (r reader) get(ctx context.Context, space Space, name string) ([]byte, error) {
	var value []byte
	var found bool
	err := Retry(ctx, func() (err error) {
		value, found, err = r.store.Get(ctx, space, name)
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading %s/%s: %w", space, name, err)
	case !found:
		return nil, nil
	case value == nil:
		return []byte{}, nil
	}
	return value, nil
}

func (r reader) list(ctx context.Context, space Space) ([]string, error) {
	var names []string
	err := Retry(ctx, func() (err error) {
		names, err = r.store.List(ctx, space)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", space, err)
	}
	return names, nil
}

// A keyRange is the keys name(0) to name(count-1) of a space.
type keyRange struct {
	space Space
	count int
	name  func(i int) string
}

// A pendingGet is one Get of getMany, which a worker fills in.
type pendingGet struct {
	entry backend.Entry
	err   error
	done  chan struct{}
}

// getMany yields keys in order, with up to inFlight Gets at a time. A missing key has a nil Value.
func (r reader) getMany(ctx context.Context, keys keyRange, inFlight int) iter.Seq2[backend.Entry, error] {
	return func(yield func(backend.Entry, error) bool) {
		// The ring lets reads run ahead by more than inFlight, so that one slow reply does not idle the workers.
		ring := make([]pendingGet, min(4*inFlight, keys.count))
		for i := range ring {
			ring[i].done = make(chan struct{}, 1)
		}

		todo := make(chan *pendingGet, len(ring))
		ctx, cancel := context.WithCancel(ctx)
		var workers sync.WaitGroup
		for range min(inFlight, keys.count) {
			workers.Go(func() { r.serveGets(ctx, keys.space, todo) })
		}
		defer func() {
			cancel()
			close(todo)
			workers.Wait()
		}()

		asked := 0
		for i := range keys.count {
			for asked < min(keys.count, i+len(ring)) {
				get := &ring[asked%len(ring)]
				get.entry = backend.Entry{Key: keys.name(asked)}
				todo <- get
				asked++
			}

			get := &ring[i%len(ring)]
			<-get.done
			if !yield(get.entry, get.err) || get.err != nil {
				return
			}
		}
	}
}

// serveGets is a worker of getMany. Once ctx has ended it answers without asking the store.
func (r reader) serveGets(ctx context.Context, space Space, todo <-chan *pendingGet) {
	for get := range todo {
		get.err = context.Cause(ctx)
		if get.err == nil {
			get.entry.Value, get.err = r.get(ctx, space, get.entry.Key)
		}
		get.done <- struct{}{}
	}
}
