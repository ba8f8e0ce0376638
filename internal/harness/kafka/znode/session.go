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

// Open does not wait for a server.
func Open(servers []string, timeout time.Duration, connect host.Dialer) (*Session, error) {
	// Like Kafka's own client, it shares a timeout between the servers. The library would wait for one for ten.
	patience := timeout / time.Duration(max(len(servers), 3))
	dial := func(_, addr string, _ time.Duration) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		socket, err := connect(ctx, addr)
		if err != nil {
			return nil, err
		}
		return greeted{socket, time.AfterFunc(patience, func() { _ = socket.Close() })}, nil
	}
	conn, _, err := zk.Connect(servers, timeout, zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	return &Session{conn}, err
}

// greeted is a connection that is closed unless the server answers in time.
type greeted struct {
	net.Conn
	impatience *time.Timer
}

func (g greeted) Read(p []byte) (int, error) {
	defer g.impatience.Stop()
	return g.Conn.Read(p)
}

// Close ends the session, and so removes its registration.
func (s *Session) Close() { s.conn.Close() }

// insist repeats a request until a server has answered it. The library takes no context.
func insist[T any](ctx context.Context, path string, request func() (T, error)) (none T, _ error) {
	type answer struct {
		value T
		err   error
	}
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
			} else if !lost(a.err) {
				return none, fmt.Errorf("%s: %w", path, a.err)
			}
		case <-ctx.Done():
		}
		if !wait.For(ctx, retryPause) {
			return none, fmt.Errorf("ZooKeeper has not answered for %s: %w", path, context.Cause(ctx))
		}
	}
}

func lost(err error) bool {
	var broken net.Error
	return errors.As(err, &broken) || errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) ||
		errors.Is(err, zk.ErrSessionExpired) || errors.Is(err, zk.ErrSessionMoved)
}

type node struct {
	data []byte
	*zk.Stat
}

func (s *Session) get(ctx context.Context, path string) (node, error) {
	return insist(ctx, path, func() (n node, err error) {
		n.data, n.Stat, err = s.conn.Get(path)
		return n, err
	})
}

func (s *Session) sync(ctx context.Context) error {
	_, err := insist(ctx, "/", func() (string, error) { return s.conn.Sync("/") })
	return err
}

func (s *Session) children(ctx context.Context, path string) ([]string, error) {
	return insist(ctx, path, func() ([]string, error) {
		names, _, err := s.conn.Children(path)
		return names, err
	})
}
