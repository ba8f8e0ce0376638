package seat

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kctl/kctl/backend"
)

// track runs a tracker with a timeout of one second.
func track(t *testing.T) (*tracker, <-chan backend.MemberEvent) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	tr, events := newTracker(time.Second), make(chan backend.MemberEvent)
	go tr.expire(ctx)
	go tr.report(ctx, events)
	return tr, events
}

func wantEvent(t *testing.T, events <-chan backend.MemberEvent, m backend.Member, alive bool, after time.Duration) {
	t.Helper()
	began := time.Now()
	if got := <-events; got.Member != m || got.Alive != alive || time.Since(began) != after {
		t.Fatalf("got %v after %v, want %v %v after %v", got, time.Since(began), m, alive, after)
	}
}

func TestMemberExpiresOneTimeoutAfterItsLastHeartbeatAndMayJoinAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, events := track(t)
		m := []backend.Member{{ID: 1}}
		tr.expect(nil)
		tr.heartbeat(nil, m, nil)
		wantEvent(t, events, m[0], true, 0)
		time.Sleep(937 * time.Millisecond)
		tr.heartbeat(nil, nil, m)
		wantEvent(t, events, m[0], false, time.Second)
		if expired := tr.heartbeat(nil, nil, m); len(expired) != 1 {
			t.Fatalf("told that %v have expired", expired)
		}
		tr.heartbeat(nil, m, nil)
		wantEvent(t, events, m[0], true, 0)
		tr.heartbeat(m, nil, nil)
		wantEvent(t, events, m[0], false, 0)
	})
}

// KAFKA-18138
func TestNewLeaderGivesExpectedMembersAWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, events := track(t)
		absent, left := backend.Member{ID: 1}, backend.Member{ID: 2}
		tr.heartbeat([]backend.Member{left}, nil, nil)
		time.Sleep(5250 * time.Millisecond) // a long Load
		tr.expect([]backend.Member{absent, left})
		wantEvent(t, events, left, false, 0)
		wantEvent(t, events, absent, false, time.Second)
	})
}

func TestStalledLeaderExpiresNobodyForItsOwnSilence(t *testing.T) {
	tr, m := newTracker(time.Second), backend.Member{ID: 1}
	tr.heartbeat(nil, []backend.Member{m}, nil)
	planned := tr.sweep(time.Now(), time.Now())
	woke := planned.Add(time.Minute)
	next := tr.sweep(planned, woke)
	for range 20 {
		if next = tr.sweep(next, next); tr.gone[m] {
			break
		}
	}
	if waited := next.Sub(woke); !tr.gone[m] || waited < 500*time.Millisecond {
		t.Fatalf("%v after the stall the member is gone: %v", waited, tr.gone[m])
	}
}
