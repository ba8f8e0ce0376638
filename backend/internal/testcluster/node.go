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
	spec := backend.Node{ID: n.ID, Addr: n.Addr, Dir: n.Dir, Log: slog.New(slog.NewTextHandler(log, nil)), Dial: n.dial}
	if n.controller {
		n.State = NewState()
		spec.State = n.State
	}
	opened, err := store.Open(ctx, spec)
	if err != nil {
		return errors.Join(fmt.Errorf("open node %d: %w", n.ID, err), log.Close())
	}
	n.Coordinator, n.log = opened, log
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
	closing := map[*Node]chan error{}
	for _, n := range nodes {
		if open, log := n.Coordinator, n.log; open != nil {
			done := make(chan error, 1)
			n.Coordinator, closing[n] = nil, done
			go func() { done <- errors.Join(open.Close(), log.Close()) }()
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

// A Leader is a node and its term.
type Leader struct {
	backend.Term
	Node *Node
}

// Elect has the nodes campaign until one has won and loaded its State. The others then stop campaigning.
func Elect(tb testing.TB, nodes ...*Node) Leader {
	tb.Helper()
	ctx := Context(tb)
	for {
		l, err := campaign(ctx, nodes)
		if err != nil {
			tb.Fatalf("elect a controller: %v", err)
		}
		if err = l.Load(ctx); err == nil {
			return l
		}
		if errors.Is(err, backend.ErrUnusable) || ctx.Err() != nil {
			tb.Fatalf("node %d cannot load in epoch %d: %v", l.Node.ID, l.Epoch(), err)
		}
		// A term may end at any time, and a real node would campaign again too.
		tb.Logf("node %d lost epoch %d while loading: %v", l.Node.ID, l.Epoch(), errors.Join(err, l.Resign(ctx)))
	}
}

// campaign returns the latest term that was won, and resigns any other.
func campaign(ctx context.Context, nodes []*Node) (Leader, error) {
	race, finish := context.WithCancel(ctx)
	defer finish()
	terms, errs := make([]backend.Term, len(nodes)), make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, n := range nodes {
		wg.Go(func() {
			// A real node retries every error but ErrUnusable.
			for {
				terms[i], errs[i] = n.Campaign(race)
				if errs[i] == nil || errors.Is(errs[i], backend.ErrUnusable) {
					finish()
				}
				select {
				case <-race.Done():
					return
				case <-time.After(50 * time.Millisecond):
				}
			}
		})
	}
	wg.Wait()
	var latest Leader
	for i, term := range terms {
		if errs[i] != nil {
			continue
		}
		l := Leader{term, nodes[i]}
		if latest.Term == nil || l.Epoch() > latest.Epoch() {
			l, latest = latest, l
		}
		if l.Term != nil {
			_ = l.Resign(ctx) // it is over already
		}
	}
	if latest.Term == nil {
		return Leader{}, errors.Join(errs...)
	}
	return latest, nil
}

// ObserveToTheEnd returns the error with which a node stops seeing controllers.
func ObserveToTheEnd(ctx context.Context, c backend.Coordinator) error {
	for _, err := range c.Observe(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}
