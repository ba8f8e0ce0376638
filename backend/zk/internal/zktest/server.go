package zktest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
)

// Spawn starts a process that ends with the test. If the test fails, it shows the end of the process's log.
func Spawn(t *testing.T, spec host.Spec) host.Process {
	t.Helper()
	if spec.Log == "" {
		spec.Log = filepath.Join(t.TempDir(), "log")
	}
	group := new(host.Loopback)
	t.Cleanup(func() {
		must(t, group.Close())
		if t.Failed() {
			log, _ := os.ReadFile(spec.Log)
			t.Logf("the end of a child's log:\n%s", log[max(0, len(log)-3000):])
		}
	})

	p, err := group.Start(spec)
	must(t, err)
	return p
}

// StartServer starts a ZooKeeper with the test's own zoo.cfg, as a user would. It does not wait for the server.
func StartServer(t *testing.T, config string, jvmFlags ...string) host.Process {
	t.Helper()
	const mainClass = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
	zookeeper, err := jvm.ZooKeeper().Find("")
	must(t, err)
	java, err := jvm.Java()
	must(t, err)
	file := filepath.Join(t.TempDir(), "zoo.cfg")
	must(t, os.WriteFile(file, []byte(config+"\nadmin.enableServer=false\n"), 0o600))

	args := slices.Concat(jvmFlags, []string{"-Xmx256m", "-cp", zookeeper.Classpath, mainClass, file})
	return Spawn(t, host.Spec{Path: java, Args: args})
}

// StartStandalone starts a lone server on loopback, with more lines in its zoo.cfg. It does not wait for the server.
func StartStandalone(t *testing.T, config string) (addr string) {
	t.Helper()
	port := FreePort(t)
	StartServer(t, fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\n%s", t.TempDir(), port, config))
	return testcluster.Addr(port)
}

// FreePort reserves a port until the test ends.
func FreePort(t *testing.T) int {
	t.Helper()
	var pool host.Loopback
	t.Cleanup(func() { _ = pool.Close() })
	ports, err := pool.Ports(1)
	must(t, err)
	return ports[0]
}

// Mute returns the address of a socket that takes connections and never answers.
func Mute(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l.Addr().String()
}

// A Refuser refuses a number of connections, and passes the rest on.
type Refuser struct {
	Next func(ctx context.Context, addr string) (net.Conn, error)
	Left atomic.Int32 // how many are still to be refused
}

// Dial is a node's or a client's way to connect.
func (r *Refuser) Dial(ctx context.Context, addr string) (net.Conn, error) {
	left := r.Left.Add(-1)
	if left >= 0 {
		return nil, errors.New("refused")
	}
	return r.Next(ctx, addr)
}
