package controller

import (
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/wait"
)

// followers holds the position that each broker has reported. Reports bypass the event queue.
type followers struct {
	mu sync.Mutex
	// latest is by run, since two runs of a broker may both be following.
	latest  map[backend.Member]backend.Position
	changed wait.Signal
}

func newFollowers() *followers {
	return &followers{latest: map[backend.Member]backend.Position{}}
}

func (f *followers) report(host *api.Host, at backend.Position) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range host.GetBrokers() {
		f.latest[backend.Member{ID: id, Incarnation: host.Incarnation}] = at
	}
	f.changed.Raise()
}

// next returns a channel that closes at the next report.
func (f *followers) next() <-chan struct{} { return f.changed.Next() }

// positions returns what the registered run of each broker has reported, if anything.
func (f *followers) positions(brokers []metadata.Broker) map[metadata.BrokerID]backend.Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	positions := make(map[metadata.BrokerID]backend.Position, len(brokers))
	for _, b := range brokers {
		if at, ok := f.latest[b.Member()]; ok {
			positions[b.ID] = at
		}
	}
	return positions
}

// reached says whether each of the brokers that is active has reported at least a position.
func (f *followers) reached(brokers []metadata.Broker, at backend.Position) bool {
	positions := f.positions(brokers)
	for _, b := range brokers {
		if b.Active() && positions[b.ID].Compare(at) < 0 {
			return false
		}
	}
	return true
}
