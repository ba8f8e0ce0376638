package quorum

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// A tracker turns the heartbeats that reach the controller in one term into member events.
// It shares no lock or queue with the log, so bulk work cannot delay it.
type tracker struct {
	timeout   time.Duration
	hasEvents chan struct{}

	mu        sync.Mutex
	members   map[backend.Member]lease
	gone      map[backend.Member]bool // the members that have left or expired in this term
	reporting bool                    // false until expect is called
	events    []backend.MemberEvent   // not yet reported
}

// A lease says when a member expires unless it sends a heartbeat.
type lease struct {
	until time.Time
	heard bool // false for a member that is expected, but has sent no heartbeat yet
}

// A heartbeat covers all the members of one node.
type heartbeat struct {
	left, joined, alive []backend.Member
}

func newTracker(timeout time.Duration) *tracker {
	return &tracker{
		timeout:   timeout,
		hasEvents: make(chan struct{}, 1),
		members:   map[backend.Member]lease{},
		gone:      map[backend.Member]bool{},
	}
}

// receive renews the leases of a heartbeat's members. It returns the members that the heartbeat calls alive
// but that have expired. Those come back only by joining again.
func (t *tracker) receive(h heartbeat) (expired []backend.Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range h.left {
		t.drop(m)
	}
	for _, m := range h.joined {
		delete(t.gone, m)
	}

	until := time.Now().Add(t.timeout)
	for _, m := range slices.Concat(h.joined, h.alive) {
		if t.gone[m] {
			expired = append(expired, m)
			continue
		}
		if !t.members[m].heard {
			t.emit(backend.MemberEvent{Member: m, Alive: true})
		}
		t.members[m] = lease{until: until, heard: true}
	}
	return expired
}

// expect starts the events. An expected member is reported once it has sent a heartbeat, or has had a whole timeout.
func (t *tracker) expect(expected []backend.Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reporting = true
	for m := range t.members {
		t.emit(backend.MemberEvent{Member: m, Alive: true})
	}

	until := time.Now().Add(t.timeout)
	for _, m := range expected {
		_, known := t.members[m]
		switch {
		case t.gone[m]:
			t.emit(backend.MemberEvent{Member: m, Alive: false})
		case !known:
			t.members[m] = lease{until: until}
		}
	}
}

func (t *tracker) drop(m backend.Member) {
	if _, known := t.members[m]; known {
		t.emit(backend.MemberEvent{Member: m, Alive: false})
	}
	delete(t.members, m)
	t.gone[m] = true
}

func (t *tracker) emit(e backend.MemberEvent) {
	if t.reporting {
		t.events = append(t.events, e)
		wait.Nudge(t.hasEvents)
	}
}

// expire drops members as their leases run out, until ctx ends.
// It wakes at each deadline, and often enough in between to notice that this process has stalled.
func (t *tracker) expire(ctx context.Context) {
	wake := time.Now()
	for wait.For(ctx, time.Until(wake)) {
		wake = t.sweep(wake, time.Now())
	}
}

// sweep drops the members that have expired by now, and returns the time of the next sweep.
// planned is when this sweep should have run.
func (t *tracker) sweep(planned, now time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	interval := t.timeout / 10
	stall := now.Sub(planned)
	next := now.Add(interval)
	for m, l := range t.members {
		if stall > interval {
			// Heartbeats may be waiting unread, so the controller's own stall must count against no member.
			remaining := l.until.Sub(now) + stall + interval
			l.until = now.Add(min(remaining, t.timeout))
			t.members[m] = l
		}
		switch {
		case !l.until.After(now):
			t.drop(m)
		case l.until.Before(next):
			next = l.until
		}
	}
	return next
}

// report sends the events to out at the reader's pace, and closes out when ctx ends.
func (t *tracker) report(ctx context.Context, out chan<- backend.MemberEvent) {
	defer close(out)
	for {
		select {
		case <-t.hasEvents:
		case <-ctx.Done():
			return
		}
		for _, e := range t.takeEvents() {
			select {
			case out <- e:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (t *tracker) takeEvents() []backend.MemberEvent {
	t.mu.Lock()
	defer t.mu.Unlock()
	events := t.events
	t.events = nil
	return events
}
