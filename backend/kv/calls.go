package kv

// This file has the requests that go through a link, with their timeouts and their errors.

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// try makes one call on the present connection, which it gives up if the call fails or outlasts a limit.
// The error wraps [modes.ErrTransient] if another connection may do better.
func (l *link) try(ctx context.Context, limit time.Duration, call func(context.Context, Conn) error) error {
	c, err := l.acquireSoon(ctx)
	if err != nil {
		return err
	}
	defer c.release()

	callCtx, cancel := modes.EndWith(ctx, c.life)
	defer cancel()
	err = c.within(limit, func() error { return call(callCtx, c.Conn) })
	return l.judge(ctx, c, err)
}

// acquireSoon returns an error that says that nothing was sent.
func (l *link) acquireSoon(ctx context.Context) (*connection, error) {
	if status, _ := l.status.Get(); status.tryAcquire() {
		return status.connection, nil
	}
	waiting, cancel := context.WithTimeoutCause(ctx, l.store.timers.request(), modes.ErrTransient)
	defer cancel()
	c, err := l.acquire(waiting)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
	}
	return c, nil
}

// judge returns the error of a call as kctl's modes understand it, and gives up a connection that is at fault.
func (l *link) judge(ctx context.Context, c *connection, err error) error {
	switch {
	case err == nil || errors.Is(err, ErrConflict):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case l.life.Err() != nil:
		return context.Cause(l.life)
	}

	err = l.store.blame(c.life, c.target, err)
	c.fail(err)
	if errors.Is(err, backend.ErrUnusable) {
		l.stop(err)
		return err
	}
	return fmt.Errorf("%w: %w", modes.ErrTransient, err)
}

// get makes one try at a read.
func (l *link) get(ctx context.Context, limit time.Duration, key string) (Item, error) {
	var item Item
	err := l.try(ctx, limit, func(ctx context.Context, conn Conn) (err error) {
		item, err = conn.Get(ctx, key)
		return err
	})
	return item, err
}

// read reads a small key, and tries until it succeeds, ctx ends or the link stops.
func (l *link) read(ctx context.Context, key string) (Item, error) {
	var item Item
	err := modes.Retry(ctx, func() (err error) {
		item, err = l.get(ctx, l.store.timers.request(), key)
		return err
	})
	return item, err
}

// A write is the arguments of [Conn.Apply].
type write struct {
	when    []Condition
	changes []backend.Entry
}

// ifUnchanged returns a write on the condition that a key is as it was read.
func ifUnchanged(item Item, changes ...backend.Entry) write {
	return write{when: []Condition{{Key: item.Key, Version: item.Version}}, changes: changes}
}

// apply makes one try at a write.
func (l *link) apply(ctx context.Context, limit time.Duration, w write) ([]Version, error) {
	var versions []Version
	err := l.try(ctx, limit, func(ctx context.Context, conn Conn) (err error) {
		versions, err = conn.Apply(ctx, w.when, w.changes)
		if err == nil && len(versions) != len(w.changes) {
			return Permanent(fmt.Errorf("a write of %d changes returned %d versions", len(w.changes), len(versions)))
		}
		return err
	})
	return versions, err
}

// scan makes one try at reading a range. It has no limit of its own, since a range may be of any size.
func (l *link) scan(ctx context.Context, r Range) iter.Seq2[Item, error] {
	const noLimit = 24 * time.Hour
	return func(yield func(Item, error) bool) {
		err := l.try(ctx, noLimit, func(ctx context.Context, conn Conn) error {
			for item, err := range conn.Scan(ctx, r) {
				if err != nil || !yield(item, nil) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			yield(Item{}, err)
		}
	}
}

// keys makes one try at listing the keys that begin with a prefix.
func (l *link) keys(ctx context.Context, prefix string) ([]string, error) {
	var keys []string
	for item, err := range l.scan(ctx, Range{Prefix: prefix, KeysOnly: true}) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, item.Key)
	}
	return keys, nil
}
