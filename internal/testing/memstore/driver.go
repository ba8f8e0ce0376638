package memstore

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kctl/kctl/backend"
)

// trimAt is the length at which the log is trimmed. It is low, so that small tests meet snapshots.
const trimAt = 16

// A Driver is a [backend.Driver] for nodes within one process. Its standbys follow the log, and
// its controllers trim it, by themselves. The zero value is ready.
type Driver struct {
	mu     sync.Mutex
	places map[string]place
}

// A place is where a cluster's data would lie in a real store.
type place struct {
	owner string
	store *Store
}

// Describe implements [backend.Driver].
func (*Driver) Describe() backend.Description {
	return backend.Description{
		Name:  "memory",
		Modes: []backend.Mode{{Name: string(Log), Pull: true}, {Name: string(Keys)}},
	}
}

// Configure implements [backend.Driver].
func (d *Driver) Configure(c backend.Config) (backend.Store, error) {
	if mode := Mode(c.Mode); mode != Log && mode != Keys {
		return nil, fmt.Errorf("the memory backend has no mode %q; use %q or %q", mode, Log, Keys)
	}
	return configured{d, c}, nil
}

// Store returns the store that c describes, so that a test can inject faults into it.
// Its place is named by the config's directory, or else by the cluster's id.
func (d *Driver) Store(c backend.Config) (*Store, error) {
	name := c.ClusterID
	if c.Dir != "" {
		name = c.Dir
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.places == nil {
		d.places = map[string]place{}
	}
	p, ok := d.places[name]
	if !ok {
		p = place{owner: c.ClusterID, store: New(Mode(c.Mode))}
		d.places[name] = p
	}
	if p.owner != c.ClusterID || p.store.mode != Mode(c.Mode) {
		return nil, fmt.Errorf("%w: %s holds cluster %s in mode %s", backend.ErrUnusable, name, p.owner, p.store.mode)
	}
	return p.store, nil
}

// configured is the Driver's [backend.Store].
type configured struct {
	driver *Driver
	config backend.Config
}

func (configured) Check() error                          { return nil }
func (configured) Processes() ([]backend.Process, error) { return nil, nil }
func (configured) Leader(context.Context) (int, error)   { return 0, errors.ErrUnsupported }
func (configured) Erase(context.Context) error           { return nil }

func (c configured) Report() backend.Report {
	return backend.Report{FailureTimeout: c.config.FailureTimeout}
}

func (c configured) Ready(context.Context) error {
	_, err := c.driver.Store(c.config)
	return err
}

func (c configured) Read(_ context.Context, into backend.State) error {
	s, err := c.driver.Store(c.config)
	if err != nil {
		return err
	}
	return s.Read(into)
}

func (c configured) Open(_ context.Context, spec backend.Node) (backend.Coordinator, error) {
	s, err := c.driver.Store(c.config)
	if err != nil {
		return nil, err
	}
	n := s.Open(spec)
	if s.mode == Log && spec.State != nil {
		n.wg.Go(n.follow)
	}
	return n, nil
}

// follow keeps a standby's State up to date, and trims the log while the node is the controller.
// It ends when the node closes or its State refuses a chunk, which the next Load will report.
func (n *Node) follow() {
	s := n.store
	_ = n.await(context.Background(), func() (stop bool) {
		standby := s.term == nil || s.term.node != n
		if standby {
			err := s.load(n.spec.State)
			return err != nil
		}
		if len(s.log) >= trimAt {
			n.trim()
		}
		return false
	})
}
