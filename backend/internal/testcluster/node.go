package testcluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/testing/proxy"
)

// A Node is a controller or a broker. It keeps its directory and addresses when it is closed and
// opened again.
type Node struct {
	ID   int32
	Addr string
	Dir  string
	// Link carries all the node's connections, in and out: cut it to isolate the node.
	Link *proxy.Proxy

	// Coordinator is nil while the node is closed. Close it with [Close].
	backend.Coordinator
	// State is empty at each opening, as in a new process. A broker has none.
	State *State

	cluster    *Cluster
	controller bool
	log        *os.File
}

func (c *Cluster) newNode(role string, id int32) *Node {
	n := &Node{ID: id, Dir: filepath.Join(c.dir, fmt.Sprint(role, "-", id)), cluster: c}
	if !c.direct {
		n.Link = proxy.New()
	}
	c.nodes = append(c.nodes, n)
	return n
}

// Broker opens a new node that has no State.
func (c *Cluster) Broker(tb testing.TB, id int32) *Node {
	tb.Helper()
	n := c.newNode("broker", id)
	Open(tb, n)
	return n
}

// Open opens those of the nodes that are closed. It opens them together, since one may wait for its peers.
func Open(tb testing.TB, nodes ...*Node) {
	tb.Helper()
	// As in a real node, the context ends while the Coordinator lives on.
	ctx, cancel := context.WithCancel(Context(tb))
	defer cancel()
	errs := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, n := range nodes {
		if n.Coordinator == nil {
			wg.Go(func() { errs[i] = n.OpenOn(ctx, n.cluster.Store) })
		}
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

// AwaitVoting waits until none of the nodes abstains from elections.
func AwaitVoting(tb testing.TB, nodes ...*Node) {
	tb.Helper()
	for _, n := range nodes {
		Eventually(tb, func() error {
			if voter, ok := n.Coordinator.(backend.Abstainer); ok && voter.Abstains() != "" {
				return fmt.Errorf("node %d abstains: %s", n.ID, voter.Abstains())
			}
			return nil
		})
	}
}

// Empty closes the nodes, and takes their directories away.
func Empty(tb testing.TB, nodes ...*Node) {
	tb.Helper()
	Close(tb, nodes...)
	for _, n := range nodes {
		if err := os.RemoveAll(n.Dir); err != nil {
			tb.Fatal(err)
		}
	}
}

// OpenOn opens a closed node on a store that need not be its cluster's, and returns the error.
func (n *Node) OpenOn(ctx context.Context, store backend.Store) error {
	if err := os.MkdirAll(n.Dir, 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(n.Dir+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}

	logger := slog.New(slog.NewTextHandler(log, nil))
	spec := backend.Node{ID: n.ID, Addr: n.Addr, Dir: n.Dir, Log: logger, Dial: n.dial}
	if n.controller {
		n.State = NewState()
		spec.State = n.State
	}
	opened, err := store.Open(ctx, spec)
	if err != nil {
		return errors.Join(fmt.Errorf("open node %d: %w", n.ID, err), log.Close())
	}
	n.Coordinator = opened
	n.log = log
	return nil
}

func (n *Node) dial(ctx context.Context, addr string) (net.Conn, error) {
	if n.Link != nil {
		return n.Link.Dial(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// Close closes those of the nodes that are open, together. An error from a Coordinator is only
// logged, since its store may be out of reach.
func Close(tb testing.TB, nodes ...*Node) {
	tb.Helper()
	closing := map[*Node]<-chan error{}
	for _, n := range nodes {
		if n.Coordinator != nil {
			closing[n] = n.startClosing()
		}
	}
	for n, done := range closing {
		select {
		case err := <-done:
			if err != nil {
				tb.Logf("close node %d: %v", n.ID, err)
			}
		case <-time.After(Timeout):
			tb.Errorf("node %d has not closed after %v", n.ID, Timeout)
		}
	}
}

// startClosing closes the node in the background, so that a Close that hangs does not hang the test.
func (n *Node) startClosing() <-chan error {
	coordinator := n.Coordinator
	log := n.log
	n.Coordinator = nil
	done := make(chan error, 1)
	go func() {
		err := coordinator.Close()
		done <- errors.Join(err, log.Close())
	}()
	return done
}
