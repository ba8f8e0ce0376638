package backendtest

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// newMember returns a run of a new broker. Its incarnation does not fit in an int64.
func (a *attempt) newMember() backend.Member {
	return backend.Member{ID: a.nextSerial(), Incarnation: rand.Uint64() | 1<<63}
}

func (a *attempt) join(n *testcluster.Node, m backend.Member) backend.Session {
	a.t.Helper()
	ctx, cancel := context.WithCancel(a.ctx())
	defer cancel() // The session must outlive this context.
	session, err := n.Join(ctx, m)
	if err != nil {
		a.abandon("%+v could not join: %w", m, err)
	}
	return session
}

func (a *attempt) leave(session backend.Session) {
	a.t.Helper()
	if err := session.Leave(a.ctx()); err != nil {
		a.abandon("Leave failed: %w", err)
	}
	a.await(session.Done(), "a session to end after Leave")
}

// A memberWatch follows one term's member events.
type memberWatch struct {
	attempt *attempt
	epoch   int64
	events  <-chan backend.MemberEvent
	alive   map[backend.Member]bool
	deaths  map[backend.Member]int
}

func (a *attempt) watchMembers(l *leader, expected ...backend.Member) *memberWatch {
	return &memberWatch{
		attempt: a,
		epoch:   l.Epoch(),
		events:  l.Members(expected),
		alive:   map[backend.Member]bool{},
		deaths:  map[backend.Member]int{},
	}
}

// read takes one event, and returns false if the timer fires first.
func (w *memberWatch) read(timer <-chan time.Time) bool {
	select {
	case e, ok := <-w.events:
		if !ok {
			w.attempt.abandon("the member events of epoch %d ended", w.epoch)
		}
		w.alive[e.Member] = e.Alive
		if !e.Alive {
			w.deaths[e.Member]++
		}
		return true
	case <-timer:
		return false
	}
}

// awaitAlive reads events until m is alive. If m is reported dead instead, it has lost its session for no reason,
// and the attempt is abandoned.
func (w *memberWatch) awaitAlive(m backend.Member) {
	w.attempt.t.Helper()
	timeout := time.After(testcluster.Timeout)
	deathsBefore := w.deaths[m]
	for !w.alive[m] {
		if w.deaths[m] > deathsBefore {
			w.attempt.abandon("the live member %+v was reported dead", m)
		}
		if !w.read(timeout) {
			w.attempt.t.Fatalf("waited %v for %+v to be reported with Alive true", testcluster.Timeout, m)
		}
	}
}

// awaitDead reads events until the latest about m says that it is dead.
func (w *memberWatch) awaitDead(m backend.Member) {
	w.attempt.t.Helper()
	timeout := time.After(testcluster.Timeout)
	for w.alive[m] || w.deaths[m] == 0 {
		if !w.read(timeout) {
			w.attempt.t.Fatalf("waited %v for %+v to be reported with Alive false", testcluster.Timeout, m)
		}
	}
}

// checkNeverDied checks a member that has been healthy all along.
func (w *memberWatch) checkNeverDied(m backend.Member, session backend.Session) {
	w.attempt.t.Helper()
	if w.deaths[m] > 0 {
		w.attempt.abandon("the live member %+v was reported dead", m)
	}
	w.awaitAlive(m)
	if isClosed(session.Done()) {
		w.attempt.abandon("the session of the live member %+v ended", m)
	}
}

func (w *memberWatch) awaitClosed() {
	w.attempt.t.Helper()
	timer := time.After(testcluster.Timeout)
	for {
		select {
		case _, ok := <-w.events:
			if !ok {
				return
			}
		case <-timer:
			w.attempt.t.Fatalf("waited %v for the member events of epoch %d to end with the term",
				testcluster.Timeout, w.epoch)
		}
	}
}

func membersJoinAndLeave(a *attempt) {
	l := a.electAny()
	b := a.newBroker()
	early := a.newMember()
	earlySession := a.join(b, early)
	w := a.watchMembers(l)
	w.awaitAlive(early)

	// Two runs of one broker overlap, and the end of the first says nothing about the second.
	first := a.newMember()
	second := backend.Member{ID: first.ID, Incarnation: 7}
	firstSession := a.join(b, first)
	w.awaitAlive(first)
	secondSession := a.join(a.newBroker(), second)
	w.awaitAlive(second)
	a.leave(firstSession)
	w.awaitDead(first)

	// A member may join again after its session has ended.
	a.join(b, first)
	w.awaitAlive(first)
	w.checkNeverDied(second, secondSession)
	w.checkNeverDied(early, earlySession)
	a.resign(l)
	w.awaitClosed()
}

func slowReaderLosesNoEvent(a *attempt) {
	l := a.electAny()
	w := a.watchMembers(l)
	b := a.newBroker()
	sessions := map[backend.Member]backend.Session{}
	for range 80 {
		m := a.newMember()
		sessions[m] = a.join(b, m)
	}
	a.commit(l, a.putNew("while nobody reads the events"))
	for m := range sessions {
		w.awaitAlive(m)
	}
	for _, session := range sessions {
		a.leave(session)
	}
	for m := range sessions {
		w.awaitDead(m)
	}
}

func membersAcrossFailover(a *attempt) {
	l := a.electAny()
	b := a.newBroker()
	live := a.newMember()
	unexpected := a.newMember()
	liveSession := a.join(b, live)
	unexpectedSession := a.join(b, unexpected)
	a.watchMembers(l).awaitAlive(live)

	// The successor expects a broker that has never joined, and an earlier run of the live one.
	absent := a.newMember()
	earlier := backend.Member{ID: live.ID, Incarnation: 7}
	l = a.failover(l)
	w := a.watchMembers(l, live, absent, earlier)

	// Nothing announces that a member has not expired, so watch for longer than that would take.
	timer := time.After(2 * a.cluster.Timeout())
	for w.read(timer) {
		w.checkNeverDied(live, liveSession)
	}
	w.awaitDead(absent)
	w.awaitDead(earlier)
	w.checkNeverDied(live, liveSession)
	w.checkNeverDied(unexpected, unexpectedSession)
}

func cutOffMemberExpires(a *attempt) {
	l := a.electAny()
	b := a.newBroker()
	lost := a.newMember()
	lostSession := a.join(b, lost)
	live := a.newMember()
	liveSession := a.join(a.newBroker(), live)
	w := a.watchMembers(l)
	w.awaitAlive(lost)
	a.needLink(b)

	b.Link.Cut()
	w.awaitDead(lost)

	// Either the member comes back by itself, or its session ends and it joins again.
	b.Link.Heal()
	testcluster.Eventually(a.t, func() error {
		w.read(time.After(10 * time.Millisecond))
		if !w.alive[lost] && !isClosed(lostSession.Done()) {
			return errors.New("an expired member has not come back, nor has its session ended")
		}
		return nil
	})
	if isClosed(lostSession.Done()) {
		a.join(b, lost)
	}
	w.awaitAlive(lost)
	w.checkNeverDied(live, liveSession)
}
