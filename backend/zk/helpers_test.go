package zk

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
)

// calm is a failure timeout that a busy machine does not reach by accident.
const calm = 10 * time.Second

type dialFunc = func(context.Context, string) (net.Conn, error)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func await(t *testing.T, done <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(testcluster.Timeout):
		t.Fatalf("waited %v for %s", testcluster.Timeout, what)
	}
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %q, want one line with %q", err, text)
	}
}

func configure(t *testing.T, c backend.Config) *store {
	t.Helper()
	s, err := Driver().Configure(c)
	must(t, err)
	return s.(*store)
}

// visitor is a client that is no node, for looking at znodes and changing them by hand.
func visitor(t *testing.T, e ensemble) source {
	c := newClient(e, host.Dial, slog.New(slog.DiscardHandler))
	t.Cleanup(c.close)
	return &c.bulk
}

func get(t *testing.T, from source, path string, q query) znode {
	t.Helper()
	n, err := read(testcluster.Context(t), from, path, q)
	must(t, err)
	return n
}

// role is empty for a server that is not serving.
func role(t *testing.T, addr string) string {
	c := newClient(ensemble{servers: []string{addr}}, host.Dial, slog.New(slog.DiscardHandler))
	defer c.close()
	return c.ask(testcluster.Context(t), addr).field("Mode")
}

func newNode(t *testing.T, id int32, state backend.State) backend.Node {
	return backend.Node{ID: id, State: state, Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler), Dial: host.Dial}
}

func openNode(t *testing.T, s backend.Store, n backend.Node) *coordinator {
	t.Helper()
	c, err := s.Open(testcluster.Context(t), n)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c.(*coordinator)
}

// open opens a controller whose connections the test chooses.
func open(t *testing.T, s backend.Store, id int32, dial dialFunc) (*coordinator, *testcluster.State) {
	t.Helper()
	state := testcluster.NewState()
	n := newNode(t, id, state)
	n.Dial = dial
	return openNode(t, s, n), state
}

func wantUnusable(t *testing.T, err error, text string) {
	t.Helper()
	if wantText(t, err, text); !errors.Is(err, backend.ErrUnusable) {
		t.Fatalf("%q would be retried", err)
	}
}

func lead(t *testing.T, c backend.Coordinator) backend.Term {
	t.Helper()
	term, err := c.Campaign(testcluster.Context(t))
	must(t, err)
	must(t, term.Load(testcluster.Context(t)))
	return term
}

func commit(t *testing.T, term backend.Term, entries ...backend.Entry) {
	t.Helper()
	_, err := term.Commit(testcluster.Context(t), testcluster.NewBatch(entries))
	must(t, err)
}

func stored(t *testing.T, s backend.Store) testcluster.Data {
	t.Helper()
	state := testcluster.NewState()
	must(t, s.Read(testcluster.Context(t), state))
	return state.Data()
}

func spawn(t *testing.T, spec host.Spec) host.Process {
	t.Helper()
	group := new(host.Loopback)
	spec.Log = cmp.Or(spec.Log, filepath.Join(t.TempDir(), "log"))
	t.Cleanup(func() {
		must(t, group.Close())
		if log, _ := os.ReadFile(spec.Log); t.Failed() {
			t.Logf("the end of a child's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	p, err := group.Start(spec)
	must(t, err)
	return p
}

// startServer starts a ZooKeeper with the test's own configuration, as a user would.
func startServer(t *testing.T, config string, flags ...string) host.Process {
	t.Helper()
	zookeeper, err := jvm.ZooKeeper().Find("")
	must(t, err)
	java, err := jvm.Java()
	must(t, err)
	file := filepath.Join(t.TempDir(), "zoo.cfg")
	must(t, os.WriteFile(file, []byte(config+"\nadmin.enableServer=false\n"), 0o600))
	return spawn(t, host.Spec{Path: java, Args: append(flags, "-Xmx256m", "-cp", zookeeper.Classpath, mainClass, file)})
}

func freePort(t *testing.T) int {
	t.Helper()
	var pool host.Loopback
	t.Cleanup(func() { _ = pool.Close() })
	taken, err := pool.Ports(1)
	must(t, err)
	return taken[0]
}

// A replyLoser, once armed, lets the next multi land and then drops the connection with its reply.
type replyLoser struct{ armed atomic.Bool }

func (l *replyLoser) dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := host.Dial(ctx, addr)
	return &losingConn{Conn: conn, loser: l}, err
}

type losingConn struct {
	net.Conn
	loser  *replyLoser
	doomed atomic.Bool
}

func (c *losingConn) Write(p []byte) (int, error) {
	const opMulti = 14
	if len(p) >= 12 && binary.BigEndian.Uint32(p[8:]) == opMulti && c.loser.armed.CompareAndSwap(true, false) {
		c.doomed.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *losingConn) Read(p []byte) (int, error) {
	const pingReplyBytes = 20
	n, err := c.Conn.Read(p)
	if n > pingReplyBytes && c.doomed.Load() {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}
