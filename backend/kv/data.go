package kv

import (
	"bytes"
	"context"
	"iter"
	"sync/atomic"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// data reads a cluster's metadata. It is a [modes.Store] and a [modes.Scanner].
type data struct {
	link *link
	// tail is the log's tail as Get or a commit last saw it. The next append depends on its version.
	tail atomic.Pointer[Item]
	// tailWatch belongs to the goroutine that follows the log, of which there is one at a time.
	tailWatch *watch
}

func (d *data) Get(ctx context.Context, space modes.Space, name string) ([]byte, bool, error) {
	key := spacePrefix(space) + name
	item, err := d.link.get(ctx, d.link.store.timers.bulk(), key)
	if err != nil {
		return nil, false, err
	}
	if space == modes.Heads && name == modes.TailName {
		d.tail.Store(&item)
	}
	return item.Value, item.Value != nil, nil
}

func (d *data) List(ctx context.Context, space modes.Space) ([]string, error) {
	prefix := spacePrefix(space)
	names, err := d.link.keys(ctx, prefix)
	for i, key := range names {
		names[i] = key[len(prefix):]
	}
	return names, err
}

func (d *data) Scan(ctx context.Context) iter.Seq2[backend.Entry, error] {
	prefix := spacePrefix(modes.Data)
	return func(yield func(backend.Entry, error) bool) {
		for item, err := range d.link.scan(ctx, Range{Prefix: prefix}) {
			if err != nil {
				yield(backend.Entry{}, err)
				return
			}
			if !yield(backend.Entry{Key: item.Key[len(prefix):], Value: item.Value}, nil) {
				return
			}
		}
	}
}

func (d *data) AwaitTail(ctx context.Context, seen []byte) ([]byte, error) {
	// A follower that has just begun must not be given what an earlier one saw.
	if d.tailWatch == nil || seen == nil {
		w, err := d.link.watch(ctx, tailKey())
		if err != nil {
			return nil, err
		}
		d.tailWatch = w
	}
	for bytes.Equal(d.tailWatch.item.Value, seen) {
		if err := d.tailWatch.awaitChange(ctx); err != nil {
			return nil, err
		}
	}
	return d.tailWatch.item.Value, nil
}
