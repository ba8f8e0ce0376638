package bench

import (
	"github.com/kctl/kctl/internal/cluster"
	"github.com/kctl/kctl/internal/config"
	"github.com/kctl/kctl/internal/proc"
)

type role int

const (
	controllers role = iota
	brokers
	storeMembers
	roles
)

// A meter remembers each role's highest peak of memory, since a process takes its own to the grave.
type meter struct{ peaks [roles]int64 }

// A reading is the CPU time that each process had used, by role.
type reading [roles]proc.CPUTimes

func (m *meter) sample(c *cluster.Cluster) (r reading) {
	for role, names := range [roles][]string{
		controllers:  cluster.Names(c.Nodes(config.RoleController)),
		brokers:      cluster.Names(c.Nodes(config.RoleBroker)),
		storeMembers: c.StoreMembers(),
	} {
		r[role] = proc.CPUTimes{}
		for _, p := range c.Processes(names) {
			usage := p.Usage()
			r[role][p], m.peaks[role] = usage.CPU, max(m.peaks[role], usage.PeakRSS)
		}
	}
	return r
}

// charge counts the processes that are still running at the second reading.
func (m *meter) charge(to *Resources, before, after reading) {
	for role, usage := range [roles]*RoleUsage{controllers: &to.Controller, brokers: &to.Broker, storeMembers: &to.Store} {
		usage.PeakRSSBytes, usage.CPUMS = m.peaks[role], milliseconds(after[role].Since(before[role]))
	}
}
