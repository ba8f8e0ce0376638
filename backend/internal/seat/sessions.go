package seat

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat/wire"
	"github.com/kctl/kctl/internal/wait"
)

// sessions keeps all of a node's members alive with one heartbeat to the controller.
// A session outlasts any number of controllers, and ends when one says that it has expired.
type sessions struct {
	observer *observer
	due      chan struct{} // asks for a heartbeat now
	sent     wait.Signal

	mu     sync.Mutex
	closed bool
	live   map[backend.Member]*session
	left   map[*session]bool // ended, and no controller has been told yet
}

type session struct {
	all    *sessions
	member backend.Member
	done   chan struct{}
	acked  bool // by some controller; only beat uses it
}

func newSessions(o *observer) *sessions {
	return &sessions{observer: o, due: make(chan struct{}, 1), live: map[backend.Member]*session{}, left: map[*session]bool{}}
}

// join does not wait, since there may be no controller to tell.
func (s *sessions) join(ctx context.Context, m backend.Member) (backend.Session, error) {
	if err := cmp.Or(ctx.Err(), context.Cause(s.observer.life)); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if earlier := s.live[m]; earlier != nil {
		close(earlier.done)
	}
	s.live[m] = &session{all: s, member: m, done: make(chan struct{})}
	wait.Nudge(s.due)
	return s.live[m], nil
}

func (e *session) Done() <-chan struct{} { return e.done }

func (e *session) Leave(ctx context.Context) error {
	e.all.mu.Lock()
	e.endLocked()
	e.all.mu.Unlock()
	// After a failure timeout the controller has dropped the member by itself.
	return e.all.flush(ctx, e.all.observer.settings.FailureTimeout, func() bool { return !e.all.left[e] })
}

func (e *session) endLocked() {
	if s := e.all; s.live[e.member] == e {
		delete(s.live, e.member)
		s.left[e] = true
		close(e.done)
		wait.Nudge(s.due)
	}
}

func (s *sessions) close() {
	s.mu.Lock()
	s.closed = true
	for _, e := range s.live {
		e.endLocked()
	}
	s.mu.Unlock()
	_ = s.flush(context.Background(), s.observer.settings.partingTimeout(), func() bool { return len(s.left) == 0 })
}

// flush waits until told, which it calls under the lock, or until there is no controller to tell.
func (s *sessions) flush(ctx context.Context, patience time.Duration, told func() bool) error {
	timeout := time.After(patience)
	for {
		sent := s.sent.Next()
		s.mu.Lock()
		done := told()
		s.mu.Unlock()
		r, _ := s.observer.current()
		if done || r == nil {
			return nil
		}
		select {
		case <-sent:
		case <-r.ctx.Done():
		case <-timeout:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// run sends heartbeats: on a schedule, when a member joins or leaves, and to a new controller at once.
func (s *sessions) run() {
	o := s.observer
	ticker := time.NewTicker(o.settings.beatInterval())
	defer ticker.Stop()
	for {
		changed := o.changed.Next()
		var tick <-chan time.Time
		if r, _ := o.current(); r != nil && s.beat(r) {
			tick = ticker.C
		}
		select {
		case <-tick:
		case <-s.due:
		case <-changed:
		case <-o.life.Done():
			return
		}
	}
}

// beat sends one heartbeat, and says whether there was anything to say.
// One at a time is in flight, so that a member's leaving is never overtaken by an older sign of life.
func (s *sessions) beat(r *reign) bool {
	s.mu.Lock()
	left, live := maps.Clone(s.left), maps.Clone(s.live)
	s.mu.Unlock()
	if len(left)+len(live) == 0 {
		return false
	}
	req := &wire.HeartbeatRequest{}
	for e := range left {
		req.Left = append(req.Left, wireMember(e.member))
	}
	for m, e := range live {
		if e.acked {
			req.Alive = append(req.Alive, wireMember(m))
		} else {
			req.Joined = append(req.Joined, wireMember(m))
		}
	}
	resp, err := r.peer.Heartbeat(r.ctx, req)
	if err != nil {
		s.observer.log.Debug("heartbeat failed", "controller", r.ID, "err", err)
		return true
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.left, func(e *session, _ bool) bool { return left[e] })
	for _, e := range live {
		e.acked = true
	}
	for _, m := range membersOf(resp.GetExpired()) {
		if e := s.live[m]; e != nil && e == live[m] {
			delete(s.live, m)
			close(e.done)
		}
	}
	s.sent.Raise()
	return true
}
