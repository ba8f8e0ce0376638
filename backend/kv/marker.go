package kv

// This file has how a cluster knows that a place is its own, and is still the one that it has written to.

import (
	"context"
	"errors"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// readMarker takes a place that does not exist for an empty one.
func readMarker(c *connection, limit time.Duration) (Item, error) {
	var marker Item
	err := c.within(limit, func() (err error) {
		marker, err = c.Get(c.life, markerKey)
		return err
	})
	if errors.Is(err, ErrNoPlace) {
		return Item{}, nil
	}
	return marker, err
}

// greetAs returns the greeting of a node's connections. It marks an empty place, and refuses another's.
// verify sees each marker that is read, or nil for none, and may refuse it.
func (s *store) greetAs(node int32, verify func(marker []byte) error) greeting {
	return func(c *connection, limit time.Duration) error {
		if err := s.ensureMarker(c, limit, verify); err != nil {
			return err
		}
		// A server that is cut off from its quorum may still answer reads, with old data. It fails this write.
		const unanswered = "it answers a read, but no write in %v; its disk may be full or stalled, or its quorum lost"
		return c.withinOr(limit, unanswered, func() error {
			_, err := c.Apply(c.life, nil, []backend.Entry{{Key: contactKey(node), Value: anyValue()}})
			return err
		})
	}
}

func (s *store) ensureMarker(c *connection, limit time.Duration, verify func([]byte) error) error {
	for {
		marker, err := readMarker(c, limit)
		if err != nil {
			return err
		}
		if err := verify(marker.Value); err != nil {
			return err
		}
		if marker.Value != nil {
			return modes.CheckMarker(marker.Value, s.config, s.where())
		}

		// Another node may write its marker first, so the key is then read again.
		err = c.within(s.timers.longestOpening(), func() error { return s.mark(c, marker.Version) })
		if err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func (s *store) mark(c *connection, whileMissing Version) error {
	if err := modes.CheckNewCluster(s.config, s.where()); err != nil {
		return err
	}
	if s.spec.Create != nil {
		if err := s.spec.Create(c.life, c.target); err != nil {
			return err
		}
	}
	stillMissing := Condition{Key: markerKey, Version: whileMissing}
	marker := backend.Entry{Key: markerKey, Value: modes.NewMarker(s.config)}
	_, err := c.Apply(c.life, []Condition{stillMissing}, []backend.Entry{marker})
	return err
}

// checkMarker ends every call, term and session, for good, if the store is not the one that the node knows.
func (c *coordinator) checkMarker(ctx context.Context) error {
	marker, err := c.link.read(ctx, markerKey)
	if err != nil {
		return err
	}
	if err := c.knownMarker.Verify(marker.Value); err != nil {
		c.link.stop(err)
		return err
	}
	return nil
}

// keepCheckingMarker also finds a server that has gone silent while the node has nothing else to ask.
func (c *coordinator) keepCheckingMarker() {
	for wait.For(c.link.life, c.timers.failureTimeout) {
		_ = c.checkMarker(c.link.life) // An error that lasts has stopped the link.
	}
}
