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
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// Work is what one commit writes and one load reads.
type Work struct {
	Entries []backend.Entry // for the modes that store keys
	Chunks  [][]byte        // the same, packed, for a log
}

// A Bare is a client with nothing of kctl in it. It keeps its data apart from the cluster's.
type Bare struct {
	Commit func(ctx context.Context) error // stores the work
	Load   func(ctx context.Context) error // reads back what the first Commit stored
	// Locate, in a log, is what any safe load begins with: a fenced write, and a read of the tail behind it.
	Locate func(ctx context.Context) error
}

// Run adds the benchmarks <mode>/<commit|load|load-fenced> for each mode of d, on a quorum of three.
// The bare client must use the server at addr, as kctl does. The driver must be built on package modes.
func Run(b *testing.B, d backend.Driver, bare func(b *testing.B, c *testcluster.Cluster, addr string, work Work) Bare) {
	for _, mode := range d.Describe().Modes {
		records := 20_000
		switch {
		case mode.Pull:
			records = 75_000 // 6 MB
		case mode.Name == modes.Classic:
			records = 2_000
		}
		entries := testcluster.Fill("partition", records, 64)
		batch := testcluster.NewBatch(entries)
		config := testcluster.Config{Mode: mode.Name, Quorum: 3, Keys: records, Direct: true, FailureTimeout: 5 * time.Second}
		if mode.Pull {
			// The bare client takes no snapshots, so they would not be the same bytes.
			config.Options = backend.Options{modes.SnapshotBytesKey: strconv.Itoa(256 << 20)}
		}
		start := func(b *testing.B) (*leader, Bare) {
			c := testcluster.Start(b, d, config)
			kctl := lead(b, c, batch)
			client := bare(b, c, *kctl.first.Load(), Work{Entries: entries, Chunks: batch.Chunks()})
			must(b, errors.Join(kctl.commit(b.Context()), client.Commit(b.Context())))
			return kctl, client
		}
		b.Run(mode.Name+"/commit", func(b *testing.B) {
			kctl, client := start(b)
			Compare(b, kctl.commit, client.Commit)
		})
		b.Run(mode.Name+"/load", func(b *testing.B) {
			kctl, client := start(b)
			Compare(b, kctl.load, client.Load)
		})
		if mode.Pull {
			b.Run(mode.Name+"/load-fenced", func(b *testing.B) {
				kctl, client := start(b)
				Compare(b, kctl.load, func(ctx context.Context) error { return errors.Join(client.Locate(ctx), client.Load(ctx)) })
			})
		}
	}
}

// Compare times two sides in turn, so that a change in the machine's speed or in a JVM's compiled
// code meets both alike. It reports the mean of each, and their ratio.
func Compare(b *testing.B, kctl, bare func(context.Context) error) {
	sides := [...]func(context.Context) error{kctl, bare}
	must(b, errors.Join(kctl(b.Context()), bare(b.Context()))) // or the first side would warm the store for both
	var spent [len(sides)]time.Duration
	for round := 0; b.Loop(); round++ {
		for turn := range sides {
			side, began := (round+turn)%len(sides), time.Now()
			must(b, sides[side](b.Context()))
			spent[side] += time.Since(began)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent[0])/float64(b.N), "kctl-ns/op")
	b.ReportMetric(float64(spent[1])/float64(b.N), "bare-ns/op")
	b.ReportMetric(float64(spent[0])/float64(spent[1]), "kctl/bare")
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
	state sink
	batch *testcluster.Batch
	first atomic.Pointer[string] // the address that it dialled first, which is for its data
}

func lead(b *testing.B, c *testcluster.Cluster, batch *testcluster.Batch) *leader {
	l := &leader{batch: batch, state: sink{snapshot: batch.Chunks()}}
	node, err := c.Store.Open(b.Context(), backend.Node{
		ID: 1, State: &l.state, Dir: b.TempDir(), Log: slog.New(slog.DiscardHandler),
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			l.first.CompareAndSwap(nil, &addr)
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

// load empties the State first. It stays in one term, where no follower can warm it.
func (l *leader) load(ctx context.Context) error {
	l.state.set(backend.Position{}, 0)
	if err := l.term.Load(ctx); err != nil || l.state.bytes > 0 {
		return err
	}
	return errors.New("the load read nothing")
}

// A sink is a State that only counts bytes.
type sink struct {
	snapshot [][]byte

	mu    sync.Mutex
	at    backend.Position
	bytes int
}

func (s *sink) set(at backend.Position, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at, s.bytes = at, bytes
}

func (s *sink) Position() backend.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at
}

func (s *sink) Apply(at backend.Position, chunk []byte) error {
	s.set(at, len(chunk))
	return nil
}

func (s *sink) Snapshot() (backend.Position, [][]byte) { return s.Position(), s.snapshot }

func (s *sink) Restore(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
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

func (s *sink) Rebuild(at backend.Position, entries iter.Seq2[backend.Entry, error]) error {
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
