package kv

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"
)

// hints wakes those who wait for a key to change. The zero value is ready.
type hints struct {
	mu      sync.Mutex
	waiting map[string]chan struct{}
}

// next returns a channel that closes at the next hint about a key.
func (h *hints) next(key string) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil {
		h.waiting = map[string]chan struct{}{}
	}
	if h.waiting[key] == nil {
		h.waiting[key] = make(chan struct{})
	}
	return h.waiting[key]
}

// relay passes on what a [Watcher] hears, and returns why that has ended.
func (h *hints) relay(changes iter.Seq2[string, error]) error {
	for key, err := range changes {
		if err != nil {
			return err
		}
		h.wake(key)
	}
	return errors.New("the watch has ended")
}

func (h *hints) wake(key string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if hint := h.waiting[key]; hint != nil {
		close(hint)
		delete(h.waiting, key)
	}
}

func (h *hints) wakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, hint := range h.waiting {
		close(hint)
	}
	clear(h.waiting)
}

// A watch follows one key. One goroutine calls its methods.
type watch struct {
	link *link
	key  string

	item      Item      // as it was last read
	changedAt time.Time // when its version was first read, on this process's clock
	hint      <-chan struct{}
}

// watch reads a key for the first time.
func (l *link) watch(ctx context.Context, key string) (*watch, error) {
	w := &watch{link: l, key: key}
	_, err := w.reread(ctx)
	return w, err
}

func (w *watch) reread(ctx context.Context) (changed bool, err error) {
	if w.link.store.spec.Watches {
		// This comes first, so that a change during the read is not missed.
		w.hint = w.link.hints.next(w.key)
	}
	item, err := w.link.read(ctx, w.key)
	if err != nil {
		return false, err
	}
	item.Key = w.key

	changed = w.changedAt.IsZero() || item.Version != w.item.Version
	if changed {
		w.item = item
		w.changedAt = time.Now()
	}
	return changed, nil
}

// awaitChange returns once the key has another version.
func (w *watch) awaitChange(ctx context.Context) error {
	_, err := w.awaitChangeOr(ctx, nil)
	return err
}

// awaitChangeOrSilence returns false once the key has kept its version for as long as the expiry.
func (w *watch) awaitChangeOrSilence(ctx context.Context) (changed bool, err error) {
	silence := time.NewTimer(time.Until(w.changedAt.Add(w.link.store.timers.expiry())))
	defer silence.Stop()
	return w.awaitChangeOr(ctx, silence.C)
}

func (w *watch) awaitChangeOr(ctx context.Context, giveUp <-chan time.Time) (changed bool, err error) {
	interval := w.link.store.timers.poll()
	if w.link.store.spec.Watches {
		interval = w.link.store.timers.request() // A hint may get lost.
	}
	for {
		select {
		case <-w.hint:
		case <-time.After(interval):
		case <-giveUp:
			return false, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-w.link.life.Done():
			return false, context.Cause(w.link.life)
		}
		changed, err := w.reread(ctx)
		if changed || err != nil {
			return changed, err
		}
	}
}
