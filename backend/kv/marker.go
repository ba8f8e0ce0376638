package kv

// This file has how a cluster knows that a place is its own, and is still the one that it has written to.

import (
	"context"
	"errors"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// readMarker takes a place that does not exist for an empty one.
func readMarker(ctx context.Context, conn Conn) (Item, error) {
	marker, err := conn.Get(ctx, markerKey)
	if errors.Is(err, ErrNoPlace) {
		return Item{}, nil
	}
	return marker, err
}

// greetAs returns the greeting of a node's connections. It marks an empty place, and refuses another's.
// verify sees each marker that is read, or nil for none, and may refuse it.
func (s *store) greetAs(node int32, verify func(marker []byte) error) greeting {
	return func(ctx context.Context, conn Conn, t Target) error {
		if err := s.ensureMarker(ctx, conn, t, verify); err != nil {
			return err
		}
		// A server that is cut off from its quorum may still answer reads, with old data. It fails this write.
		_, err := conn.Apply(ctx, nil, []backend.Entry{{Key: contactKey(node), Value: anyValue()}})
		return err
	}
}

func (s *store) ensureMarker(ctx context.Context, conn Conn, t Target, verify func([]byte) error) error {
	for {
		marker, err := readMarker(ctx, conn)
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
		err = s.mark(ctx, conn, t, marker.Version)
		if err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func (s *store) mark(ctx context.Context, conn Conn, t Target, whileMissing Version) error {
	if err := modes.CheckNewCluster(s.config, s.where()); err != nil {
		return err
	}
	if s.spec.Create != nil {
		if err := s.spec.Create(ctx, t); err != nil {
			return err
		}
	}
	stillMissing := Condition{Key: markerKey, Version: whileMissing}
	marker := backend.Entry{Key: markerKey, Value: modes.NewMarker(s.config)}
	_, err := conn.Apply(ctx, []Condition{stillMissing}, []backend.Entry{marker})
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
