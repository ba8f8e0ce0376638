// Package client speaks etcd's gRPC API to one member at a time, and moves on when that member fails.
//
// It stands in for clientv3.Client, three of whose habits would otherwise be measured as if they were etcd's:
//
//   - clientv3 goes on sending a share of its requests to a member that hangs. See route.go.
//   - It waits out the server's timeout for a proposal that died with its leader. See route.go.
//   - It keeps leases alive on a half-second tick, over the connection that carries the data. See keepalive.go.
//
// The package knows nothing of elections or of kctl's keys.
package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// ErrClosed is why the calls and leases of a Client end when it is closed.
var ErrClosed = errors.New("the connection to etcd is closed")

// A Dialer opens a TCP connection.
type Dialer = func(ctx context.Context, addr string) (net.Conn, error)

// A connKind picks one of the two connections to each member.
type connKind int

const (
	controlConn connKind = iota // for leases, the election and watches, which must not queue behind megabytes
	dataConn                    // for metadata
	connKinds
)

// A Client is one node's connections to an etcd. Its methods may be called concurrently.
type Client struct {
	config Config
	dial   Dialer
	conns  [][connKinds]*grpc.ClientConn // by member
	token  atomic.Pointer[string]        // nil until the user has been authenticated
	// quotas remembers the quota of each member that tells it only in /metrics, which is costly to ask.
	quotas []atomic.Int64

	life  context.Context
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup

	mu        sync.Mutex
	route     *route
	preferred int    // the member for the next route: as a rule, the last that answered a keep-alive
	raftTerm  uint64 // the highest that a keep-alive has shown
	revision  int64  // the highest that a reply about keys has shown
	leases    map[int64]*Lease
}

// New returns without waiting for a connection. The Client starts with member number first, modulo
// the number of members, so that callers can spread themselves. It must be closed.
func New(config Config, dial Dialer, first int) (*Client, error) {
	members := len(config.Addrs)
	if members == 0 {
		return nil, fmt.Errorf("there is no etcd to connect to; set its %s, or let kctl start a local cluster", EndpointsKey)
	}
	c := &Client{
		config:    config,
		dial:      dial,
		conns:     make([][connKinds]*grpc.ClientConn, members),
		quotas:    make([]atomic.Int64, members),
		preferred: max(first, 0) % members,
		leases:    map[int64]*Lease{},
	}
	c.life, c.stop = context.WithCancelCause(context.Background())

	for member, addr := range config.Addrs {
		for kind := range connKinds {
			conn, err := newConn(config, addr, dial)
			if err != nil {
				c.Close()
				return nil, err
			}
			c.conns[member][kind] = conn
		}
	}
	c.route = c.newRoute(c.preferred)
	c.tasks.Go(c.keepLeasesAlive)
	return c, nil
}

func newConn(config Config, addr string, dial Dialer) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if config.TLS != nil {
		security = credentials.NewTLS(config.TLS)
	}
	// gRPC's own back-off starts at a second and grows to two minutes.
	reconnect := grpc.ConnectParams{
		Backoff: backoff.Config{
			BaseDelay:  50 * time.Millisecond,
			Multiplier: 1.6,
			Jitter:     0.2,
			MaxDelay:   200 * time.Millisecond,
		},
		MinConnectTimeout: 10 * time.Second,
	}
	pings := keepalive.ClientParameters{Time: 10 * time.Second, Timeout: max(10*time.Second, config.TTL)}

	conn, err := grpc.NewClient("passthrough:///"+addr,
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(reconnect),
		grpc.WithKeepaliveParams(pings),
		// A standby's first read must not wait for a handshake.
		grpc.WithIdleTimeout(0),
		// gRPC's own sizes suit small replies, and a chunk of the log would stall on them.
		grpc.WithReadBufferSize(512<<10),
		grpc.WithInitialWindowSize(8<<20),
		grpc.WithInitialConnWindowSize(16<<20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
	if err != nil {
		return nil, fmt.Errorf("etcd at %s: %w", addr, err)
	}
	return conn, nil
}

// TTL returns the TTL that the Client asks for its leases.
func (c *Client) TTL() time.Duration { return c.config.TTL }

// Context returns a context that ends at Stop or Close.
func (c *Client) Context() context.Context { return c.life }

// Stop ends every call and lease, present and future, with cause. The Client must still be closed.
func (c *Client) Stop(cause error) { c.stop(cause) }

// Go runs a task that Close waits for. The task must return soon after Context has ended.
func (c *Client) Go(task func()) { c.tasks.Go(task) }

// ConnectAll opens every connection ahead of need.
func (c *Client) ConnectAll() {
	for _, pair := range c.conns {
		for _, conn := range pair {
			conn.Connect()
		}
	}
}

// Close stops the Client and closes its connections. It revokes no lease.
func (c *Client) Close() {
	c.stop(ErrClosed)
	c.tasks.Wait()
	for _, pair := range c.conns {
		for _, conn := range pair {
			if conn != nil {
				_ = conn.Close() // This fails only if conn is closed already.
			}
		}
	}
}
