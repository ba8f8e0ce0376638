package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A marker is the znode by which a node knows its store.
type marker struct {
	path   string
	verify func(data []byte) error
}

// RequireMarker has each new session show verify the data at path, or nil if there is no such znode, before it
// sends any other request. If verify fails, the Client stops. It must be called before the first session opens.
func (c *Client) RequireMarker(path string, verify func(data []byte) error) {
	c.marker = &marker{path: path, verify: verify}
}

// checkStore stops the Client if a new session finds another store than the node has known, or an older state of it.
// zxidBefore was seen before the session began, and zxidNow is the newest that the session itself has seen.
func (s *Session) checkStore(zxidBefore int64, zxidNow *atomic.Int64) error {
	c := s.client
	found, err := GetData(s.library, c.marker.path)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return translate(err)
	}
	if err := c.marker.verify(found.Data); err != nil {
		c.stop(err)
		return err
	}

	if now := zxidNow.Load(); now < zxidBefore {
		err := fmt.Errorf("%w: ZooKeeper has lost writes: it is at zxid %#x and was at %#x; "+
			"if it was restored from a backup, restart every node", backend.ErrUnusable, now, zxidBefore)
		c.stop(err)
		return err
	}
	return nil
}

// WatchMarker verifies the marker of RequireMarker now, and from then on stops the Client if it is removed or replaced.
func (c *Client) WatchMarker(ctx context.Context, from Source) error {
	found, err := Read(ctx, from, c.marker.path, WatchDataOrAbsence)
	if err != nil {
		return err
	}
	if err := c.marker.verify(found.Data); err != nil {
		return err
	}
	c.Go(func() { c.stop(c.keepVerifying(from, found)) })
	return nil
}

// keepVerifying verifies the marker after each change, and returns only with an error.
func (c *Client) keepVerifying(from Source, found Znode) error {
	for {
		found.AwaitChange(c.life)
		var err error
		found, err = c.rereadMarker(from)
		if err != nil {
			return err
		}
		if err := c.marker.verify(found.Data); err != nil {
			return err
		}
	}
}

// rereadMarker fails only once the Client has stopped.
//
// Servers that have lost their data turn away, without a message, a session that has seen a later zxid than theirs.
// So while the read fails, rereadMarker opens new sessions, which the servers accept, and which check the store.
func (c *Client) rereadMarker(from Source) (Znode, error) {
	var backoff modes.Backoff
	for backoff.Wait(c.life) {
		found, err := readOnce(c.life, from, c.marker.path, WatchDataOrAbsence)
		if err == nil {
			return found, nil
		}
		if errors.Is(err, zk.ErrConnectionClosed) {
			continue // The session has not yet had the time to reconnect.
		}

		fresh := c.OpenSession()
		_, err = fresh.Await(c.life)
		fresh.End(err)
	}
	return Znode{}, context.Cause(c.life)
}
