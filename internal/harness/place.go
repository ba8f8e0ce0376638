package harness

// This file has what a fleet asks of its hosts. It never knows whether they are loopback, emulated or reached by ssh.

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/spec"
)

// TakeHosts moves a new fleet to hosts of a provider. Even after an error, they have to be cleaned up.
func (f *Fleet) TakeHosts(provider hosting.Provider, network spec.Network) error {
	hosts, err := provider.NewHosts(hosting.Options{Dir: f.Dir, Here: f.Host, Network: network})
	f.UseHosts(hosts, network)
	return err
}

// UseHosts moves a new fleet to hosts that are there already, and that emulate the given network.
func (f *Fleet) UseHosts(hosts hosting.Hosts, network spec.Network) {
	f.Hosts = hosts
	f.Host = hosts.Here()
	f.network = network
}

// Attach finds what an earlier command has left running on this machine, so that it can be stopped.
func (f *Fleet) Attach() {
	f.UseHosts(hosting.AttachUndescribed(f.Dir, f.Host), spec.Network{})
}

// process returns what the choice of a member's host depends on.
func (m Member) process() hosting.Process {
	role := spec.RoleBroker
	if m.Has(spec.RoleController) {
		role = spec.RoleController
	} else if m.Has(spec.RoleStore) {
		role = spec.RoleStore
	}
	return hosting.Process{Name: m.Name, Role: role, Zone: m.Zone}
}

// Place returns the host of a member, which need not be among the fleet's Members yet.
func (f *Fleet) Place(m Member) (host.Host, error) {
	return f.Hosts.Place(m.process())
}

// Addrs returns free addresses on the host of a member.
func (f *Fleet) Addrs(m Member, count int) ([]string, error) {
	on, err := f.Place(m)
	if err != nil {
		return nil, err
	}
	ports, err := on.Ports(count)
	if err != nil {
		return nil, err
	}
	var addrs []string
	for _, port := range ports {
		addrs = append(addrs, host.Addr(on, port))
	}
	return addrs, nil
}

// Machine returns the machine of a process that has been placed, or else this one.
func (f *Fleet) Machine(name string) hosting.Machine { return f.Hosts.Machine(name) }

// ZoneOf returns the zone of a process's machine if the user has named one, and otherwise the given zone.
func (f *Fleet) ZoneOf(name, zone string) string {
	return cmp.Or(f.Machine(name).Zone(), zone)
}

// DirOf returns the cluster's directory as a process sees it.
func (f *Fleet) DirOf(name string) datadir.Dir { return f.Machine(name).Dir() }

// Java says how the machine of a process runs a program. Its home on this machine is empty unless the user names one.
func (f *Fleet) Java(ctx context.Context, name string, program jvm.Program, home string) (hosting.JavaCommand, error) {
	install, err := program.Find(home)
	if err != nil {
		return hosting.JavaCommand{}, err
	}
	return f.Machine(name).Java(ctx, program, install)
}

// Dial reaches one of the cluster's addresses.
func (f *Fleet) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if tunnel := f.Hosts.Tunnel(); tunnel != nil {
		return tunnel(ctx, addr)
	}
	return host.Dial(ctx, addr)
}

// Wall puts a time of a node's wall clock on this machine's.
func (f *Fleet) Wall(node int32, theirs time.Time) time.Time {
	return theirs.Add(-f.Machine(Name(node)).WallOffset())
}

// SyncClocks returns the error of the stamps since the last call. One machine has none.
func (f *Fleet) SyncClocks(ctx context.Context) (host.ClockError, error) {
	return f.Hosts.SyncClocks(ctx)
}

// DiskUsage is the size of all the cluster's files.
func (f *Fleet) DiskUsage() int64 { return f.Hosts.DiskUsage() }

// FetchLogs copies the logs from other machines, since a host that is lost later would take its logs with it.
func (f *Fleet) FetchLogs() { f.Hosts.FetchLogs() }

// HostError says why a host is out of reach.
func (f *Fleet) HostError() error { return f.Hosts.Provider().Err() }

// Network returns what the hosts have been asked to emulate.
func (f *Fleet) Network() spec.Network {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.network
}

// Faults returns the faults of links and disks that are in force.
func (f *Fleet) Faults() emulated.Faults { return f.Hosts.Faults() }

// SetLoss has every link lose a share of its packets from now on.
func (f *Fleet) SetLoss(share float64) error {
	f.mu.Lock()
	f.network.Loss = share
	f.mu.Unlock()
	return f.Hosts.SetLoss(share)
}

// LosesPackets says whether the links lose packets all the time.
func (f *Fleet) LosesPackets() bool { return f.Network().Loss > 0 }

// StopNetwork ends the network, with its faults and whatever still runs on it.
func (f *Fleet) StopNetwork() error { return f.ResetNetwork(f.Network()) }

// ResetNetwork is StopNetwork, after which the network starts with other settings.
func (f *Fleet) ResetNetwork(network spec.Network) error {
	f.mu.Lock()
	f.network = network
	f.mu.Unlock()
	return f.Hosts.ResetNetwork(network)
}
