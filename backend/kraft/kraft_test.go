package kraft

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/backend/internal/losstest"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/testing/testcert"
	"github.com/kctl/kctl/internal/wait"
)

func TestMain(m *testing.M) { backendtest.Main(m, Driver()) }

// frequentSnapshots returns options with which a standby that falls behind needs a snapshot, in several pieces.
func frequentSnapshots() backend.Options {
	return backend.Options{"snapshot_bytes": "1048576", optFetchBytes: "300000"}
}

func TestConformance(t *testing.T) {
	backendtest.Run(t, Driver(), backendtest.WithOptions(frequentSnapshots()))
}

func TestLostData(t *testing.T) { losstest.Run(t, Driver()) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// startWithData returns a cluster whose voters all hold some data, its leader, and that data.
func startWithData(tb testing.TB, cfg testcluster.Config) (*testcluster.Cluster, testcluster.Leader, testcluster.Data) {
	cfg.FailureTimeout = 4 * time.Second
	c := testcluster.Start(tb, Driver(), cfg)
	testcluster.Open(tb, c.Controllers...)
	l := testcluster.Elect(tb, c.Controllers...)
	want := testcluster.Data{}
	commit(tb, l, want, testcluster.Fill("key", 3, 10))
	awaitData(tb, want, c.Controllers...)
	return c, l, want
}

func commit(tb testing.TB, l testcluster.Leader, want testcluster.Data, group testcluster.Group) {
	tb.Helper()
	_, err := l.Commit(testcluster.Context(tb), testcluster.NewBatch(group))
	must(tb, err)
	want.Apply(group)
}

func commitPastASnapshot(t *testing.T, l testcluster.Leader, want testcluster.Data) {
	for range 8 {
		commit(t, l, want, testcluster.Fill("bulk", 4, 100<<10))
	}
}

// standby returns the controller that comes after the leader. The ids start at 1.
func standby(c *testcluster.Cluster, l testcluster.Leader) *testcluster.Node {
	return c.Controllers[int(l.Node.ID)%len(c.Controllers)]
}

func awaitData(tb testing.TB, want testcluster.Data, nodes ...*testcluster.Node) {
	tb.Helper()
	for _, n := range nodes {
		testcluster.Eventually(tb, func() error { return n.State.Data().Diff(want) })
	}
}

func TestOnlyAPeerWithACertificateIsAnswered(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { testcluster.Eventually(t, func() error { return goleak.Find(before) }) })
	secure := testcert.New(t).Config(t)
	c, _, _ := startWithData(t, testcluster.Config{TLS: secure})

	if err := askVersions(t, c, secure.Clone()); err != nil {
		t.Errorf("a peer with our certificate got %v", err)
	}
	for name, config := range map[string]*tls.Config{
		"plain TCP":      nil,
		"no certificate": {RootCAs: secure.RootCAs},
		"another CA":     {RootCAs: secure.RootCAs, Certificates: testcert.New(t).Config(t).Certificates},
	} {
		if err := askVersions(t, c, config); err == nil {
			t.Errorf("a peer with %s was answered", name)
		}
	}
}

// askVersions sends ApiVersions to voter 1, over TLS unless config is nil.
func askVersions(t *testing.T, c *testcluster.Cluster, config *tls.Config) error {
	socket, err := net.Dial("tcp", c.Config.Controllers[0].Listen)
	must(t, err)
	if config != nil {
		config.ServerName = "127.0.0.1"
		socket = tls.Client(socket, config)
	}
	defer socket.Close()
	_, err = wire.NewConn(testcluster.Context(t), socket)
	return err
}

func TestEmptiedVoterIsRefilledAndADamagedOneIsRefused(t *testing.T) {
	c, l, want := startWithData(t, testcluster.Config{Options: frequentSnapshots()})
	commitPastASnapshot(t, l, want)
	n := standby(c, l)
	testcluster.Empty(t, n)
	testcluster.Open(t, n)
	awaitData(t, want, n)
	testcluster.Close(t, n)

	snapshots, _ := filepath.Glob(filepath.Join(n.Dir, "kraft", logDir, "*.checkpoint"))
	for _, path := range []string{snapshots[0], filepath.Join(n.Dir, "kraft", logIDFile)} {
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, data[:len(data)-1], 0o600))
		err = n.OpenOn(t.Context(), c.Store)
		if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
		must(t, os.WriteFile(path, data, 0o600))
	}
	testcluster.Open(t, n)
	awaitData(t, want, n)
}

// An observer follows the log over KRaft's protocol, and counts the committed bytes.
type observer struct {
	received wait.Value[int64]
	counted  int64 // what it had received when awaitMore last returned
}

func (o *observer) run(ctx context.Context, client *wire.Client, id int32) {
	defer client.Close()
	log := wire.NewObserver(client, id)
	var total int64
	for {
		update, err := log.Next(ctx)
		if err != nil {
			return
		}
		total += update.Bytes()
		o.received.Set(total)
	}
}

func startObservers(tb testing.TB, c *testcluster.Cluster, count int) []*observer {
	voters := map[int32]string{}
	for _, p := range c.Config.Controllers {
		voters[p.ID] = p.Listen
	}
	quorum := wire.NewQuorum(voters, time.Minute)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	tb.Cleanup(func() {
		cancel()
		running.Wait()
	})

	var observers []*observer
	for i := range int32(count) {
		o := &observer{}
		observers = append(observers, o)
		running.Go(func() { o.run(ctx, quorum.Client(), 100+i) })
	}
	return observers
}

// awaitMore waits until each observer has received so many bytes since the last call.
func awaitMore(tb testing.TB, observers []*observer, bytes int64) {
	ctx := testcluster.Context(tb)
	for _, o := range observers {
		total, err := o.received.Await(ctx, func(total int64) bool { return total >= o.counted+bytes })
		must(tb, err)
		o.counted = total
	}
}

func TestObserversFollowThroughASnapshotAndAFailover(t *testing.T) {
	c, l, want := startWithData(t, testcluster.Config{Options: frequentSnapshots()})
	commitPastASnapshot(t, l, want)
	observers := startObservers(t, c, 3)
	awaitMore(t, observers, 400<<10)

	must(t, l.Resign(testcluster.Context(t)))
	successor := testcluster.Elect(t, standby(c, l))
	commit(t, successor, want, testcluster.Fill("more", 40, 100<<10))
	awaitMore(t, observers, 100<<10)
}

// BenchmarkObservers times a commit of 1 KiB until every observer, each on a connection of its own, has it.
func BenchmarkObservers(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			c, l, want := startWithData(b, testcluster.Config{Direct: true})
			observers := startObservers(b, c, count)
			awaitMore(b, observers, 1)
			for b.Loop() {
				commit(b, l, want, testcluster.Fill("key", 1, 1<<10))
				awaitMore(b, observers, 1<<10)
			}
		})
	}
}
