// Package admin is the client of a cluster's controllers. It finds the active one, and rides out failovers.
package admin

import (
	"errors"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// A Client talks to the nodes of one cluster. It is safe for concurrent use.
type Client struct {
	// Once stops a change from being sent again after an unknown outcome. Set it before use.
	Once bool
	// Timed leaves out what would add to a measured time: the search for a controller does not slow down, and
	// changes take no ticket. It is for a client whose changes nobody else's can collide with. Set it before use.
	Timed bool

	clusterID   string
	controllers []int32
	conns       map[int32]*grpc.ClientConn

	// lastActive is the controller to try first. It is nil if the client must search for one.
	lastActive atomic.Pointer[Controller]
	// announcedEpoch is that of the last call to Announce, or 0.
	announcedEpoch wait.Value[int64]
}

// New returns a client, which connects when it is first used.
func New(cluster *spec.Cluster) (*Client, error) {
	tlsConfig, err := cluster.TLS.Config()
	if err != nil {
		return nil, err
	}
	var options []grpc.DialOption
	if cluster.Dial != nil {
		options = append(options, grpc.WithContextDialer(cluster.Dial))
	}

	c := &Client{clusterID: cluster.ID, conns: map[int32]*grpc.ClientConn{}}
	for _, n := range cluster.Nodes {
		if n.Addr() == "" {
			continue
		}
		conn, err := rpc.Dial(n.Addr(), tlsConfig, options...)
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("node %d: %w", n.ID, err)
		}
		c.conns[n.ID] = conn
		if n.Has(spec.RoleController) {
			c.controllers = append(c.controllers, n.ID)
		}
	}

	if len(c.controllers) == 0 {
		c.Close()
		return nil, errors.New("no controller has an address")
	}
	return c, nil
}

// Close closes the connections.
func (c *Client) Close() {
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}
