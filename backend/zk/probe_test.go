package zk

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

func external(t *testing.T, connect string) *store {
	return configure(t, backend.Config{ClusterID: "mine", FailureTimeout: calm, Options: backend.Options{connectKey: connect}})
}

// awaitProbed waits for a server that is starting, and for which Probe has too little patience.
func awaitProbed(t *testing.T, s *store) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		err := s.Probe(t.Context())
		if err == nil && s.Report().Settings["version"] == "" {
			return errors.New("the server has not told its version")
		}
		return err
	})
}

// awaitDiagnosis waits, since a server that is starting or starved is rightly said not to answer.
func awaitDiagnosis(t *testing.T, s *store, want string) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		return s.visit(func(c *client) error {
			if _, diagnosis := c.diagnose(t.Context()); !strings.Contains(diagnosis.Error(), want) {
				return diagnosis
			}
			return nil
		})
	})
}

func TestEnsembleThatIsDownIsNamedServerByServer(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	lonely, config := freePort(t), "initLimit=5\nsyncLimit=2\ntickTime=2000\nclientPortAddress=127.0.0.1\n"
	for id := range 3 {
		config += fmt.Sprintf("server.%d=%s:%d\n", id+1, testcluster.Addr(freePort(t)), freePort(t))
	}
	dir := t.TempDir()
	must(t, ensureFile(dir+"/myid", "1"))
	startServer(t, fmt.Sprintf("%sclientPort=%d\ndataDir=%s", config, lonely, dir))
	awaitDiagnosis(t, external(t, testcluster.Addr(lonely)), testcluster.Addr(lonely)+": runs but has no quorum")
	awaitDiagnosis(t, external(t, web.Listener.Addr().String()), "does not answer as ZooKeeper does")

	dead := testcluster.Addr(freePort(t))
	err = external(t, dead+","+mute.Addr().String()).Ready(testcluster.Context(t))
	wantText(t, err, "waited 7s")
	wantText(t, err, dead+": connect: connection refused")
	wantText(t, err, mute.Addr().String()+": does not answer")
}

func TestConnectionLimitIsNamed(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	port := freePort(t)
	startServer(t, fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\nmaxClientCnxns=2", t.TempDir(), port))
	s, ctx := external(t, testcluster.Addr(port)), testcluster.Context(t)
	awaitProbed(t, s)
	controller, _ := open(t, s, 1, host.Dial)
	openNode(t, s, newNode(t, 2, nil))

	refusals := make(chan error)
	for _, call := range []func() error{
		func() error { return s.Ready(ctx) },
		func() error { _, err := s.Open(ctx, newNode(t, 3, nil)); return err },
		func() error { _, err := controller.Join(ctx, backend.Member{ID: 1}); return err },
		func() error { _, err := controller.Campaign(ctx); return err },
	} {
		go func() { refusals <- call() }()
	}
	for _, err := range []error{<-refusals, <-refusals, <-refusals, <-refusals} {
		wantText(t, err, "maxClientCnxns (60 by default), raise that")
		if ctx.Err() != nil || errors.Is(err, backend.ErrUnusable) {
			t.Errorf("%q came only with the deadline, or would stop a running node", err)
		}
	}
}
