package memstore

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kctl/kctl/backend"
)

type session struct {
	node   *Node
	member backend.Member
	done   chan struct{}
}

// Join makes m live until it leaves, its node closes or [Store.Expire] is called.
// It ends any session that m has already.
func (n *Node) Join(_ context.Context, m backend.Member) (backend.Session, error) {
	s := n.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if n.closed {
		return nil, errClosed
	}
	s.expire(m)
	s.live[m] = &session{node: n, member: m, done: make(chan struct{})}
	s.report(backend.MemberEvent{Member: m, Alive: true})
	return s.live[m], nil
}

func (x *session) Done() <-chan struct{} { return x.done }

func (x *session) Leave(context.Context) error {
	s := x.node.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live[x.member] == x {
		s.expire(x.member)
	}
	return nil
}

// Expire ends m's session, if it has one.
func (s *Store) Expire(m backend.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire(m)
}

func (s *Store) expire(m backend.Member) {
	if x := s.live[m]; x != nil {
		delete(s.live, m)
		close(x.done)
		s.report(backend.MemberEvent{Member: m, Alive: false})
	}
}

// report tells the current term of a change, if that is watching.
func (s *Store) report(e backend.MemberEvent) {
	if t := s.term; t != nil && t.watching {
		t.events = append(t.events, e)
		s.changed.Raise()
	}
}

// members returns the live members in a fixed order.
func (s *Store) members() []backend.Member {
	return slices.SortedFunc(maps.Keys(s.live), func(a, b backend.Member) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Incarnation, b.Incarnation))
	})
}

// Watch is Members without a channel or a goroutine: the events wait for [Term.Drain].
func (t *Term) Watch(expected []backend.Member) {
	s := t.node.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term != t {
		return
	}
	t.watching = true
	for _, m := range expected {
		s.report(backend.MemberEvent{Member: m, Alive: s.live[m] != nil})
	}
	for _, m := range s.members() {
		if !slices.Contains(expected, m) {
			s.report(backend.MemberEvent{Member: m, Alive: true})
		}
	}
}

// Drain returns the member events since the last call, and never blocks. No event is added once
// the term is over.
func (t *Term) Drain() []backend.MemberEvent {
	t.node.store.mu.Lock()
	defer t.node.store.mu.Unlock()
	events := t.events
	t.events = nil
	return events
}

// Members implements [backend.Term].
func (t *Term) Members(expected []backend.Member) <-chan backend.MemberEvent {
	t.Watch(expected)
	out := make(chan backend.MemberEvent)

	// Under the lock the node cannot be closing, so its WaitGroup may take another goroutine.
	s := t.node.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term != t {
		close(out)
		return out
	}
	t.node.wg.Go(func() { t.sendEvents(out) })
	return out
}

// sendEvents sends the member events until the term is over, and then closes out.
func (t *Term) sendEvents(out chan<- backend.MemberEvent) {
	defer close(out)
	eventsOrEnd := func() bool { return len(t.events) > 0 || t.node.store.term != t }
	for {
		if err := t.node.await(context.Background(), eventsOrEnd); err != nil {
			return
		}
		events := t.Drain()
		if len(events) == 0 {
			return
		}
		for _, e := range events {
			select {
			case out <- e:
			case <-t.done:
				return
			}
		}
	}
}
