package controller

import (
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/wait"
)

// reportedPositions holds the position that each broker last said it had applied. Reports bypass the event queue.
type reportedPositions struct {
	mu sync.Mutex
	// latest is kept for each incarnation, since two incarnations of a broker may both be reporting.
	latest  map[backend.Member]backend.Position
	changed wait.Signal
}

func newReportedPositions() *reportedPositions {
	return &reportedPositions{latest: map[backend.Member]backend.Position{}}
}

// note records a position for every broker of a process.
func (r *reportedPositions) note(host *api.Host, at backend.Position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range host.GetBrokers() {
		r.latest[backend.Member{ID: id, Incarnation: host.Incarnation}] = at
	}
	r.changed.Raise()
}

// next returns a channel that closes at the next report.
func (r *reportedPositions) next() <-chan struct{} { return r.changed.Next() }

// of returns what the registered incarnation of each broker has reported, if anything.
func (r *reportedPositions) of(brokers []metadata.Broker) map[metadata.BrokerID]backend.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	positions := make(map[metadata.BrokerID]backend.Position, len(brokers))
	for _, b := range brokers {
		if at, ok := r.latest[b.Member()]; ok {
			positions[b.ID] = at
		}
	}
	return positions
}
