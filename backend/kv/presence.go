package kv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// A presence keeps all the members of one Coordinator alive, with one key that lists them.
// If the controller has deleted that key as expired, the next renewal creates it again.
type presence struct {
	link *link

	life    context.Context
	end     context.CancelCauseFunc
	renewer sync.WaitGroup
	changed chan struct{} // wakes the renewer
	// stored is how many of the edits the store is known to have.
	stored wait.Value[int64]

	mu       sync.Mutex
	sessions []*session
	edits    int64 // counts the joins and leaves

	// These belong to the renewer.
	item     Item // the key as it was last written or read
	outdated bool // the store may have another version
}

func startPresence(l *link) *presence {
	p := &presence{link: l, changed: make(chan struct{}, 1), item: Item{Key: newPresenceKey(l.node.ID)}}
	p.life, p.end = context.WithCancelCause(l.life)
	p.renewer.Go(func() { p.end(p.keepRenewing()) })
	return p
}

// A session is one member's place in the list. It is a [backend.Session].
type session struct {
	presence *presence
	member   backend.Member
	life     context.Context
	end      context.CancelFunc
}

func (c *coordinator) Join(ctx context.Context, m backend.Member) (backend.Session, error) {
	p := c.presence
	s := &session{presence: p, member: m}
	s.life, s.end = context.WithCancel(p.life)
	edit := p.edit(func() { p.sessions = append(p.sessions, s) })
	if err := p.awaitStored(ctx, edit); err != nil {
		s.remove()
		return nil, fmt.Errorf("joining: %w", err)
	}
	return s, nil
}

func (s *session) Done() <-chan struct{} { return s.life.Done() }

// Leave waits no longer than the member would take to expire.
func (s *session) Leave(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.presence.link.store.timers.expiry())
	defer cancel()
	return s.presence.awaitStored(ctx, s.remove())
}

func (s *session) remove() (edit int64) {
	s.end()
	p := s.presence
	return p.edit(func() {
		p.sessions = slices.DeleteFunc(p.sessions, func(other *session) bool { return other == s })
	})
}

// edit changes the list, and returns the number of that change.
func (p *presence) edit(change func()) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.edits++
	wait.Nudge(p.changed)
	return p.edits
}

func (p *presence) awaitStored(ctx context.Context, edit int64) error {
	ctx, cancel := modes.EndWith(ctx, p.life)
	defer cancel()
	_, err := p.stored.Await(ctx, func(stored int64) bool { return stored >= edit })
	return err
}

// close ends every session.
func (p *presence) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), p.link.store.timers.expiry())
	defer cancel()
	err := p.awaitStored(ctx, p.edit(func() { p.sessions = nil }))
	p.end(errClosed)
	p.renewer.Wait()
	return err
}

// listing returns the key's value, which is nil without members, and the edits that it includes.
func (p *presence) listing() (value []byte, edits int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sessions {
		value = append(value, modes.MemberName(s.member)+"\n"...)
	}
	return value, p.edits
}

func parseListing(value []byte) []backend.Member {
	var members []backend.Member
	for name := range strings.FieldsSeq(string(value)) {
		if m, ok := modes.ParseMember(name); ok {
			members = append(members, m)
		}
	}
	return members
}

// keepRenewing returns only with an error.
func (p *presence) keepRenewing() error {
	var due <-chan time.Time // nil while there is no key
	for {
		select {
		case <-p.changed:
		case <-due:
		case <-p.life.Done():
			return context.Cause(p.life)
		}

		due = time.After(p.link.store.timers.renewal())
		if err := modes.Retry(p.life, p.renew); err != nil {
			return err
		}
		if p.item.Value == nil {
			due = nil
		}
	}
}

// renew makes one try at storing the list. The condition keeps a late write from bringing back an older list.
func (p *presence) renew() error {
	if err := p.refresh(); err != nil {
		return err
	}
	value, edits := p.listing()
	if value == nil && p.item.Value == nil {
		p.stored.Set(edits)
		return nil
	}

	changes := []backend.Entry{{Key: p.item.Key, Value: value}}
	if p.item.Value == nil {
		changes = append(changes, backend.Entry{Key: rosterKey, Value: anyValue()})
	}
	p.outdated = true
	versions, err := p.link.apply(p.life, p.link.store.timers.request(), ifUnchanged(p.item, changes...))
	if errors.Is(err, ErrConflict) {
		return fmt.Errorf("%w: %w", modes.ErrTransient, err)
	}
	if err != nil {
		return err
	}

	p.item.Value = value
	p.item.Version = versions[0]
	p.outdated = value == nil // Only a read tells the version of a key that is missing.
	p.stored.Set(edits)
	return nil
}

func (p *presence) refresh() error {
	if !p.outdated {
		return nil
	}
	item, err := p.link.get(p.life, p.link.store.timers.request(), p.item.Key)
	if err != nil {
		return err
	}
	p.item.Value = item.Value
	p.item.Version = item.Version
	p.outdated = false
	return nil
}
