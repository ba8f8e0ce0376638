package quorum

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum/wire"
	"github.com/kctl/kctl/internal/wait"
)

// sessions keeps all of a node's members alive with one heartbeat to the controller.
// A session outlasts any number of controllers, and ends when a controller says that it has expired.
type sessions struct {
	observer *observer
	sendNow  chan struct{} // asks for a heartbeat before the next tick
	answered wait.Signal   // raised when a controller has answered a heartbeat

	mu     sync.Mutex
	closed bool
	live   map[backend.Member]*session
	left   map[*session]bool // sessions that have ended, of which no controller has been told yet
}

// A session implements backend.Session.
type session struct {
	owner  *sessions
	member backend.Member
	done   chan struct{}
	// acknowledged says that some controller knows of the session. Only the goroutine that sends heartbeats uses it.
	acknowledged bool
}

func newSessions(o *observer) *sessions {
	return &sessions{
		observer: o,
		sendNow:  make(chan struct{}, 1),
		live:     map[backend.Member]*session{},
		left:     map[*session]bool{},
	}
}

// join does not wait for an answer, since there may be no controller to tell.
func (s *sessions) join(ctx context.Context, m backend.Member) (backend.Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := context.Cause(s.observer.lifetime); err != nil {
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
	s.live[m] = &session{owner: s, member: m, done: make(chan struct{})}
	wait.Nudge(s.sendNow)
	return s.live[m], nil
}

func (s *session) Done() <-chan struct{} { return s.done }

func (s *session) Leave(ctx context.Context) error { return s.owner.leave(ctx, s) }

func (s *sessions) leave(ctx context.Context, leaving *session) error {
	s.mu.Lock()
	s.endLocked(leaving)
	s.mu.Unlock()

	// After a failure timeout the controller has dropped the member by itself.
	timeout := s.observer.settings.FailureTimeout
	return s.awaitTold(ctx, timeout, func() bool { return !s.left[leaving] })
}

func (s *sessions) endLocked(ending *session) {
	if s.live[ending.member] != ending {
		return
	}
	delete(s.live, ending.member)
	s.left[ending] = true
	close(ending.done)
	wait.Nudge(s.sendNow)
}

// close ends every session, and tries for a short time to tell the controller.
func (s *sessions) close() {
	s.mu.Lock()
	s.closed = true
	for _, live := range s.live {
		s.endLocked(live)
	}
	s.mu.Unlock()

	timeout := s.observer.settings.closeTimeout()
	_ = s.awaitTold(context.Background(), timeout, func() bool { return len(s.left) == 0 })
}

// awaitTold waits until told returns true, there is no controller to tell, or the timeout has passed.
// It calls told with s.mu held.
func (s *sessions) awaitTold(ctx context.Context, timeout time.Duration, told func() bool) error {
	timedOut := time.After(timeout)
	for {
		answered := s.answered.Next()
		s.mu.Lock()
		done := told()
		s.mu.Unlock()
		controller, _ := s.observer.current()
		if done || controller == nil {
			return nil
		}

		select {
		case <-answered:
		case <-controller.ctx.Done():
		case <-timedOut:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// run sends heartbeats: on a schedule, when a member joins or leaves, and to a new controller at once.
func (s *sessions) run() {
	ticker := time.NewTicker(s.observer.settings.heartbeatInterval())
	defer ticker.Stop()
	for {
		controllerChanged := s.observer.changed.Next()
		// Without a controller or a session, there is no reason to wake up on the schedule.
		var tick <-chan time.Time
		if controller, _ := s.observer.current(); controller != nil {
			hadSessions := s.heartbeat(controller)
			if hadSessions {
				tick = ticker.C
			}
		}

		select {
		case <-tick:
		case <-s.sendNow:
		case <-controllerChanged:
		case <-s.observer.lifetime.Done():
			return
		}
	}
}

// heartbeat sends one heartbeat, unless there is no session to report.
// Only one is in flight at a time, so that an older heartbeat never overtakes the news that a member has left.
func (s *sessions) heartbeat(controller *activeController) (hadSessions bool) {
	s.mu.Lock()
	left := maps.Clone(s.left)
	live := maps.Clone(s.live)
	s.mu.Unlock()
	if len(left)+len(live) == 0 {
		return false
	}

	resp, err := controller.peer.client.Heartbeat(controller.ctx, heartbeatRequest(left, live))
	if err != nil {
		s.observer.log.Debug("heartbeat failed", "controller", controller.ID, "err", err)
		return true
	}
	s.acknowledge(left, live, decodeMembers(resp.GetExpired()))
	return true
}

func heartbeatRequest(left map[*session]bool, live map[backend.Member]*session) *wire.HeartbeatRequest {
	req := &wire.HeartbeatRequest{}
	for ended := range left {
		req.Left = append(req.Left, encodeMember(ended.member))
	}
	for m, session := range live {
		if session.acknowledged {
			req.Alive = append(req.Alive, encodeMember(m))
		} else {
			req.Joined = append(req.Joined, encodeMember(m))
		}
	}
	return req
}

// acknowledge takes the controller's answer to a heartbeat that reported the sessions in left and live.
func (s *sessions) acknowledge(left map[*session]bool, live map[backend.Member]*session, expired []backend.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ended := range left {
		delete(s.left, ended)
	}
	for _, session := range live {
		session.acknowledged = true
	}
	for _, m := range expired {
		// A member that has joined again meanwhile has a new session, which has not expired.
		if current := s.live[m]; current != nil && current == live[m] {
			delete(s.live, m)
			close(current.done)
		}
	}
	s.answered.Raise()
}
