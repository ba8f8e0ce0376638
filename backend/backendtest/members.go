package backendtest

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// member returns a run of a new broker. Its incarnation does not fit in an int64.
func (s *scene) member() backend.Member {
	return backend.Member{ID: s.next(), Incarnation: rand.Uint64() | 1<<63}
}

func (s *scene) join(n *testcluster.Node, m backend.Member) backend.Session {
	s.Helper()
	ctx, cancel := context.WithCancel(s.ctx())
	defer cancel() // the session must outlive it
	session, err := n.Join(ctx, m)
	if err != nil {
		s.spoil("%+v could not join: %w", m, err)
	}
	return session
}

func (s *scene) leave(session backend.Session) {
	s.Helper()
	if err := session.Leave(s.ctx()); err != nil {
		s.spoil("Leave failed: %w", err)
	}
	s.await(session.Done(), "a session to end after Leave")
}

// A roster follows one term's member events.
type roster struct {
	s      *scene
	epoch  int64
	events <-chan backend.MemberEvent
	alive  map[backend.Member]bool
	deaths map[backend.Member]int
}

func (s *scene) watch(l *leader, expected ...backend.Member) *roster {
	return &roster{s, l.Epoch(), l.Members(expected), map[backend.Member]bool{}, map[backend.Member]int{}}
}

// read takes one event, and returns false if the timer fires first.
func (r *roster) read(timer <-chan time.Time) bool {
	select {
	case e, ok := <-r.events:
		if !ok {
			r.s.spoil("the member events of epoch %d ended", r.epoch)
		}
		if r.alive[e.Member] = e.Alive; !e.Alive {
			r.deaths[e.Member]++
		}
		return true
	case <-timer:
		return false
	}
}

// await reads until m has been reported alive, or dead. A member that ought to be alive and is
// reported dead instead has lost its session, which spoils the attempt.
func (r *roster) await(m backend.Member, alive bool) {
	r.s.Helper()
	timer, deaths := time.After(testcluster.Timeout), r.deaths[m]
	for is, known := r.alive[m]; !known || is != alive; is, known = r.alive[m] {
		if r.deaths[m] > deaths {
			r.s.spoil("the live member %+v was reported dead", m)
		}
		if !r.read(timer) {
			r.s.Fatalf("waited %v for %+v to be reported with Alive %t", testcluster.Timeout, m, alive)
		}
	}
}

// neverDied checks a member that has been healthy all along.
func (r *roster) neverDied(m backend.Member, session backend.Session) {
	r.s.Helper()
	if r.deaths[m] > 0 {
		r.s.spoil("the live member %+v was reported dead", m)
	}
	r.await(m, true)
	if closed(session.Done()) {
		r.s.spoil("the session of the live member %+v ended", m)
	}
}

func (r *roster) awaitClosed() {
	r.s.Helper()
	for timer := time.After(testcluster.Timeout); ; {
		select {
		case _, ok := <-r.events:
			if !ok {
				return
			}
		case <-timer:
			r.s.Fatalf("waited %v for the member events of epoch %d to end with the term", testcluster.Timeout, r.epoch)
		}
	}
}

func membersJoinAndLeave(s *scene) {
	l := s.elect(s.Controllers...)
	b := s.broker()
	early, first := s.member(), s.member()
	second := backend.Member{ID: first.ID, Incarnation: 7}
	earlySession := s.join(b, early)
	r := s.watch(l)
	r.await(early, true)

	// Two runs of one broker overlap, and the end of the first says nothing about the second.
	firstSession := s.join(b, first)
	r.await(first, true)
	secondSession := s.join(s.broker(), second)
	r.await(second, true)
	s.leave(firstSession)
	r.await(first, false)

	s.join(b, first)
	r.await(first, true)
	r.neverDied(second, secondSession)
	r.neverDied(early, earlySession)
	s.resign(l)
	r.awaitClosed()
}

func slowReaderLosesNoEvent(s *scene) {
	l := s.elect(s.Controllers...)
	r, b := s.watch(l), s.broker()
	sessions := map[backend.Member]backend.Session{}
	for range 80 {
		m := s.member()
		sessions[m] = s.join(b, m)
	}
	s.commit(l, s.put("while nobody reads the events"))
	for m := range sessions {
		r.await(m, true)
	}
	for _, session := range sessions {
		s.leave(session)
	}
	for m := range sessions {
		r.await(m, false)
	}
}

func membersAcrossFailover(s *scene) {
	l := s.elect(s.Controllers...)
	b := s.broker()
	live, unexpected, absent := s.member(), s.member(), s.member()
	earlier := backend.Member{ID: live.ID, Incarnation: 7}
	liveSession, unexpectedSession := s.join(b, live), s.join(b, unexpected)
	s.watch(l).await(live, true)

	r := s.watch(s.failover(l), live, absent, earlier)
	// Nothing announces that a member has not expired, so watch for longer than that would take.
	for timer := time.After(2 * s.Timeout()); r.read(timer); {
		r.neverDied(live, liveSession)
	}
	r.await(absent, false)
	r.await(earlier, false)
	r.neverDied(live, liveSession)
	r.neverDied(unexpected, unexpectedSession)
}

func cutOffMemberExpires(s *scene) {
	l := s.elect(s.Controllers...)
	b, lost, live := s.broker(), s.member(), s.member()
	lostSession, liveSession := s.join(b, lost), s.join(s.broker(), live)
	r := s.watch(l)
	r.await(lost, true)
	s.needLink(b)

	b.Link.Cut()
	r.await(lost, false)
	b.Link.Heal()
	testcluster.Eventually(s.T, func() error {
		r.read(time.After(10 * time.Millisecond))
		if !r.alive[lost] && !closed(lostSession.Done()) {
			return errors.New("an expired member has not come back, nor has its session ended")
		}
		return nil
	})
	if closed(lostSession.Done()) {
		s.join(b, lost)
	}
	r.await(lost, true)
	r.neverDied(live, liveSession)
}
