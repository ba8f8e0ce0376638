// Package remote runs a cluster's processes on the user's own machines, through the user's own ssh.
//
// Each host runs one agent, a copy of this binary. The agent speaks over the standard streams of the ssh session,
// and cleans up when they close.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/kctl/kctl/internal/spec"
)

// maxPendingLogins spares a jump host. By default sshd starts to drop connections when 10 have not logged in yet.
const maxPendingLogins = 8

// A Group is the sessions with all the hosts.
type Group struct {
	Settings spec.Hosts
	Machines []*Machine
	keys     Keys

	mu          sync.Mutex
	firstOffset Offset // of the first host from this machine; zero until SyncClocks
}

// Connect logs in everywhere. It returns the group even if some hosts are out of reach: see Err.
func Connect(ctx context.Context, settings spec.Hosts) *Group {
	g := &Group{Settings: settings}
	for _, h := range settings.List {
		g.Machines = append(g.Machines, &Machine{Host: h})
	}

	pendingLogins := semaphore.NewWeighted(maxPendingLogins)
	executables := &executableCache{byPath: map[string]executable{}}
	_ = g.each(func(_ int, m *Machine) error {
		if err := m.connect(ctx, settings.SSHConfig, pendingLogins, executables); err != nil {
			m.close()
			m.failure = fmt.Errorf("host %s: %w", m.Address, cmp.Or(context.Cause(ctx), err))
		}
		return nil
	})

	keys, err := newKeys(g.certifiedIPs())
	if err != nil {
		g.Machines[0].failure = err // The group has no error of its own, and Err reports every machine's.
	}
	g.keys = keys
	return g
}

// certifiedIPs returns the addresses that the group's certificate is for. They include 127.0.0.1,
// since a host's connection to its own address may come from there.
func (g *Group) certifiedIPs() []net.IP {
	ips := []net.IP{net.IPv4(127, 0, 0, 1)}
	for _, m := range g.Machines {
		if m.failure == nil {
			ips = append(ips, m.IP.AsSlice())
		}
	}
	return ips
}

// Reach is Connect for a run that needs every host, and their clocks. Without hosts it returns nil.
func Reach(ctx context.Context, settings spec.Hosts) (*Group, error) {
	if len(settings.List) == 0 {
		return nil, nil
	}
	g := Connect(ctx, settings)
	if err := g.Err(); err != nil {
		g.Close()
		return nil, err
	}
	if _, err := g.SyncClocks(ctx); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Err says why some hosts are out of reach. It may be called on a nil group.
func (g *Group) Err() error {
	if g == nil {
		return nil
	}
	var errs []error
	for _, m := range g.Machines {
		errs = append(errs, m.Err())
	}
	return errors.Join(errs...)
}

// Close ends the sessions. It may be called on a nil group.
func (g *Group) Close() {
	if g == nil {
		return
	}
	_ = g.each(func(_ int, m *Machine) error {
		m.close()
		return nil
	})
}

// each runs a function for all the machines at once.
func (g *Group) each(do func(index int, m *Machine) error) error {
	errs := make([]error, len(g.Machines))
	var wg sync.WaitGroup
	for i, m := range g.Machines {
		wg.Go(func() { errs[i] = do(i, m) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// With returns the hosts that take a role.
func (g *Group) With(role spec.Role) []*Machine {
	var machines []*Machine
	for _, m := range g.Machines {
		if m.Takes(role) {
			machines = append(machines, m)
		}
	}
	return machines
}
