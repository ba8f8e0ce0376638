package etcd

import (
	"context"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A coordinator is one node's connection to etcd. It is a [backend.Coordinator].
type coordinator struct {
	client *client.Client
	layout layout
	id     int32
	addr   string
	log    *slog.Logger

	replica *modes.Replica // nil for a broker
	budget  *budget        // nil for a broker, and on a local etcd

	knownMarker *modes.KnownMarker
	// marker is compared by each txn that does not compare the fence, so that none lands in an emptied store.
	marker []byte

	mu         sync.Mutex
	latestTerm *term
	closed     bool
}

func (s *store) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	known, err := modes.LoadKnownMarker(n.Dir, s.config, s.layout.where())
	if err != nil {
		return nil, err
	}
	etcd, err := client.New(s.servers, n.Dial, int(n.ID))
	if err != nil {
		return nil, err
	}
	marker, err := s.ensureMarker(ctx, etcd, known.Verify)
	if err != nil {
		etcd.Close()
		return nil, err
	}

	c := &coordinator{
		client:      etcd,
		layout:      s.layout,
		id:          n.ID,
		addr:        n.Addr,
		log:         n.Log,
		knownMarker: known,
		marker:      marker,
	}
	etcd.Go(c.watchMarker)
	if n.State == nil {
		return c, nil
	}

	// The node may become the controller.
	etcd.ConnectAll()
	etcd.FollowLeader()
	c.replica = modes.Open(data{client: etcd, layout: s.layout}, s.settings, n.State, n.Log)
	if s.local == nil {
		c.budget = &budget{client: etcd, layout: s.layout, configuredQuota: s.configuredQuota()}
		etcd.Go(c.budget.keepMeasuring)
	}
	return c, nil
}

// Close revokes the node's leases, which ends its term and its sessions.
func (c *coordinator) Close() error {
	c.mu.Lock()
	latestTerm := c.latestTerm
	c.closed = true
	c.mu.Unlock()

	var revoking errgroup.Group
	for _, lease := range c.client.Leases() {
		revoking.Go(func() error { return lease.Revoke(context.Background()) })
	}
	err := revoking.Wait()

	c.client.Close()
	if latestTerm != nil {
		latestTerm.close()
	}
	if c.replica != nil {
		c.replica.Close()
	}
	return err
}
