package kv

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// Members is how the controller learns which brokers are alive.
func (t *term) Members(expected []backend.Member) <-chan backend.MemberEvent {
	feed := modes.NewMemberFeed(expected)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tasks.Go(func() { feed.Run(t.life) })
	t.tasks.Go(func() {
		r := &roster{link: t.node.link, feed: feed, listings: map[string][]backend.Member{}}
		// A controller that cannot see brokers die must make way for one that can.
		t.stepDown(r.run(t.life))
	})
	return feed.Events()
}

// A roster watches the presence of every process, each in a goroutine of its own.
type roster struct {
	link *link
	feed *modes.MemberFeed

	mu       sync.Mutex
	listings map[string][]backend.Member // by presence key, for each that is being watched
}

// run returns only with an error.
func (r *roster) run(ctx context.Context) error {
	watchers, ctx := errgroup.WithContext(ctx)
	watchers.Go(func() error {
		arrivals, err := r.link.watch(ctx, rosterKey)
		if err != nil {
			return err
		}
		for {
			if err := r.discover(ctx, watchers); err != nil {
				return err
			}
			if err := arrivals.awaitChange(ctx); err != nil {
				return err
			}
		}
	})
	return watchers.Wait()
}

// discover begins to watch each presence that is new. Its members count as alive until it has been seen to expire.
func (r *roster) discover(ctx context.Context, watchers *errgroup.Group) error {
	var found []Item
	err := modes.Retry(ctx, func() error {
		found = nil
		for item, err := range r.link.scan(ctx, Range{Prefix: presencePrefix}) {
			if err != nil {
				return err
			}
			found = append(found, item)
		}
		return nil
	})
	if err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, item := range found {
		if _, watched := r.listings[item.Key]; !watched {
			r.listings[item.Key] = parseListing(item.Value)
			watchers.Go(func() error { return r.follow(ctx, item) })
		}
	}
	r.publish()
	return nil
}

// follow watches one presence until it is gone.
func (r *roster) follow(ctx context.Context, found Item) error {
	w, err := r.link.watch(ctx, found.Key)
	published := found.Value
	for err == nil {
		if w.item.Value == nil {
			return r.forget(ctx, w)
		}
		if !bytes.Equal(w.item.Value, published) {
			published = w.item.Value
			r.set(w.key, parseListing(published))
		}
		err = r.awaitRenewalOrExpire(ctx, w)
	}
	return err
}

// awaitRenewalOrExpire deletes a presence that has gone silent.
// That write succeeds only if the silence is the process's, and not that of this controller's own connection.
func (r *roster) awaitRenewalOrExpire(ctx context.Context, w *watch) error {
	renewed, err := w.awaitChangeOrSilence(ctx)
	if renewed || err != nil {
		return err
	}
	_, err = r.link.apply(ctx, r.link.store.timers.request(), ifUnchanged(w.item, backend.Entry{Key: w.key}))
	if err == nil {
		w.item = Item{Key: w.key}
		return nil
	}
	if !errors.Is(err, ErrConflict) && !errors.Is(err, modes.ErrTransient) {
		return err
	}
	_, err = w.reread(ctx)
	return err
}

// forget reports the members of a presence that is gone.
// If it has come back while it still counted as watched, discover has passed it over, so it is read once more.
func (r *roster) forget(ctx context.Context, w *watch) error {
	r.mu.Lock()
	delete(r.listings, w.key)
	r.publish()
	r.mu.Unlock()

	item, err := r.link.read(ctx, w.key)
	if err != nil || item.Value == nil {
		return err
	}
	item.Key = w.key
	if !r.adopt(item) {
		return nil
	}
	return r.follow(ctx, item)
}

// adopt notes a presence, unless it is being watched already.
func (r *roster) adopt(item Item) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, watched := r.listings[item.Key]; watched {
		return false
	}
	r.listings[item.Key] = parseListing(item.Value)
	r.publish()
	return true
}

func (r *roster) set(key string, members []backend.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listings[key] = members
	r.publish()
}

// publish is called with the lock held.
func (r *roster) publish() {
	var live []backend.Member
	for _, members := range r.listings {
		live = append(live, members...)
	}
	r.feed.Set(live)
}
