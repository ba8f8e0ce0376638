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
	idText, incarnationText, _ := strings.Cut(name, "_")
	id, err := strconv.ParseInt(idText, 10, 32)
	if err != nil {
		return backend.Member{}, false
	}
	incarnation, err := strconv.ParseUint(incarnationText, 16, 64)
	if err != nil {
		return backend.Member{}, false
	}
	return backend.Member{ID: int32(id), Incarnation: incarnation}, true
}

// A MemberFeed turns what a backend sees of live members into the events of [backend.Term.Members].
// Its queue has no bound, so that a slow reader never holds up a watch.
type MemberFeed struct {
	events chan backend.MemberEvent
	queued chan struct{} // wakes Run

	mu       sync.Mutex
	expected []backend.Member // until the first Set
	live     map[backend.Member]bool
	queue    []backend.MemberEvent
}

// NewMemberFeed returns a MemberFeed whose first Set also reports on each of expected.
func NewMemberFeed(expected []backend.Member) *MemberFeed {
	return &MemberFeed{
		events:   make(chan backend.MemberEvent),
		queued:   make(chan struct{}, 1),
		expected: slices.Clone(expected),
		live:     map[backend.Member]bool{},
	}
}

// Events returns the channel that Run sends on.
func (f *MemberFeed) Events() <-chan backend.MemberEvent { return f.events }

// Set takes a full listing and reports the differences, departures first.
func (f *MemberFeed) Set(live []backend.Member) {
	f.mu.Lock()
	defer f.mu.Unlock()
	listed := make(map[backend.Member]bool, len(live))
	for _, m := range live {
		listed[m] = true
	}

	for _, m := range f.expected {
		if !listed[m] {
			f.enqueue(backend.MemberEvent{Member: m, Alive: false})
		}
	}
	f.expected = nil

	for m := range f.live {
		if !listed[m] {
			f.update(backend.MemberEvent{Member: m, Alive: false})
		}
	}
	for _, m := range live {
		f.update(backend.MemberEvent{Member: m, Alive: true})
	}
}

// Update reports e, unless it is known already. Set must have been called.
func (f *MemberFeed) Update(e backend.MemberEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.update(e)
}

func (f *MemberFeed) update(e backend.MemberEvent) {
	if f.live[e.Member] == e.Alive {
		return
	}
	if e.Alive {
		f.live[e.Member] = true
	} else {
		delete(f.live, e.Member)
	}
	f.enqueue(e)
}

func (f *MemberFeed) enqueue(e backend.MemberEvent) {
	f.queue = append(f.queue, e)
	wait.Nudge(f.queued)
}

// Run delivers events until ctx ends, and then closes the channel.
func (f *MemberFeed) Run(ctx context.Context) {
	defer close(f.events)
	for {
		select {
		case <-f.queued:
		case <-ctx.Done():
			return
		}

		for _, e := range f.takeQueue() {
			select {
			case f.events <- e:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (f *MemberFeed) takeQueue() []backend.MemberEvent {
	f.mu.Lock()
	defer f.mu.Unlock()
	events := f.queue
	f.queue = nil
	return events
}
