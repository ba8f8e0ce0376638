package seat

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// A tracker turns the heartbeats that reach the leader in one term into member events.
// It shares no lock or queue with the log, so bulk work cannot delay it.
type tracker struct {
	timeout time.Duration
	queued  chan struct{}

	mu        sync.Mutex
	members   map[backend.Member]lease
	gone      map[backend.Member]bool // those that left or expired in this term
	reporting bool
	events    []backend.MemberEvent
}

type lease struct {
	until time.Time
	heard bool // false for a member that is only expected
}

func newTracker(timeout time.Duration) *tracker {
	return &tracker{
		timeout: timeout,
		queued:  make(chan struct{}, 1),
		members: map[backend.Member]lease{},
		gone:    map[backend.Member]bool{},
	}
}

// heartbeat returns those of alive that have expired, and come back only by joining.
func (t *tracker) heartbeat(left, joined, alive []backend.Member) (expired []backend.Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range left {
		t.drop(m)
	}
	for _, m := range joined {
		delete(t.gone, m)
	}
	until := time.Now().Add(t.timeout)
	for _, m := range slices.Concat(joined, alive) {
		if t.gone[m] {
			expired = append(expired, m)
			continue
		}
		if !t.members[m].heard {
			t.emit(m, true)
		}
		t.members[m] = lease{until, true}
	}
	return expired
}

// expect starts the events. An expected member is reported once it is heard, or has had a whole timeout.
func (t *tracker) expect(expected []backend.Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reporting = true
	for m := range t.members {
		t.emit(m, true)
	}
	until := time.Now().Add(t.timeout)
	for _, m := range expected {
		if _, known := t.members[m]; t.gone[m] {
			t.emit(m, false)
		} else if !known {
			t.members[m] = lease{until: until}
		}
	}
}

func (t *tracker) drop(m backend.Member) {
	if _, known := t.members[m]; known {
		t.emit(m, false)
	}
	delete(t.members, m)
	t.gone[m] = true
}

func (t *tracker) emit(m backend.Member, alive bool) {
	if t.reporting {
		t.events = append(t.events, backend.MemberEvent{Member: m, Alive: alive})
		wait.Nudge(t.queued)
	}
}

// expire wakes at each deadline, and often enough in between to notice that this process has stalled.
func (t *tracker) expire(ctx context.Context) {
	for wake := time.Now(); wait.For(ctx, time.Until(wake)); {
		wake = t.sweep(wake, time.Now())
	}
}

// sweep drops the members that have expired by now, and returns when to look again.
func (t *tracker) sweep(planned, now time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	tick, stall := t.timeout/10, now.Sub(planned)
	next := now.Add(tick)
	for m, l := range t.members {
		if stall > tick {
			// Heartbeats may be waiting unread: the leader's own silence counts against nobody.
			l.until = now.Add(min(l.until.Sub(now)+stall+tick, t.timeout))
			t.members[m] = l
		}
		if !l.until.After(now) {
			t.drop(m)
		} else if l.until.Before(next) {
			next = l.until
		}
	}
	return next
}

// report sends the events to out, at the reader's pace, and closes it when ctx ends.
func (t *tracker) report(ctx context.Context, out chan<- backend.MemberEvent) {
	defer close(out)
	for {
		select {
		case <-t.queued:
		case <-ctx.Done():
			return
		}
		t.mu.Lock()
		events := t.events
		t.events = nil
		t.mu.Unlock()
		for _, e := range events {
			select {
			case out <- e:
			case <-ctx.Done():
				return
			}
		}
	}
}
