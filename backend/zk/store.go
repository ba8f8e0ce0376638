package zk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/local"
)

var errNoServers = errors.New("there is no ZooKeeper to connect to; " +
	"set zk." + client.ConnectKey + ", or start a local cluster")

// A store is one cluster's place in a ZooKeeper ensemble. It is a [backend.Store].
type store struct {
	config   backend.Config
	settings modes.Settings
	servers  client.Config
	layout   layout
	local    *local.Ensemble                 // nil for the user's own ensemble
	findings atomic.Pointer[client.Findings] // of the last probe of the user's ensemble
}

// Check finds Java and ZooKeeper, if kctl is to run them.
func (s *store) Check() error {
	if s.local == nil {
		return nil
	}
	return s.local.Check()
}

// connect returns a client that belongs to no node, and that must be closed.
func (s *store) connect() (*client.Client, error) {
	if len(s.servers.Addrs) == 0 {
		return nil, errNoServers
	}
	return client.New(s.servers, s.config.Dial, slog.New(slog.DiscardHandler)), nil
}

// Probe implements [backend.Prober].
func (s *store) Probe(ctx context.Context) error {
	if s.local != nil {
		return nil
	}
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.Close()

	findings, err := c.Probe(ctx)
	if err != nil {
		return err
	}
	s.findings.Store(&findings)
	return nil
}

func (s *store) Ready(ctx context.Context) error {
	if err := s.Probe(ctx); err != nil {
		return err
	}
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return s.ensureMarker(ctx, c.Data)
}

func (s *store) Read(ctx context.Context, into backend.State) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.Close()

	marked, err := s.hasMarker(ctx, c.Data)
	if err != nil {
		return err
	}
	if !marked {
		return client.Missing(s.layout.root)
	}

	// This read is a check and is not measured, so classic mode's limit need not slow it.
	fast := s.settings
	fast.Limits.Reads = s.layout.limits().Reads
	return modes.Read(ctx, newData(s.layout, c.Data, fast), fast, into)
}

func (s *store) Erase(ctx context.Context) error {
	if s.local != nil {
		return nil
	}
	c, err := s.connect()
	if err != nil {
		return err
	}
	defer c.Close()

	if err := s.erase(ctx, c.Data); err != nil {
		return fmt.Errorf("erasing %s: %w", s.layout.root, err)
	}
	return nil
}

func (s *store) Processes() ([]backend.Process, error) {
	if s.local == nil || len(s.config.Members) == 0 {
		return nil, nil
	}
	return s.local.Processes()
}

func (s *store) Leader(ctx context.Context) (int, error) {
	if s.local == nil || len(s.config.Members) == 0 {
		return 0, errors.ErrUnsupported
	}
	c, err := s.connect()
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return s.local.AwaitLeader(ctx, c)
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
	c, err := s.connect()
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return client.MajorityLeader(c.Statuses(ctx))
}

// Explain implements [backend.Explainer].
func (s *store) Explain(member int, output string) error {
	if s.local == nil {
		return nil
	}
	return s.local.Explain(member, output)
}
