package kv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// A leaseValue says who holds an epoch. After a resignation only the Epoch is left.
type leaseValue struct {
	Epoch int64  `json:"epoch"`
	ID    int32  `json:"id,omitempty"`
	Addr  string `json:"addr,omitempty"`
	Token string `json:"token,omitempty"`
}

func (v leaseValue) isHeld() bool { return v.Token != "" }

func (v leaseValue) at(key string) backend.Entry {
	value, _ := json.Marshal(v) // Numbers and strings always encode.
	return backend.Entry{Key: key, Value: value}
}

// announcement has the lease first, and then the copy that brokers watch.
func (v leaseValue) announcement() []backend.Entry {
	return []backend.Entry{v.at(leaseKey), v.at(controllerKey)}
}

// parseLease returns the zero value for a missing key.
func parseLease(item Item) (leaseValue, error) {
	var v leaseValue
	if item.Value == nil {
		return v, nil
	}
	err := json.Unmarshal(item.Value, &v)
	if err != nil || v.Epoch < 1 {
		return leaseValue{}, fmt.Errorf("%w: the key %s does not name an epoch", backend.ErrUnusable, item.Key)
	}
	return v, nil
}

// A lease is a controller's hold on the lease key.
// Each of its writes depends on the version that the last one left, so none can land after a later one.
type lease struct {
	link  *link
	value leaseValue
	// renewedAt is when the last write that succeeded was sent. No candidate can have seen that write any earlier.
	renewedAt wait.Value[time.Time]

	turn    chan struct{} // holds a token during each write, as a lock for which a caller can stop waiting
	version Version       // 0 while it is not known
}

func newLease(l *link, value leaseValue, sentAt time.Time) *lease {
	held := &lease{link: l, value: value, turn: make(chan struct{}, 1)}
	held.renewedAt.Set(sentAt)
	return held
}

func (l *lease) fencedError() error {
	return fmt.Errorf("epoch %d: %w", l.value.Epoch, backend.ErrFenced)
}

// renew makes one try at rewriting the lease together with some other changes, and returns the versions of those.
func (l *lease) renew(ctx context.Context, others ...backend.Entry) ([]Version, error) {
	sentAt := time.Now()
	versions, err := l.write(ctx, append([]backend.Entry{l.value.at(leaseKey)}, others...))
	if err != nil {
		return nil, err
	}
	l.renewedAt.Set(sentAt)
	return versions[1:], nil
}

// release lets a successor take over at once, and fences the term. It tries for as long as the lease could last.
func (l *lease) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.link.store.timers.failureTimeout)
	defer cancel()
	vacant := leaseValue{Epoch: l.value.Epoch}
	err := modes.Retry(ctx, func() error {
		_, err := l.write(ctx, append(vacant.announcement(), fenceChanges()...))
		return err
	})
	if errors.Is(err, backend.ErrFenced) {
		return nil
	}
	return err
}

// write makes one try at some changes, of which the first is of the lease key.
func (l *lease) write(ctx context.Context, changes []backend.Entry) ([]Version, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	for {
		if err := l.learnVersion(ctx); err != nil {
			return nil, err
		}
		current := Item{Key: leaseKey, Version: l.version}
		versions, err := l.link.apply(ctx, l.link.store.timers.request(), ifUnchanged(current, changes...))
		if err == nil {
			l.version = versions[0]
			return versions, nil
		}
		if !errors.Is(err, ErrConflict) {
			return nil, err
		}
		// Either a successor has written the key, or a write of this lease has landed unacknowledged.
		l.version = 0
	}
}

// learnVersion reads the key, unless its version is known.
func (l *lease) learnVersion(ctx context.Context) error {
	if l.version != 0 {
		return nil
	}
	item, err := l.link.get(ctx, l.link.store.timers.request(), leaseKey)
	if err != nil {
		return err
	}
	current, err := parseLease(item)
	if err != nil {
		return err
	}
	if current != l.value {
		return l.fencedError()
	}
	l.version = item.Version
	return nil
}

// keepRenewing returns once ctx has ended or the lease is lost, with the reason.
func (l *lease) keepRenewing(ctx context.Context) error {
	for {
		renewedAt, _ := l.renewedAt.Get()
		if !wait.For(ctx, time.Until(renewedAt.Add(l.link.store.timers.renewal()))) {
			return context.Cause(ctx)
		}
		if err := l.renewUntilDone(ctx); err != nil {
			return err
		}
	}
}

func (l *lease) renewUntilDone(ctx context.Context) error {
	return modes.Retry(ctx, func() error {
		_, err := l.renew(ctx)
		return err
	})
}

// awaitExpiry returns once ctx has ended, or once a candidate may have found the lease expired.
func (l *lease) awaitExpiry(ctx context.Context) error {
	expiry := l.link.store.timers.expiry()
	for {
		renewedAt, _ := l.renewedAt.Get()
		left := time.Until(renewedAt.Add(expiry))
		if left <= 0 {
			return fmt.Errorf("the lease has not been renewed for %v", expiry)
		}
		if !wait.For(ctx, left) {
			return context.Cause(ctx)
		}
	}
}
