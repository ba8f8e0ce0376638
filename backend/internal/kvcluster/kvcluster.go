// Package kvcluster starts a store of package kv, for tests that speak to the store itself.
package kvcluster

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/kv"
	"github.com/kctl/kctl/internal/host"
)

// A Cluster is a running store with a place that is ready.
type Cluster struct {
	*testcluster.Cluster
	Spec kv.Spec
	// Target reaches the place without a proxy.
	Target kv.Target
}

// Start starts a store, which is stopped when the test ends.
func Start(tb testing.TB, spec kv.Spec, config testcluster.Config) *Cluster {
	tb.Helper()
	var seen atomic.Pointer[kv.Target]
	observed := spec
	observed.Connect = func(ctx context.Context, t kv.Target) (kv.Conn, error) {
		seen.Store(&t)
		return spec.Connect(ctx, t)
	}
	c := &Cluster{Cluster: testcluster.Start(tb, kv.Driver(observed), config), Spec: spec}
	c.Target = *seen.Load()
	c.Target.Dial = host.Dial
	if c.Members() > 0 {
		if _, err := c.Store.Leader(testcluster.Context(tb)); err != nil {
			tb.Fatalf("wait for the store's members: %v", err)
		}
	}
	// The store is ready once one server takes a write, but tests use them all. Another may still lack its link to
	// the leader, as a NATS server does until it has settled which of two routes to keep.
	for turn := range c.Members() {
		testcluster.Eventually(tb, func() error { return c.tryWrite(testcluster.Context(tb), turn) })
	}
	return c
}

// tryWrite deletes a key that does not exist.
func (c *Cluster) tryWrite(ctx context.Context, turn int) error {
	conn, err := c.Spec.Connect(ctx, c.TargetAt(turn))
	if err != nil {
		return err
	}
	_, err = conn.Apply(ctx, nil, []backend.Entry{testcluster.Delete("never-there")})
	return errors.Join(err, conn.Close())
}

// TargetAt returns the Target with the address of one turn.
func (c *Cluster) TargetAt(turn int) kv.Target {
	t := c.Target
	if len(t.Addrs) > 0 {
		t.Addr = t.Addrs[turn%len(t.Addrs)]
	}
	return t
}

// Connect opens a connection that lasts until the test ends. Each turn goes to the next server.
func (c *Cluster) Connect(tb testing.TB, turn int) kv.Conn {
	tb.Helper()
	conn, err := c.Spec.Connect(testcluster.Context(tb), c.TargetAt(turn))
	if err != nil {
		tb.Fatalf("Connect: %v", err)
	}
	tb.Cleanup(func() { _ = conn.Close() })
	return conn
}
