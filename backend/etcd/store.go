package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/local"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A store is one cluster's place in an etcd. It is a [backend.Store].
type store struct {
	config   backend.Config
	settings modes.Settings
	servers  client.Config
	layout   layout
	local    *local.Cluster                  // nil for the user's own etcd
	findings atomic.Pointer[client.Findings] // of the last probe of the user's etcd
}

// Check finds nothing missing, since etcd is built in.
func (s *store) Check() error { return nil }

// connect returns a client that belongs to no node, and that must be closed.
// It probes the user's etcd first, so that it does not wait long for one that is down.
func (s *store) connect(ctx context.Context) (*client.Client, error) {
	c, err := client.New(s.servers, s.config.Dial, 0)
	if err != nil {
		return nil, err
	}
	if s.local != nil {
		return c, nil
	}

	findings, err := c.Probe(ctx, s.layout.marker())
	if err != nil {
		c.Close()
		return nil, err
	}
	s.findings.Store(&findings)
	return c, nil
}

// Probe implements [backend.Prober].
func (s *store) Probe(ctx context.Context) error {
	if s.local != nil {
		return nil
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	c.Close()
	return nil
}

func (s *store) Ready(ctx context.Context) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	acceptAny := func([]byte) error { return nil }
	if _, err := s.ensureMarker(ctx, c, acceptAny); err != nil {
		return err
	}
	if s.local != nil {
		return nil
	}
	return s.checkBatchSize(ctx, c)
}

// checkBatchSize sends a txn that has as many operations as the largest write, and that changes nothing.
// A server that refuses it would otherwise do so first when a broker dies, and the broker could not be fenced.
func (s *store) checkBatchSize(ctx context.Context, c *client.Client) error {
	limits := s.settings.Limits
	ops := min(limits.Ops, limits.Bytes/limits.OpBytes)
	if s.settings.Mode == modes.LogMode {
		ops++ // One op moves the tail.
	}
	marker := s.layout.marker()
	_, err := c.RetryTxn(ctx, &pb.TxnRequest{
		Compare: []*pb.Compare{marker.IsAbsent()},
		Success: slices.Repeat([]*pb.RequestOp{marker.Get()}, ops),
	})
	if errors.Is(err, rpctypes.ErrTooManyOps) {
		return fmt.Errorf("etcd refuses a txn of %d operations; lower etcd.%s, or raise the servers' --max-txn-ops",
			ops, modes.BatchSizeKey)
	}
	return err
}

func (s *store) Read(ctx context.Context, into backend.State) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	marker, err := s.readMarker(ctx, c)
	if err != nil || marker == nil {
		return err
	}
	return modes.Read(ctx, data{client: c, layout: s.layout}, s.settings, into)
}

func (s *store) Erase(ctx context.Context) error {
	if s.local != nil {
		return nil
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()

	marker, err := s.readMarker(ctx, c)
	if err != nil || marker == nil {
		return err
	}
	request := &pb.TxnRequest{Compare: []*pb.Compare{s.layout.marker().Holds(marker)}}
	for _, keys := range s.layout.owned() {
		request.Success = append(request.Success, keys.Delete())
	}
	_, err = c.RetryTxn(ctx, request)
	return err
}

func (s *store) Processes() ([]backend.Process, error) {
	if s.local == nil {
		return nil, nil
	}
	return s.local.Processes()
}

func (s *store) Leader(ctx context.Context) (int, error) {
	if s.local == nil || len(s.config.Members) == 0 {
		return 0, errors.ErrUnsupported
	}
	return client.AwaitLeader(ctx, s.servers, s.config.Dial)
}

// CheckLoss implements [backend.LossChecker].
func (s *store) CheckLoss(emptied []string) error {
	if s.local == nil {
		return nil
	}
	return s.local.CheckLoss(emptied)
}

// MajorityLeader implements [backend.MajorityReader].
func (s *store) MajorityLeader(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return client.MajorityLeader(client.Statuses(ctx, s.servers, s.config.Dial))
}

// Explain implements [backend.Explainer].
func (s *store) Explain(member int, output string) error {
	if s.local == nil {
		return nil
	}
	return s.local.Explain(member, output)
}
