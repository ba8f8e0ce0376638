package modes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/wait"
)

// MemberName returns the name under which a store keeps m.
func MemberName(m backend.Member) string { return fmt.Sprintf("%d_%016x", m.ID, m.Incarnation) }

// ParseMember undoes [MemberName].
func ParseMember(name string) (backend.Member, bool) {
	before, after, _ := strings.Cut(name, "_")
	id, idErr := strconv.ParseInt(before, 10, 32)
	incarnation, incarnationErr := strconv.ParseUint(after, 16, 64)
	return backend.Member{ID: int32(id), Incarnation: incarnation}, idErr == nil && incarnationErr == nil
}

// A Feed turns what a backend sees of live members into the events of [backend.Term.Members].
// Its queue has no bound, so that a slow reader never holds up a watch.
type Feed struct {
	events chan backend.MemberEvent
	queued chan struct{}

	mu       sync.Mutex
	expected []backend.Member // until the first Set
	live     map[backend.Member]bool
	queue    []backend.MemberEvent
}

// NewFeed returns a Feed whose first Set also reports on each of expected.
func NewFeed(expected []backend.Member) *Feed {
	return &Feed{
		events:   make(chan backend.MemberEvent),
		queued:   make(chan struct{}, 1),
		expected: slices.Clone(expected),
		live:     map[backend.Member]bool{},
	}
}

// Events returns the channel that Run sends on.
func (f *Feed) Events() <-chan backend.MemberEvent { return f.events }

// Set takes a full listing and reports the differences, departures first.
func (f *Feed) Set(live []backend.Member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	listed := make(map[backend.Member]bool, len(live))
	for _, m := range live {
		listed[m] = true
	}
	for _, m := range f.expected {
		if !listed[m] {
			f.push(m, false)
		}
	}
	f.expected = nil
	for m := range f.live {
		if !listed[m] {
			f.update(m, false)
		}
	}
	for _, m := range live {
		f.update(m, true)
	}
}

// Update reports on one member, if that is news. Set must have been called.
func (f *Feed) Update(m backend.Member, alive bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.update(m, alive)
}

func (f *Feed) update(m backend.Member, alive bool) {
	if f.live[m] == alive {
		return
	}
	if alive {
		f.live[m] = true
	} else {
		delete(f.live, m)
	}
	f.push(m, alive)
}

func (f *Feed) push(m backend.Member, alive bool) {
	f.queue = append(f.queue, backend.MemberEvent{Member: m, Alive: alive})
	wait.Nudge(f.queued)
}

// Run delivers events until ctx ends, and then closes the channel.
func (f *Feed) Run(ctx context.Context) {
	defer close(f.events)
	for {
		select {
		case <-f.queued:
		case <-ctx.Done():
			return
		}
		f.mu.Lock()
		events := f.queue
		f.queue = nil
		f.mu.Unlock()
		for _, e := range events {
			select {
			case f.events <- e:
			case <-ctx.Done():
				return
			}
		}
	}
}
