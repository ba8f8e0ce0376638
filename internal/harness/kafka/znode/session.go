// Package znode reads and writes the znodes of a Kafka that runs on ZooKeeper.
package znode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

// retryPause is how long a request waits for the session to connect again.
const retryPause = 20 * time.Millisecond

// A Session reconnects by itself, and begins anew if it expires. It is safe for concurrent use.
type Session struct{ conn *zk.Conn }

// Open starts a session without waiting for a server.
func Open(servers []string, timeout time.Duration, connect host.Dialer) (*Session, error) {
	// Kafka's own client divides the session timeout between the servers, and so does this one.
	// Left alone, the library would wait ten timeouts for a single server.
	serverTimeout := timeout / time.Duration(max(len(servers), 3))
	dial := func(_, addr string, _ time.Duration) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), serverTimeout)
		defer cancel()
		socket, err := connect(ctx, addr)
		if err != nil {
			return nil, err
		}
		closeTimer := time.AfterFunc(serverTimeout, func() { _ = socket.Close() })
		return handshakeConn{Conn: socket, closeTimer: closeTimer}, nil
	}

	silent := log.New(io.Discard, "", 0)
	conn, _, err := zk.Connect(servers, timeout, zk.WithDialer(dial), zk.WithLogger(silent))
	return &Session{conn: conn}, err
}

// A handshakeConn is closed by a timer unless the server's first answer comes in time.
type handshakeConn struct {
	net.Conn
	closeTimer *time.Timer
}

func (c handshakeConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.closeTimer.Stop()
	return n, err
}

// Close ends the session, and so removes a broker's registration.
func (s *Session) Close() { s.conn.Close() }

// untilAnswered repeats a request until a server has answered it, or ctx ends.
// Each attempt has a goroutine of its own, since the library takes no context.
func untilAnswered[T any](ctx context.Context, path string, request func() (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	var none T
	for {
		answered := make(chan answer, 1)
		go func() {
			value, err := request()
			answered <- answer{value, err}
		}()

		select {
		case a := <-answered:
			if a.err == nil {
				return a.value, nil
			}
			if !isConnectionLoss(a.err) {
				return none, fmt.Errorf("%s: %w", path, a.err)
			}
		case <-ctx.Done():
		}

		if !wait.For(ctx, retryPause) {
			return none, fmt.Errorf("ZooKeeper has not answered for %s: %w", path, context.Cause(ctx))
		}
	}
}

func isConnectionLoss(err error) bool {
	var netErr net.Error
	return errors.As(err, &netErr) ||
		errors.Is(err, zk.ErrConnectionClosed) ||
		errors.Is(err, zk.ErrNoServer) ||
		errors.Is(err, zk.ErrSessionExpired) ||
		errors.Is(err, zk.ErrSessionMoved)
}

// A node is a znode as it was read.
type node struct {
	data []byte
	stat *zk.Stat
}

func (s *Session) get(ctx context.Context, path string) (node, error) {
	return untilAnswered(ctx, path, func() (node, error) {
		data, stat, err := s.conn.Get(path)
		return node{data: data, stat: stat}, err
	})
}

// sync waits until the session's server has caught up with its leader.
func (s *Session) sync(ctx context.Context) error {
	_, err := untilAnswered(ctx, "/", func() (string, error) { return s.conn.Sync("/") })
	return err
}

func (s *Session) children(ctx context.Context, path string) ([]string, error) {
	return untilAnswered(ctx, path, func() ([]string, error) {
		names, _, err := s.conn.Children(path)
		return names, err
	})
}
