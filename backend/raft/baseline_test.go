package raft

import (
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/baseline"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// BenchmarkBaseline times Commit and Load beside bare hashicorp/raft, with the same store, settings and
// bytes. Load is a barrier on both sides, since a hot standby has nothing to read.
func BenchmarkBaseline(b *testing.B) {
	batch := testcluster.NewBatch(testcluster.Fill("partition", 75_000, 64)) // 6 MB
	start := func(b *testing.B) (kctl, bare floorClient) {
		config := testcluster.Config{Direct: true, FailureTimeout: 2 * time.Second}
		kctl, bare = kctlClient(b, testcluster.Start(b, Driver(), config), batch), bareClient(b, testcluster.Start(b, Driver(), config), batch)
		for _, side := range []floorClient{kctl, bare} {
			must(b, side.load(b.Context()))
			must(b, side.commit(b.Context()))
		}
		return kctl, bare
	}
	b.Run(seat.Mode+"/commit", func(b *testing.B) {
		kctl, bare := start(b)
		baseline.Compare(b, kctl.commit, bare.commit)
	})
	b.Run(seat.Mode+"/load", func(b *testing.B) {
		kctl, bare := start(b)
		baseline.Compare(b, kctl.load, bare.load)
	})
}

type floorClient struct{ commit, load func(context.Context) error }

func kctlClient(b *testing.B, c *testcluster.Cluster, batch *testcluster.Batch) floorClient {
	var node backend.Coordinator
	for _, p := range c.Config.Controllers {
		opened, err := c.Store.Open(b.Context(), backend.Node{ID: p.ID, Dir: b.TempDir(), State: &idleState{}})
		must(b, err)
		b.Cleanup(func() { must(b, opened.Close()) })
		node = opened
	}
	term, err := node.Campaign(testcluster.Context(b))
	must(b, err)
	return floorClient{
		commit: func(ctx context.Context) error {
			_, err := term.Commit(ctx, batch)
			return err
		},
		load: term.Load,
	}
}

func bareClient(b *testing.B, c *testcluster.Cluster, batch *testcluster.Batch) floorClient {
	var quorum hraft.Configuration
	for _, p := range c.Config.Controllers {
		quorum.Servers = append(quorum.Servers, hraft.Server{ID: serverID(p.ID), Address: hraft.ServerAddress(p.Addr)})
	}
	var nodes []*hraft.Raft
	for _, p := range c.Config.Controllers {
		nodes = append(nodes, bareVoter(b, settingsOf(b, c.Config), p, quorum))
	}
	var leader *hraft.Raft
	testcluster.Eventually(b, func() error {
		for _, leader = range nodes {
			if leader.State() == hraft.Leader {
				return nil
			}
		}
		return errors.New("there is no leader")
	})
	return floorClient{
		commit: func(context.Context) (err error) {
			var futures []hraft.ApplyFuture
			for _, chunk := range batch.Chunks() {
				futures = append(futures, leader.Apply(chunk, 0))
			}
			for _, f := range futures {
				err = errors.Join(err, f.Error())
			}
			return err
		},
		load: func(context.Context) error { return leader.Barrier(0).Error() },
	}
}

func bareVoter(b *testing.B, s *settings, p backend.Peer, quorum hraft.Configuration) *hraft.Raft {
	dir, log := b.TempDir(), hclog.NewNullLogger()
	config := s.raftConfig(p.ID, log)
	// As often as kctl takes them, for chunks that are full.
	config.SnapshotThreshold, config.SnapshotInterval = uint64(s.SnapshotBytes/backend.MaxChunkBytes), commitTimeout
	db, err := openBolt(filepath.Join(dir, "log.db"), false)
	must(b, err)
	cache, err := hraft.NewLogCache(recentEntries, db)
	must(b, err)
	snapshots, err := hraft.NewFileSnapshotStoreWithLogger(dir, 1, log)
	must(b, err)
	addr, err := net.ResolveTCPAddr("tcp", p.Addr)
	must(b, err)
	tcp, err := hraft.NewTCPTransportWithConfig(p.Listen, addr, transportConfig(nil, log))
	must(b, err)
	must(b, hraft.BootstrapCluster(config, db, db, snapshots, tcp, quorum))
	r, err := hraft.NewRaft(config, idleFSM{}, cache, db, snapshots, tcp)
	must(b, err)
	b.Cleanup(func() { must(b, errors.Join(r.Shutdown().Error(), db.Close())) })
	return r
}

type idleFSM struct{}

func (idleFSM) Apply(*hraft.Log) any                 { return nil }
func (idleFSM) Snapshot() (hraft.FSMSnapshot, error) { return &snapshot{}, nil }
func (idleFSM) Restore(io.ReadCloser) error          { return nil }

// An idleState keeps only its position.
type idleState struct {
	backend.State // a log never rebuilds
	at            atomic.Value
}

func (s *idleState) Position() backend.Position {
	at, _ := s.at.Load().(backend.Position)
	return at
}

func (s *idleState) Apply(at backend.Position, _ []byte) error {
	s.at.Store(at)
	return nil
}

func (s *idleState) Snapshot() (backend.Position, [][]byte) { return s.Position(), nil }

func (s *idleState) Restore(at backend.Position, _ iter.Seq2[[]byte, error]) error {
	return s.Apply(at, nil)
}
