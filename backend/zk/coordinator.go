package zk

import (
	"context"
	"log/slog"
	"strings"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/local"
)

// A coordinator is one node's connection to ZooKeeper. It is a [backend.Coordinator].
type coordinator struct {
	client *client.Client
	layout layout
	id     int32
	addr   string
	log    *slog.Logger

	data    *data          // nil for a broker
	replica *modes.Replica // nil for a broker

	mu          sync.Mutex
	memberships map[backend.Member]*membership
}

func (s *store) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	zookeeper, err := s.connectNode(ctx, n)
	if err != nil {
		return nil, err
	}
	c := &coordinator{
		client:      zookeeper,
		layout:      s.layout,
		id:          n.ID,
		addr:        n.Addr,
		log:         n.Log,
		memberships: map[backend.Member]*membership{},
	}
	if n.State == nil {
		return c, nil
	}

	// The node may become the controller.
	c.data = newData(s.layout, zookeeper.Data, s.settings)
	c.replica = modes.Open(c.data, s.settings, n.State, n.Log)
	if s.local != nil && !s.config.Apart {
		zookeeper.Go(func() { local.KeepPurging(zookeeper.Context(), s.config.Members, n.Log) })
	}
	return c, nil
}

// Maintain implements [backend.Maintainer].
func (s *store) Maintain(ctx context.Context, member int, log *slog.Logger) {
	local.KeepPurging(ctx, s.config.Members[member:member+1], log)
}

// connectNode returns a client that has found the cluster's marker, and that stops if the marker changes.
func (s *store) connectNode(ctx context.Context, n backend.Node) (*client.Client, error) {
	if len(s.servers.Addrs) == 0 {
		return nil, errNoServers
	}
	where := "ZooKeeper's " + s.layout.root + " at " + strings.Join(s.servers.Addrs, ",")
	known, err := modes.LoadKnownMarker(n.Dir, s.config, where)
	if err != nil {
		return nil, err
	}

	zookeeper := client.New(s.servers, n.Dial, n.Log)
	zookeeper.RequireMarker(s.layout.root, known.Verify)
	// On their own ensemble, users choose the servers by the connect string.
	if s.local != nil && len(s.servers.Addrs) > 1 {
		zookeeper.PreferNearest(ctx)
	}

	// Each role opens now the session that it will need, and no other.
	from := zookeeper.Control
	if n.State != nil {
		from = zookeeper.Data
	}
	if err := s.ensureMarker(ctx, from); err != nil {
		zookeeper.Close()
		return nil, err
	}
	if err := zookeeper.WatchMarker(ctx, from); err != nil {
		zookeeper.Close()
		return nil, err
	}
	return zookeeper, nil
}

// Close closes the node's sessions, which ends its term and its memberships.
func (c *coordinator) Close() error {
	if c.replica != nil {
		c.replica.Close()
	}
	c.client.Close()
	return nil
}
