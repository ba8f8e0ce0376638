package bench

import (
	"context"
	"strings"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/host/remote"
)

// reachHosts first has each target refuse what it can without a login.
func (p *plan) reachHosts(ctx context.Context, opts Options) (err error) {
	if len(p.cfg.Hosts) == 0 {
		return nil
	}
	room := p.machine
	p.machine = machine.Info{}
	err = p.chooseCells()
	if p.machine = room; err != nil {
		return err
	}
	opts.Progress(Progress{Doing: "logging in to " + strings.Join(p.cfg.Remote().Addresses(), ", ") + ", and copying kctl to those that lack it"})
	if p.hosts, err = remote.Reach(ctx, p.cfg.Remote()); err != nil {
		return err
	}
	for _, s := range p.sizes {
		s.Hosts = p.hosts
	}
	return nil
}

// room adds up what the machines have to spare.
func (p *plan) room() (sum machine.Info) {
	if p.hosts == nil {
		return p.machine
	}
	for _, m := range p.hosts.Machines {
		sum.Cores, sum.AvailableBytes, sum.DiskFreeBytes = sum.Cores+m.About.Cores, sum.AvailableBytes+m.About.AvailableBytes, sum.DiskFreeBytes+m.About.DiskFreeBytes
	}
	return sum
}

func describeMachine(m machine.Info) Machine {
	return Machine{
		OS: m.OS, Arch: m.Arch, Kernel: m.Kernel, CPU: m.CPU, Cores: m.Cores, MemoryBytes: m.MemoryBytes,
		FileSystem: m.FileSystem, FsyncMS: clock.Milliseconds(m.Fsync), Load: m.Load,
	}
}

func (p *plan) describeHosts() (all []Host) {
	for i := 0; p.hosts != nil && i < len(p.hosts.Machines); i++ {
		m := p.hosts.Machines[i]
		h := Host{
			Address: m.Address, Zone: m.Zone, Machine: describeMachine(m.About.Info), Java: m.About.JavaVersion.Full, TLS: !p.cfg.AllowPlaintext,
			RTTMS: clock.Milliseconds(m.FromFirst.RTT), ClockOffsetMS: clock.Milliseconds(m.Offset().Monotonic), Copied: m.Copies.Load() > 0,
		}
		if i == 0 {
			h.RTTMS = clock.Milliseconds(m.Offset().RTT)
		}
		for _, role := range m.Roles {
			h.Roles = append(h.Roles, string(role))
		}
		all = append(all, h)
	}
	return all
}
