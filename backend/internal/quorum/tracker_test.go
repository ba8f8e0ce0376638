package quorum

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kctl/kctl/backend"
)

const sessionTimeout = time.Second

func startTracker(t *testing.T) (*tracker, <-chan backend.MemberEvent) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	tr := newTracker(sessionTimeout)
	events := make(chan backend.MemberEvent)
	go tr.expire(ctx)
	go tr.report(ctx, events)
	return tr, events
}

func alive(m backend.Member) backend.MemberEvent { return backend.MemberEvent{Member: m, Alive: true} }
func dead(m backend.Member) backend.MemberEvent  { return backend.MemberEvent{Member: m, Alive: false} }

// wantEvent checks the next event, and that it comes after exactly the given time.
func wantEvent(t *testing.T, events <-chan backend.MemberEvent, want backend.MemberEvent, after time.Duration) {
	t.Helper()
	began := time.Now()
	got := <-events
	if waited := time.Since(began); got != want || waited != after {
		t.Fatalf("got %v after %v, want %v after %v", got, waited, want, after)
	}
}

func TestMemberExpiresOneTimeoutAfterItsLastHeartbeatAndMayJoinAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, events := startTracker(t)
		m := backend.Member{ID: 1}
		members := []backend.Member{m}
		tr.expect(nil)

		tr.receive(heartbeat{joined: members})
		wantEvent(t, events, alive(m), 0)

		time.Sleep(937 * time.Millisecond)
		tr.receive(heartbeat{alive: members})
		wantEvent(t, events, dead(m), sessionTimeout)
		if expired := tr.receive(heartbeat{alive: members}); len(expired) != 1 {
			t.Fatalf("told that %v have expired", expired)
		}

		tr.receive(heartbeat{joined: members})
		wantEvent(t, events, alive(m), 0)
		tr.receive(heartbeat{left: members})
		wantEvent(t, events, dead(m), 0)
	})
}

// KAFKA-18138
func TestNewLeaderGivesExpectedMembersAWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, events := startTracker(t)
		absent := backend.Member{ID: 1}
		left := backend.Member{ID: 2}
		tr.receive(heartbeat{left: []backend.Member{left}})
		time.Sleep(5250 * time.Millisecond) // The controller's Load takes long.

		tr.expect([]backend.Member{absent, left})
		wantEvent(t, events, dead(left), 0)
		wantEvent(t, events, dead(absent), sessionTimeout)
	})
}

func TestStalledLeaderExpiresNobodyForItsOwnStall(t *testing.T) {
	tr := newTracker(sessionTimeout)
	m := backend.Member{ID: 1}
	tr.receive(heartbeat{joined: []backend.Member{m}})
	planned := tr.sweep(time.Now(), time.Now())

	// One sweep runs a minute late, and the later ones are on time.
	woke := planned.Add(time.Minute)
	next := tr.sweep(planned, woke)
	for range 20 {
		next = tr.sweep(next, next)
		if tr.gone[m] {
			break
		}
	}
	if waited := next.Sub(woke); !tr.gone[m] || waited < sessionTimeout/2 {
		t.Fatalf("%v after the stall the member is gone: %v", waited, tr.gone[m])
	}
}
