package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend/internal/modes"
)

// A Znode is what one read has found.
type Znode struct {
	Found    bool
	Data     []byte
	Children []string
	Stat     *zk.Stat
	Conn     *Connection // on which it was read

	watch <-chan zk.Event // fires once; nil unless the read set a watch
}

// OwnedByReader says whether n is an ephemeral znode of the session that read it.
func (n Znode) OwnedByReader() bool {
	return n.Found && n.Stat.EphemeralOwner == n.Conn.SessionID
}

// AwaitChange returns when n is worth reading again, or ctx has ended. A lost connection counts,
// since the session may be lost with it, or the znode may come and go meanwhile.
func (n Znode) AwaitChange(ctx context.Context) {
	select {
	case <-n.watch:
	case <-n.Conn.lost:
	case <-ctx.Done():
	}
}

// Read retries after lost connections. A missing znode is not an error.
func Read(ctx context.Context, from Source, path string, query Query) (Znode, error) {
	var n Znode
	err := modes.Retry(ctx, func() (err error) {
		n, err = readOnce(ctx, from, path, query)
		return err
	})
	if err != nil {
		return Znode{}, fmt.Errorf("reading %s: %w", path, err)
	}
	return n, nil
}

func readOnce(ctx context.Context, from Source, path string, query Query) (Znode, error) {
	conn, err := from.Await(ctx)
	if err != nil {
		return Znode{}, err
	}
	n, err := send(ctx, conn, func(c *zk.Conn) (Znode, error) { return query(c, path) })
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return Znode{}, err
	}
	n.Found = err == nil
	n.Conn = conn
	return n, nil
}

// A Query is one kind of read.
type Query func(c *zk.Conn, path string) (Znode, error)

// GetData is a [Query] for the data.
func GetData(c *zk.Conn, path string) (Znode, error) {
	data, stat, err := c.Get(path)
	return Znode{Data: data, Stat: stat}, err
}

// GetChildren is a [Query] for the children.
func GetChildren(c *zk.Conn, path string) (Znode, error) {
	children, stat, err := c.Children(path)
	return Znode{Children: children, Stat: stat}, err
}

// WatchChildren is GetChildren with a watch, unless the znode is missing.
func WatchChildren(c *zk.Conn, path string) (Znode, error) {
	children, stat, watch, err := c.ChildrenW(path)
	return Znode{Children: children, Stat: stat, watch: watch}, err
}

// WatchData is GetData with a watch, unless the znode is missing.
func WatchData(c *zk.Conn, path string) (Znode, error) {
	data, stat, watch, err := c.GetW(path)
	return Znode{Data: data, Stat: stat, watch: watch}, err
}

// WatchDataOrAbsence is GetData with a watch, even if the znode is missing.
func WatchDataOrAbsence(c *zk.Conn, path string) (Znode, error) {
	for {
		n, err := WatchData(c, path)
		if !errors.Is(err, zk.ErrNoNode) {
			return n, err
		}

		exists, _, watch, err := c.ExistsW(path)
		if err != nil {
			return Znode{}, err
		}
		if !exists {
			return Znode{watch: watch}, zk.ErrNoNode
		}
		// The znode was created between the two requests.
	}
}
