package controller

// This file decides which brokers count as alive, and when the controller should make way for a standby.
// It has no clock and does no I/O. term_liveness.go feeds it, and acts on what it says.
//
// There are two sources. A session shows that a broker reaches the store, and a ping shows that it reaches
// this controller. A partial fault of the network makes them disagree.

import (
	"cmp"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
)

// Time is counted in checks. A controller that is paused makes none, so its pause counts against nobody.
const (
	checksPerTimeout = 4
	// checksToRejoin is how long a broker that is in contact may be without a session.
	checksToRejoin = checksPerTimeout + 1
	// checksUntilHandover is how long a standby must reach the brokers that this controller has lost.
	checksUntilHandover = checksPerTimeout
	// checksUntilUnreachable is how long a broker that has a session may be out of contact. It is longer than any
	// store takes to notice a death, so that the time of a crash stays the store's own.
	checksUntilUnreachable = 10
)

// A survey is what the controller knows of its brokers at one moment, apart from their sessions.
type survey struct {
	registered []metadata.Broker
	reach      reach
	// standbys is empty unless most brokers are silent.
	standbys []peerReport
}

// A peerReport is what another controller has said of itself.
type peerReport struct {
	reach       reach
	campaigning bool
	leads       bool
}

func (s survey) mostAreSilent() bool {
	silent := 0
	for _, b := range s.registered {
		if !s.reach[b.Incarnation] {
			silent++
		}
	}
	return 2*silent > len(s.registered)
}

// betterPlaced returns the standbys which show that this controller has lost most of the live brokers.
// A broker that neither of the two reaches may be dead, and so does not count.
func (s survey) betterPlaced() []peerReport {
	var better []peerReport
	for _, standby := range s.standbys {
		reached, lost := 0, 0
		for _, b := range s.registered {
			if s.reach[b.Incarnation] {
				reached++
			} else if standby.reach[b.Incarnation] {
				lost++
			}
		}
		if lost > reached {
			better = append(better, standby)
		}
	}
	return better
}

// A verdict is what the metadata has been told of a broker process.
type verdict int

const (
	undecided verdict = iota
	alive
	dead
)

// A member is one incarnation of a broker, as long as it has a session or waits for its verdict.
type member struct {
	hasSession bool
	// checksWithoutSession counts only those at which the broker was in contact.
	checksWithoutSession int
	checksWithoutContact int
	recorded             verdict
}

func (m *member) isUnreachable() bool { return m.checksWithoutContact >= checksUntilUnreachable }

// liveness belongs to one term, and to one goroutine.
type liveness struct {
	members map[backend.Member]*member
	// checksWithSuccessor counts the latest checks in a row at which a better placed standby could have taken over.
	checksWithSuccessor int
}

func newLiveness() *liveness { return &liveness{members: map[backend.Member]*member{}} }

func (l *liveness) member(id backend.Member) *member {
	if l.members[id] == nil {
		l.members[id] = &member{}
	}
	return l.members[id]
}

// sessionEnded notes that a session has ended. Whether the broker is dead follows from the next [liveness.changes].
func (l *liveness) sessionEnded(id backend.Member) {
	m := l.member(id)
	m.hasSession = false
	m.checksWithoutSession = 0
}

// sessionBegan notes a session. It says whether that replaces one that had ended while the broker counted as alive.
func (l *liveness) sessionBegan(id backend.Member) (rejoined bool) {
	m, known := l.members[id]
	rejoined = known && !m.hasSession
	l.member(id).hasSession = true
	return rejoined
}

// isNewlyAlive says whether a broker has a session and is in reach, though the metadata has not been told so.
func (l *liveness) isNewlyAlive(id backend.Member) bool {
	m := l.member(id)
	return m.hasSession && !m.isUnreachable() && m.recorded != alive
}

// check lets a part of the failure timeout pass.
func (l *liveness) check(s survey) {
	// Where most brokers fall silent and keep their sessions, the fault is more likely this controller's than theirs.
	silenceCounts := !l.mostSessionsAreSilent(s.reach)
	for id, m := range l.members {
		inContact := s.reach[id.Incarnation]
		switch {
		case inContact:
			m.checksWithoutContact = 0
		case silenceCounts:
			m.checksWithoutContact++
		case !m.isUnreachable():
			m.checksWithoutContact = 0
		}
		if inContact && !m.hasSession {
			m.checksWithoutSession++
		}
	}

	canTakeOver := func(standby peerReport) bool { return standby.campaigning }
	if slices.ContainsFunc(s.betterPlaced(), canTakeOver) {
		l.checksWithSuccessor++
	} else {
		l.checksWithSuccessor = 0
	}
}

func (l *liveness) mostSessionsAreSilent(inContact reach) bool {
	sessions, silent := 0, 0
	for id, m := range l.members {
		if !m.hasSession {
			continue
		}
		sessions++
		if !inContact[id.Incarnation] {
			silent++
		}
	}
	return 2*silent > sessions
}

// shouldHandOver says whether the controller should resign in favour of a standby.
func (l *liveness) shouldHandOver() bool { return l.checksWithSuccessor >= checksUntilHandover }

// changes returns the verdicts that the metadata lacks. The deaths come first.
func (l *liveness) changes(s survey) []backend.MemberEvent {
	unfenced := map[backend.Member]bool{}
	for _, b := range s.registered {
		unfenced[b.Member()] = !b.Fenced
	}
	betterPlaced := s.betterPlaced()

	var deaths, arrivals []backend.MemberEvent
	for id, m := range l.members {
		switch {
		case l.isNewlyAlive(id):
			arrivals = append(arrivals, backend.MemberEvent{Member: id, Alive: true})
		case m.hasSession:
			if m.isUnreachable() && m.recorded != dead {
				deaths = append(deaths, backend.MemberEvent{Member: id})
			}
		case unfenced[id] && s.reach[id.Incarnation] && m.checksWithoutSession < checksToRejoin:
			// The broker runs, so the store has ended its session in error, as an etcd leader can after a pause.
		case unfenced[id] && anyReaches(betterPlaced, id):
			// The broker runs, and it is this controller that is cut off.
		default:
			deaths = append(deaths, backend.MemberEvent{Member: id})
		}
	}

	byID := func(a, b backend.MemberEvent) int { return cmp.Compare(a.Member.ID, b.Member.ID) }
	slices.SortFunc(deaths, byID)
	slices.SortFunc(arrivals, byID)
	return slices.Concat(deaths, arrivals)
}

func anyReaches(standbys []peerReport, id backend.Member) bool {
	return slices.ContainsFunc(standbys, func(standby peerReport) bool { return standby.reach[id.Incarnation] })
}

// recorded notes that the metadata has a verdict.
func (l *liveness) recorded(e backend.MemberEvent) {
	m := l.member(e.Member)
	switch {
	case e.Alive:
		m.recorded = alive
	case m.hasSession:
		m.recorded = dead
	default:
		delete(l.members, e.Member)
	}
}

// failed notes that a verdict could not be written, so that [liveness.changes] gives one again.
func (l *liveness) failed(e backend.MemberEvent) { l.member(e.Member).recorded = undecided }
