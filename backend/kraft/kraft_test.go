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

// often makes a standby that falls behind need a snapshot, in several pieces.
func often() backend.Options {
	return backend.Options{"snapshot_bytes": "1048576", optFetchBytes: "300000"}
}

func TestConformance(t *testing.T) { backendtest.Run(t, Driver(), backendtest.WithOptions(often())) }

func TestLostData(t *testing.T) { losstest.Run(t, Driver()) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// founded returns a cluster whose voters all hold some data.
func founded(tb testing.TB, cfg testcluster.Config) (*testcluster.Cluster, testcluster.Leader, testcluster.Data) {
	cfg.FailureTimeout = 4 * time.Second
	c, want := testcluster.Start(tb, Driver(), cfg), testcluster.Data{}
	testcluster.Open(tb, c.Controllers...)
	l := testcluster.Elect(tb, c.Controllers...)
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

func awaitData(tb testing.TB, want testcluster.Data, nodes ...*testcluster.Node) {
	tb.Helper()
	for _, n := range nodes {
		testcluster.Eventually(tb, func() error { return n.State.Data().Diff(want) })
	}
}

func TestOnlyAPeerWithACertificateIsAnswered(t *testing.T) {
	before, secure := goleak.IgnoreCurrent(), testcert.New(t).Config(t)
	t.Cleanup(func() { testcluster.Eventually(t, func() error { return goleak.Find(before) }) })
	c, _, _ := founded(t, testcluster.Config{TLS: secure})
	for name, config := range map[string]*tls.Config{
		"ours": secure.Clone(), "plain TCP": nil, "no certificate": {RootCAs: secure.RootCAs},
		"another CA": {RootCAs: secure.RootCAs, Certificates: testcert.New(t).Config(t).Certificates},
	} {
		socket, err := net.Dial("tcp", c.Config.Controllers[0].Listen)
		must(t, err)
		if config != nil {
			config.ServerName = "127.0.0.1"
			socket = tls.Client(socket, config)
		}
		_, err = wire.Greet(testcluster.Context(t), socket)
		_ = socket.Close()
		if (err == nil) != (name == "ours") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEmptiedVoterIsRefilledAndADamagedOneIsRefused(t *testing.T) {
	c, l, want := founded(t, testcluster.Config{Options: often()})
	for range 8 {
		commit(t, l, want, testcluster.Fill("bulk", 4, 100<<10))
	}
	n := c.Controllers[l.Node.ID%3]
	testcluster.Close(t, n)
	must(t, os.RemoveAll(n.Dir))
	testcluster.Open(t, n)
	awaitData(t, want, n)
	testcluster.Close(t, n)

	snapshots, _ := filepath.Glob(filepath.Join(n.Dir, "kraft", logDir, "*.checkpoint"))
	for _, path := range append(snapshots[:1], filepath.Join(n.Dir, "kraft", historyFile)) {
		data, err := os.ReadFile(path)
		must(t, errors.Join(err, os.WriteFile(path, data[:len(data)-1], 0o600)))
		if err := n.OpenOn(t.Context(), c.Store); !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
		must(t, os.WriteFile(path, data, 0o600))
	}
	testcluster.Open(t, n)
	awaitData(t, want, n)
}

// observe starts observers, and returns a function that waits until each has had so many more bytes.
func observe(tb testing.TB, c *testcluster.Cluster, count int) (await func(bytes int64)) {
	voters := map[int32]string{}
	for _, p := range c.Config.Controllers {
		voters[p.ID] = p.Listen
	}
	quorum := wire.NewQuorum(voters, time.Minute)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	tb.Cleanup(func() { cancel(); running.Wait() })
	var got []*wait.Value[int64]
	for id := range int32(count) {
		had, client := new(wait.Value[int64]), quorum.Client()
		got = append(got, had)
		running.Go(func() {
			defer client.Close()
			for o, sum := wire.NewObserver(client, 100+id), int64(0); ; had.Set(sum) {
				u, err := o.Next(ctx)
				sum += u.Bytes()
				if err != nil {
					return
				}
			}
		})
	}
	before := make([]int64, count)
	return func(bytes int64) {
		ctx := testcluster.Context(tb)
		for i, had := range got {
			var err error
			before[i], err = had.Await(ctx, func(sum int64) bool { return sum >= before[i]+bytes })
			must(tb, err)
		}
	}
}

func TestObserversFollowThroughASnapshotAndAFailover(t *testing.T) {
	c, l, want := founded(t, testcluster.Config{Options: often()})
	for range 8 {
		commit(t, l, want, testcluster.Fill("bulk", 4, 100<<10))
	}
	await := observe(t, c, 3)
	await(400 << 10)
	must(t, l.Resign(testcluster.Context(t)))
	commit(t, testcluster.Elect(t, c.Controllers[l.Node.ID%3]), want, testcluster.Fill("more", 40, 100<<10))
	await(100 << 10)
}

// BenchmarkObservers times a commit of 1 KiB until every observer, each on a connection of its own, has it.
func BenchmarkObservers(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			c, l, want := founded(b, testcluster.Config{Direct: true})
			await := observe(b, c, count)
			await(1)
			for b.Loop() {
				commit(b, l, want, testcluster.Fill("key", 1, 1<<10))
				await(1 << 10)
			}
		})
	}
}
