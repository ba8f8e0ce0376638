// Package baseline times a backend's Commit and Load beside a bare client that moves the same bytes.
package baseline

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/snapshots"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// Work is what one commit writes and one load reads.
type Work struct {
	Entries []backend.Entry // for the modes that store keys
	Chunks  [][]byte        // the same, packed, for a log
}

// A Bare is a client with nothing of kctl in it. It keeps its data apart from the cluster's.
type Bare struct {
	// Commit stores the work.
	Commit func(ctx context.Context) error
	// Read reads back what the first Commit stored.
	Read func(ctx context.Context) error
	// Fence makes a fenced write, with which any safe load begins.
	Fence func(ctx context.Context) error
	// Confirm proves that the term lasts, with which a safe load of keys ends.
	Confirm func(ctx context.Context) error
	// Get reads one small key, such as a log's tail.
	Get func(ctx context.Context) error
}

// NewBare returns a bare client that uses the server at addr, which is the one that kctl uses.
type NewBare func(b *testing.B, c *testcluster.Cluster, addr string, work Work) Bare

// Run adds the benchmarks <mode>/<commit|load> for each mode of d, on a quorum of three.
// The driver must be built on package modes.
func Run(b *testing.B, d backend.Driver, newBare NewBare) {
	for _, mode := range d.Describe().Modes {
		runMode(b, d, mode, newBare)
	}
}

func runMode(b *testing.B, d backend.Driver, mode backend.Mode, newBare NewBare) {
	config := clusterConfig(mode)
	entries := testcluster.Fill("partition", config.Keys, 64)
	batch := testcluster.NewBatch(entries)
	start := func(b *testing.B) (*leader, Bare) {
		c := testcluster.Start(b, d, config)
		kctl := startLeader(b, c, batch)
		bare := newBare(b, c, *kctl.serverAddr.Load(), Work{Entries: entries, Chunks: batch.Chunks()})
		must(b, kctl.commit(b.Context()))
		must(b, bare.Commit(b.Context()))
		return kctl, bare
	}

	b.Run(mode.Name+"/commit", func(b *testing.B) {
		kctl, bare := start(b)
		Compare(b, kctl.commit, bare.Commit)
	})
	b.Run(mode.Name+"/load", func(b *testing.B) {
		kctl, bare := start(b)
		Compare(b, kctl.load, func(ctx context.Context) error { return bare.load(ctx, mode) })
	})
}

func clusterConfig(mode backend.Mode) testcluster.Config {
	config := testcluster.Config{Mode: mode.Name, Quorum: 3, Direct: true, FailureTimeout: 5 * time.Second}
	switch {
	case mode.Pull:
		config.Keys = 75_000 // 6 MB
		// The bare client takes no snapshots, so kctl must take none either.
		config.Options = backend.Options{snapshots.Key: strconv.Itoa(256 << 20)}
	case mode.Name == modes.Classic:
		config.Keys = 2_000
	default:
		config.Keys = 20_000
	}
	return config
}

// load makes the same requests as kctl's load. That of a log reads the tail, and looks for a snapshot.
func (bare Bare) load(ctx context.Context, mode backend.Mode) error {
	steps := []func(context.Context) error{bare.Fence, bare.Read, bare.Confirm}
	if mode.Pull {
		steps = []func(context.Context) error{bare.Fence, bare.Get, bare.Get, bare.Read}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Compare times two sides in turn, so that a change in the machine's speed or in a JVM's compiled
// code affects both alike. It reports the mean of each, and their ratio.
func Compare(b *testing.B, kctl, bare func(context.Context) error) {
	timed := func(side func(context.Context) error) time.Duration {
		began := time.Now()
		must(b, side(b.Context()))
		return time.Since(began)
	}
	// Without an untimed round, the first side would pay for warming the store for both.
	must(b, kctl(b.Context()))
	must(b, bare(b.Context()))

	var kctlTime, bareTime time.Duration
	for round := 0; b.Loop(); round++ {
		if round%2 == 0 {
			kctlTime += timed(kctl)
			bareTime += timed(bare)
		} else {
			bareTime += timed(bare)
			kctlTime += timed(kctl)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(kctlTime)/float64(b.N), "kctl-ns/op")
	b.ReportMetric(float64(bareTime)/float64(b.N), "bare-ns/op")
	b.ReportMetric(float64(kctlTime)/float64(bareTime), "kctl/bare")
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// A leader is kctl's side: one node in its first term.
type leader struct {
	term  backend.Term
	state countingState
	batch *testcluster.Batch
	// serverAddr is the first address that the node dialled, which is the server that it sends its data to.
	serverAddr atomic.Pointer[string]
}

func startLeader(b *testing.B, c *testcluster.Cluster, batch *testcluster.Batch) *leader {
	l := &leader{batch: batch, state: countingState{snapshot: batch.Chunks()}}
	node, err := c.Store.Open(b.Context(), backend.Node{
		ID:    1,
		State: &l.state,
		Dir:   b.TempDir(),
		Log:   slog.New(slog.DiscardHandler),
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			l.serverAddr.CompareAndSwap(nil, &addr)
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		},
	})
	must(b, err)
	b.Cleanup(func() { _ = node.Close() })

	l.term, err = node.Campaign(b.Context())
	must(b, err)
	must(b, l.term.Load(b.Context()))
	return l
}

func (l *leader) commit(ctx context.Context) error {
	_, err := l.term.Commit(ctx, l.batch)
	return err
}

// load empties the State first. The node stays in one term, so it never follows the log as a standby,
// which would fill the State in advance.
func (l *leader) load(ctx context.Context) error {
	l.state.set(backend.Position{}, 0)
	if err := l.term.Load(ctx); err != nil {
		return err
	}
	if l.state.bytes == 0 {
		return errors.New("the load read nothing")
	}
	return nil
}

// A countingState is a State that only counts bytes.
type countingState struct {
	snapshot [][]byte

	mu    sync.Mutex
	at    backend.Position
	bytes int
}

func (s *countingState) set(at backend.Position, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at = at
	s.bytes = bytes
}

func (s *countingState) Position() backend.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at
}

func (s *countingState) Apply(at backend.Position, chunk []byte) error {
	s.set(at, len(chunk))
	return nil
}

func (s *countingState) Snapshot() (backend.Position, [][]byte) { return s.Position(), s.snapshot }

func (s *countingState) Restore(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
	bytes := 0
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		bytes += len(chunk)
	}
	s.set(at, bytes)
	return nil
}

func (s *countingState) Rebuild(at backend.Position, entries iter.Seq2[backend.Entry, error]) error {
	bytes := 0
	for entry, err := range entries {
		if err != nil {
			return err
		}
		bytes += len(entry.Value)
	}
	s.set(at, bytes)
	return nil
}
