package kv

import (
	"context"
	"net"

	"github.com/kctl/kctl/backend/internal/modes"
)

type dialer = func(ctx context.Context, addr string) (net.Conn, error)

// dialWhile returns a dialer whose connections close when life ends. A client that waits on one then returns at once.
func dialWhile(life context.Context, dial dialer) dialer {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		ctx, cancel := modes.EndWith(ctx, life)
		defer cancel()
		if life.Err() != nil {
			return nil, context.Cause(life)
		}
		conn, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		forget := context.AfterFunc(life, func() { _ = conn.Close() })
		return &boundConn{Conn: conn, forget: forget}, nil
	}
}

// A boundConn is a socket that ends with a context.
type boundConn struct {
	net.Conn
	forget func() bool
}

func (c *boundConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
