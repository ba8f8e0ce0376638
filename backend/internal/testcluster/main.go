// Package testcluster runs a driver's store and nodes for real, for tests and benchmarks of backends.
//
// Store members are child processes. Nodes are Coordinators in the test's own process, each behind
// a proxy that can isolate it. A method that takes a [testing.TB] fails that test, and must be
// called from its goroutine.
package testcluster

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
)

// Timeout bounds every wait. The limit is there to end a hang, and says nothing about speed.
const Timeout = time.Minute

// serveFlag makes the test binary a store member. A binary that does not call Main refuses it as
// an unknown flag, where it would otherwise run its tests again.
const serveFlag = "-kctl.serve"

// Main is the body of TestMain. It runs the tests, or a store member if a test cluster has started
// this process as one, and exits.
func Main(m *testing.M, d backend.Driver) {
	if len(os.Args) < 2 || os.Args[1] != serveFlag {
		os.Exit(m.Run())
	}
	if err := serve(d, os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(d backend.Driver, args []string) error {
	server, ok := d.(backend.Server)
	if !ok {
		return fmt.Errorf("%s returned a Process with no Path, so it must implement backend.Server", d.Describe().Name)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return server.Serve(ctx, args, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}

// Context returns a context that ends with the test, or after [Timeout].
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), Timeout)
	tb.Cleanup(cancel)
	return ctx
}

// Eventually polls until check returns nil, and fails with its last error after [Timeout].
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	ctx := Context(tb)
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-ctx.Done():
			tb.Fatalf("after %v: %v", Timeout, err)
		case <-tick.C:
		}
	}
}
