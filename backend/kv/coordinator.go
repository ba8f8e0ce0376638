package kv

import (
	"context"
	"errors"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A coordinator is one node's use of the store. It is a [backend.Coordinator].
type coordinator struct {
	link        *link
	node        backend.Node
	timers      timers
	knownMarker *modes.KnownMarker
	presence    *presence

	data    *data
	replica *modes.Replica // nil for a broker

	mu         sync.Mutex
	latestTerm *term
	closed     bool
}

func (s *store) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	known, err := modes.LoadKnownMarker(n.Dir, s.config, s.where())
	if err != nil {
		return nil, err
	}
	l := s.newLink(n, s.greetAs(n.ID, known.Verify))
	if err := l.awaitConnected(ctx); err != nil {
		l.close()
		return nil, err
	}

	c := &coordinator{
		link:        l,
		node:        n,
		timers:      s.timers,
		knownMarker: known,
		presence:    startPresence(l),
		data:        &data{link: l},
	}
	l.tasks.Go(c.keepCheckingMarker)
	if n.State != nil {
		c.replica = modes.Open(c.data, s.settings, n.State, n.Log)
	}
	return c, nil
}

// Close tells the store that the node has gone, so that nobody need wait for its keys to expire.
func (c *coordinator) Close() error {
	c.mu.Lock()
	latestTerm := c.latestTerm
	c.closed = true
	c.mu.Unlock()

	var resignErr error
	if latestTerm != nil {
		resignErr = latestTerm.Resign(context.Background())
	}
	leaveErr := c.presence.close()

	if c.replica != nil {
		c.replica.Close()
	}
	c.link.close()
	return errors.Join(resignErr, leaveErr)
}
