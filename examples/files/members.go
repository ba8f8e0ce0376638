package main

import (
	"fmt"
	"os"
	"time"

	"github.com/kctl/kctl/backend"
)

func (t *term) Members(expected []backend.Member) <-chan backend.MemberEvent {
	events := make(chan backend.MemberEvent)
	w := &memberWatch{term: t, reported: map[backend.Member]bool{}}
	t.coordinator.wg.Go(func() {
		defer close(events)
		w.run(expected, events)
	})
	return events
}

// A memberWatch turns the members' leases into events.
type memberWatch struct {
	term     *term
	reported map[backend.Member]bool // whether each member was alive in its latest event
	queue    []backend.MemberEvent   // the events that the controller has yet to take
}

// run sends events until the term ends. It goes on looking at the leases while the controller is slow to take them.
func (w *memberWatch) run(expected []backend.Member, events chan<- backend.MemberEvent) {
	for _, m := range expected {
		w.report(m, w.isAlive(m))
	}
	w.reportChanges()

	tick := time.NewTicker(w.term.coordinator.store.pollInterval)
	defer tick.Stop()
	for {
		// With nothing to send, out stays nil, and a send on a nil channel is never chosen.
		var out chan<- backend.MemberEvent
		var next backend.MemberEvent
		if len(w.queue) > 0 {
			out = events
			next = w.queue[0]
		}

		select {
		case out <- next:
			w.queue = w.queue[1:]
		case <-tick.C:
			w.reportChanges()
		case <-w.term.Done():
			return
		}
	}
}

// reportChanges looks at the members that it has reported before, and at every member that has a lease.
func (w *memberWatch) reportChanges() {
	for m := range w.reported {
		w.reportIfChanged(m)
	}

	leases, err := os.ReadDir(w.term.coordinator.store.leaseDir())
	if err != nil {
		w.term.lease.release() // A controller that cannot see who joins must not lead.
	}
	for _, file := range leases {
		if m, ok := parseMemberLease(file.Name()); ok {
			w.reportIfChanged(m)
		}
	}
}

func (w *memberWatch) reportIfChanged(m backend.Member) {
	alive := w.isAlive(m)
	if alive != w.reported[m] {
		w.report(m, alive)
	}
}

func (w *memberWatch) report(m backend.Member, alive bool) {
	w.reported[m] = alive
	w.queue = append(w.queue, backend.MemberEvent{Member: m, Alive: alive})
}

func (w *memberWatch) isAlive(m backend.Member) bool {
	return w.term.coordinator.store.isHeld(memberLease(m))
}

// memberLeaseFormat takes a broker's id and its incarnation.
const memberLeaseFormat = "member-%d-%d"

func memberLease(m backend.Member) string { return fmt.Sprintf(memberLeaseFormat, m.ID, m.Incarnation) }

func parseMemberLease(name string) (backend.Member, bool) {
	var m backend.Member
	_, err := fmt.Sscanf(name, memberLeaseFormat, &m.ID, &m.Incarnation)
	return m, err == nil
}
