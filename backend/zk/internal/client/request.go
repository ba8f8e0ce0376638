package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend/internal/modes"
)

// send makes a request, and waits for no longer than ctx and the connection last.
// The library cannot cancel a request, so the session counts it as abandoned until the library answers.
func send[T any](ctx context.Context, conn *Connection, request func(*zk.Conn) (T, error)) (T, error) {
	type reply struct {
		value T
		err   error
	}
	s := conn.Session
	replies := make(chan reply, 1)
	s.client.Go(func() {
		value, err := request(s.library)
		replies <- reply{value, err}
	})

	var err error
	select {
	case r := <-replies:
		return r.value, translate(r.err)
	case <-conn.lost:
		err = translate(zk.ErrConnectionClosed)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}

	s.update(func() { s.abandoned++ })
	s.client.Go(func() {
		<-replies
		s.update(func() { s.abandoned-- })
	})
	var none T
	return none, err
}

// AnyVersion matches every version of a znode.
const AnyVersion = -1

// Delete returns the operation that deletes a znode, whatever its version.
func Delete(path string) *zk.DeleteRequest {
	return &zk.DeleteRequest{Path: path, Version: AnyVersion}
}

// A Multi is operations that ZooKeeper applies all or none. Each is a *zk.CreateRequest, *zk.SetDataRequest,
// *zk.DeleteRequest or *zk.CheckVersionRequest, for which the library has no common type.
type Multi []any

// NoneRefused is what [Multi.Send] returns in place of an index.
const NoneRefused = -1

// Send makes one try at m. If ZooKeeper refuses an operation, Send also returns its index.
func (m Multi) Send(ctx context.Context, conn *Connection) (refusedOp int, err error) {
	results, err := send(ctx, conn, func(c *zk.Conn) ([]zk.MultiResponse, error) { return c.Multi(m...) })
	if err == nil || errors.Is(err, modes.ErrTransient) {
		return NoneRefused, err
	}

	// The operations before the refused one report success, though they were undone.
	// Those after it report an error for which the library has no name.
	for i, result := range results {
		if result.Error != nil {
			return i, err
		}
	}
	return NoneRefused, err
}

// Apply waits for a connection, and makes one try at m.
func (m Multi) Apply(ctx context.Context, from Source) error {
	conn, err := from.Await(ctx)
	if err != nil {
		return err
	}
	_, err = m.Send(ctx, conn)
	return err
}

// EnsureContainer makes one try at creating a container znode, unless a znode is at path already.
func EnsureContainer(ctx context.Context, from Source, path string, acl []zk.ACL) error {
	conn, err := from.Await(ctx)
	if err != nil {
		return err
	}
	_, err = send(ctx, conn, func(c *zk.Conn) (string, error) {
		// The user may have no right to create what exists, nor even to see it.
		exists, _, err := c.Exists(path)
		if (err == nil && exists) || errors.Is(err, zk.ErrNoAuth) {
			return path, nil
		}
		return c.CreateContainer(path, nil, zk.FlagContainer, acl)
	})
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, err)
	}
	return nil
}
