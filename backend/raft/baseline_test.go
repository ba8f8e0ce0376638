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
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// BenchmarkBaseline times Commit and Load beside bare hashicorp/raft, with the same store, settings and
// bytes. Load is a barrier on both sides, since a hot standby has nothing to read.
func BenchmarkBaseline(b *testing.B) {
	batch := testcluster.NewBatch(testcluster.Fill("partition", 75_000, 64)) // 6 MB
	b.Run(quorum.Mode+"/commit", func(b *testing.B) {
		kctl, bare := startClients(b, batch)
		baseline.Compare(b, kctl.commit, bare.commit)
	})
	b.Run(quorum.Mode+"/load", func(b *testing.B) {
		kctl, bare := startClients(b, batch)
		baseline.Compare(b, kctl.load, bare.load)
	})
}

// startClients gives each side a quorum of its own, and warms it up.
func startClients(b *testing.B, batch *testcluster.Batch) (kctl, bare client) {
	config := testcluster.Config{Direct: true, FailureTimeout: 2 * time.Second}
	kctl = kctlClient(b, testcluster.Start(b, Driver(), config), batch)
	bare = bareClient(b, testcluster.Start(b, Driver(), config), batch)
	for _, side := range []client{kctl, bare} {
		must(b, side.load(b.Context()))
		must(b, side.commit(b.Context()))
	}
	return kctl, bare
}

// A client is one side of the comparison.
type client struct{ commit, load func(context.Context) error }

func kctlClient(b *testing.B, c *testcluster.Cluster, batch *testcluster.Batch) client {
	var node backend.Coordinator
	for _, p := range c.Config.Controllers {
		opened, err := c.Store.Open(b.Context(), backend.Node{ID: p.ID, Dir: b.TempDir(), State: &idleState{}})
		must(b, err)
		b.Cleanup(func() { must(b, opened.Close()) })
		node = opened
	}
	term, err := node.Campaign(testcluster.Context(b))
	must(b, err)
	return client{
		commit: func(ctx context.Context) error {
			_, err := term.Commit(ctx, batch)
			return err
		},
		load: term.Load,
	}
}

func bareClient(b *testing.B, c *testcluster.Cluster, batch *testcluster.Batch) client {
	var voters hraft.Configuration
	for _, p := range c.Config.Controllers {
		server := hraft.Server{ID: serverID(p.ID), Address: hraft.ServerAddress(p.Addr)}
		voters.Servers = append(voters.Servers, server)
	}
	var nodes []*hraft.Raft
	for _, p := range c.Config.Controllers {
		nodes = append(nodes, bareVoter(b, protocolOf(b, c.Config), p, voters))
	}

	var leader *hraft.Raft
	testcluster.Eventually(b, func() error {
		for _, node := range nodes {
			if node.State() == hraft.Leader {
				leader = node
				return nil
			}
		}
		return errors.New("there is no leader")
	})
	return client{
		commit: func(context.Context) error {
			var futures []hraft.ApplyFuture
			for _, chunk := range batch.Chunks() {
				futures = append(futures, leader.Apply(chunk, 0))
			}
			var err error
			for _, f := range futures {
				err = errors.Join(err, f.Error())
			}
			return err
		},
		load: func(context.Context) error { return leader.Barrier(0).Error() },
	}
}

func bareVoter(b *testing.B, proto *protocol, p backend.Peer, voters hraft.Configuration) *hraft.Raft {
	dir := b.TempDir()
	log := hclog.NewNullLogger()
	config := proto.raftConfig(p.ID, log)
	// With chunks that are full, this takes snapshots as often as kctl does.
	config.SnapshotThreshold = uint64(proto.settings.SnapshotBytes / backend.MaxChunkBytes)
	config.SnapshotInterval = commitTimeout

	db, err := openBolt(filepath.Join(dir, "log.db"), readWriteOptions())
	must(b, err)
	cache, err := hraft.NewLogCache(recentEntries, db)
	must(b, err)
	snapshots, err := hraft.NewFileSnapshotStoreWithLogger(dir, 1, log)
	must(b, err)
	addr, err := net.ResolveTCPAddr("tcp", p.Addr)
	must(b, err)
	tcp, err := hraft.NewTCPTransportWithConfig(p.Listen, addr, transportConfig(nil, log))
	must(b, err)

	must(b, hraft.BootstrapCluster(config, db, db, snapshots, tcp, voters))
	r, err := hraft.NewRaft(config, idleFSM{}, cache, db, snapshots, tcp)
	must(b, err)
	b.Cleanup(func() {
		must(b, r.Shutdown().Error())
		must(b, db.Close())
	})
	return r
}

type idleFSM struct{}

func (idleFSM) Apply(*hraft.Log) any                 { return nil }
func (idleFSM) Snapshot() (hraft.FSMSnapshot, error) { return &snapshot{}, nil }
func (idleFSM) Restore(io.ReadCloser) error          { return nil }

// An idleState keeps only its position.
type idleState struct {
	backend.State // This is nil, since a log never calls Rebuild.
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
