// Package memkv is a store of package kv in one process's memory, for unit tests. It can break a promise on purpose.
package memkv

import (
	"context"
	"iter"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

// A Flaw is a promise that the store breaks.
type Flaw int

// The flaws.
const (
	Sound Flaw = iota
	// StaleReads has a connection read the keys as they were before another's last write.
	StaleReads
	// PartialBatches makes the changes one by one, and stops when the context ends.
	PartialBatches
	// LateWrites lets some time pass between testing the conditions and making the changes.
	LateWrites
	// FirstConditionOnly ignores the other conditions.
	FirstConditionOnly
)

// A Store holds one place.
type Store struct {
	flaw Flaw
	// AroundApply, if not nil, is called in place of each write, which it may make, hold back or fail.
	AroundApply func(changes []backend.Entry, apply func() error) error

	mu         sync.Mutex
	items      map[string]kv.Item
	earlier    map[string]kv.Item // before the last write, if reads are stale
	lastWriter *conn
	version    kv.Version
}

// New returns an empty Store.
func New(flaw Flaw) *Store { return &Store{flaw: flaw, items: map[string]kv.Item{}} }

// Spec describes the Store, which cannot watch.
func (s *Store) Spec() kv.Spec {
	connect := func(context.Context, kv.Target) (kv.Conn, error) { return &conn{s}, nil }
	return kv.Spec{Name: "memory", Connect: connect}
}

// Empty deletes every key.
func (s *Store) Empty() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.items)
}

type conn struct{ *Store }

func (*conn) Close() error { return nil }

// visible is called with the lock held.
func (c *conn) visible() map[string]kv.Item {
	if c.flaw == StaleReads && c.lastWriter != c {
		return c.earlier
	}
	return c.items
}

func (c *conn) Get(_ context.Context, key string) (kv.Item, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.visible()[key], nil
}

func (c *conn) Scan(_ context.Context, r kv.Range) iter.Seq2[kv.Item, error] {
	c.mu.Lock()
	items := maps.Clone(c.visible())
	c.mu.Unlock()
	return func(yield func(kv.Item, error) bool) {
		for key, item := range items {
			if strings.HasPrefix(key, r.Prefix) && !yield(item, nil) {
				return
			}
		}
	}
}

func (c *conn) Apply(ctx context.Context, when []kv.Condition, changes []backend.Entry) ([]kv.Version, error) {
	if c.AroundApply == nil {
		return c.apply(ctx, when, changes)
	}
	versions := make([]kv.Version, len(changes))
	err := c.AroundApply(changes, func() error {
		applied, err := c.apply(ctx, when, changes)
		copy(versions, applied)
		return err
	})
	return versions, err
}

func (c *conn) apply(ctx context.Context, when []kv.Condition, changes []backend.Entry) ([]kv.Version, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, condition := range when {
		isIgnored := c.flaw == FirstConditionOnly && i > 0
		if !isIgnored && c.items[condition.Key].Version != condition.Version {
			return nil, kv.ErrConflict
		}
	}
	if c.flaw == LateWrites && len(when) > 0 {
		c.pause(5 * time.Millisecond)
	}
	if c.flaw == StaleReads {
		c.earlier = maps.Clone(c.items)
		c.lastWriter = c
	}

	var versions []kv.Version
	for _, change := range changes {
		c.version++
		versions = append(versions, c.version)
		c.items[change.Key] = kv.Item{Key: change.Key, Value: change.Value, Version: c.version}
		if change.Value == nil {
			delete(c.items, change.Key)
		}
		if c.flaw == PartialBatches {
			c.pause(time.Millisecond)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
		}
	}
	return versions, nil
}

// pause lets other calls in, in the middle of a write.
func (c *conn) pause(d time.Duration) {
	c.mu.Unlock()
	defer c.mu.Lock()
	time.Sleep(d)
}
