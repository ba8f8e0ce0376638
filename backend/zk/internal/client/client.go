// Package client wraps github.com/go-zookeeper/zk, called "the library" here, and works around those
// of its habits that are unsafe for a controller, or would be measured as if they were ZooKeeper's:
//
//   - It replaces an expired session in silence, and sends queued requests on the new one. See session.go.
//   - It sleeps for a second after each pass over the servers, which outlasts a short session. See dialer.go.
//   - It waits nearly seven session timeouts for a paused server's handshake. See socket.go.
//   - Its requests cannot be cancelled. See request.go.
//   - It has no multiRead. See multiread.go.
//
// The package knows nothing of elections or of kctl's znodes.
package client

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

var errClosed = errors.New("the ZooKeeper client is closed")

// A DialFunc opens a TCP connection.
type DialFunc = func(ctx context.Context, addr string) (net.Conn, error)

// A Client owns one node's sessions and goroutines. Its methods may be called concurrently.
type Client struct {
	// Control is for ephemeral znodes and watches, and Data is for metadata.
	// They are two sessions so that the pings of the first never wait behind multis.
	Control, Data *Renewer

	config Config
	dial   DialFunc
	log    *slog.Logger

	firstServer string       // the address that each new session tries first, if any
	marker      *marker      // nil unless RequireMarker has been called
	lastZxid    atomic.Int64 // the newest that any connection had seen when it was lost

	life  context.Context
	stop  context.CancelCauseFunc
	mu    sync.RWMutex // orders Go and Close
	tasks sync.WaitGroup
}

// New returns a Client that opens no session until one is needed. It must be closed.
func New(config Config, dial DialFunc, log *slog.Logger) *Client {
	c := &Client{config: config, dial: dial, log: log}
	c.life, c.stop = context.WithCancelCause(context.Background())
	c.Control = &Renewer{client: c, timeout: config.SessionTimeout}
	c.Data = &Renewer{client: c, timeout: DataTimeout(config.SessionTimeout)}
	return c
}

// DataTimeout returns the timeout of the session that moves data. It is longer than that of the other sessions,
// since nobody waits for its expiry, and its pings queue behind its requests. Yet it is short enough
// for the session to leave a paused server soon.
func DataTimeout(sessionTimeout time.Duration) time.Duration {
	return max(3*sessionTimeout, 5*time.Second)
}

// Context returns a context that ends at Close, or with the reason why the node must stop.
func (c *Client) Context() context.Context { return c.life }

// Go runs a task that Close waits for. The task must return soon after Context has ended.
// If that has ended already, nobody would wait for a goroutine, so the task runs in the caller's.
func (c *Client) Go(task func()) {
	c.mu.RLock()
	open := c.life.Err() == nil
	if open {
		c.tasks.Go(task)
	}
	c.mu.RUnlock()

	if !open {
		task()
	}
}

// Close closes every session, which removes its ephemeral znodes.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop(errClosed)
	c.mu.Unlock()
	c.tasks.Wait()
}

// A Source is a [Session], or a [Renewer]'s succession of sessions.
type Source interface {
	// Await returns a connection that is up. If it fails, nothing has been sent.
	Await(ctx context.Context) (*Connection, error)
}

// A Renewer opens a session when one is needed. It replaces a session only once that has ended, as a rule because
// the ensemble has declared it expired, and so will refuse any of its requests that are still on their way.
type Renewer struct {
	client  *Client
	timeout time.Duration

	mu      sync.Mutex
	current *Session
}

// Timeout returns the timeout that each session asks for.
func (r *Renewer) Timeout() time.Duration { return r.timeout }

// Session returns the current session, which may have yet to connect.
func (r *Renewer) Session() *Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == nil || r.current.life.Err() != nil {
		r.current = r.client.openSession(r.timeout)
	}
	return r.current
}

// Await implements [Source].
func (r *Renewer) Await(ctx context.Context) (*Connection, error) {
	for {
		conn, err := r.Session().Await(ctx)
		if !errors.Is(err, ErrExpired) {
			return conn, err
		}
	}
}
