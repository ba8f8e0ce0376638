// Package record holds what a trial did and saw, and answers questions about it.
//
// The harness writes a [Record] while it plays a scenario, and asks it whether a milestone has been reached.
// The package measure then turns it into figures. Nothing here reads a clock or touches a cluster,
// so a test can write a record by hand.
package record

import (
	"slices"
	"strconv"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/clients"
	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// A Record is one trial.
type Record struct {
	Cluster Cluster
	// Before is who led when the previous record ended.
	Before Leadership

	// Began is when the harness began to settle the cluster.
	Began clock.Stamp
	// Settled is when every broker was in sync, with the preferred leaders.
	Settled clock.Stamp
	// Ended is when the harness stopped watching the recovery. It is 0 until then.
	Ended clock.Stamp
	// Restoring is when the harness began to undo the faults. It is 0 until then.
	Restoring clock.Stamp

	// Steps has the scenario's steps as they were played.
	Steps []Step
	// Injections has all that was done to processes, in order. That includes the restoring of the cluster.
	Injections []Injection
	// Exits has the processes that ended, in order.
	Exits []Exit
	// Events has what the nodes traced since the previous record, in the order in which it was read.
	Events []trace.Event
	// StoreLeaders has the answers to "who leads the store?". A store's own elections leave no events.
	StoreLeaders []Sighting
	// ClockError is zero on one machine.
	ClockError host.ClockError

	// EpochAfter is the controller's epoch in the first audit.
	EpochAfter int64
	// Topics has each topic's partitions as the steps left them.
	// It is nil if the cluster could be audited only after it had been restored.
	Topics map[string][]Partition
	// Clients is nil in a trial without clients.
	Clients *clients.Seen
	// Delivery is nil in a trial without producers.
	Delivery *producers.Delivery

	// Usage and Switch cover the timed steps.
	Usage  map[spec.Role]host.Usage
	Switch emulated.Stats
	// DiskBytes is the size of the cluster's files after the trial.
	DiskBytes int64
}

// A Cluster describes what a trial ran on.
type Cluster struct {
	Processes []Process
	Topology  *topology.Topology
	// Preferred counts the partitions that each broker leads in a settled cluster.
	Preferred map[int32]int
	// Whole says that the brokers are real Kafka's.
	Whole bool
	// FailureTimeout is the one that the cluster really has, which may not be the one asked for.
	FailureTimeout time.Duration
	RTT            time.Duration
	// RecoveryLimit is how long a step gets to reach its milestones, where it may never reach them.
	RecoveryLimit time.Duration
}

// A Process is one of a cluster's processes, through all its restarts.
type Process struct {
	Name  string
	Roles []spec.Role
	Zone  string
	// IDs has the node's own id, and then the ids of the brokers that share its process.
	IDs []int32
	// Primary says that it leads a store which elects no other.
	Primary bool
}

// LostPrimary says whether a step took down the primary of a store that has no election, and not the whole store.
// Any other store would have gone on.
func (r *Record) LostPrimary() bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool { return r.Cluster.LosesPrimary(s.Do, s.Processes) })
}

// LosesPrimary is [Record.LostPrimary] for one action on some processes.
func (c Cluster) LosesPrimary(do scenario.Action, names []string) bool {
	hitsPrimary, sparesStandby := false, false
	for _, p := range c.Processes {
		if slices.Contains(names, p.Name) {
			hitsPrimary = hitsPrimary || p.Primary
		} else if p.Has(spec.RoleStore) {
			sparesStandby = true
		}
	}
	return do.TakesDown() && hitsPrimary && sparesStandby
}

// Has says whether the process has a role.
func (p Process) Has(role spec.Role) bool {
	return slices.Contains(p.Roles, role)
}

// Process returns the process of a name, or the zero one.
func (c Cluster) Process(name string) Process {
	for _, p := range c.Processes {
		if p.Name == name {
			return p
		}
	}
	return Process{}
}

// Names lists the processes that have a role.
func (c Cluster) Names(role spec.Role) []string {
	var names []string
	for _, p := range c.Processes {
		if p.Has(role) {
			names = append(names, p.Name)
		}
	}
	return names
}

// BrokersIn returns the ids of the brokers that some processes hold.
func (c Cluster) BrokersIn(names ...string) []int32 {
	var ids []int32
	for _, name := range names {
		if p := c.Process(name); p.Has(spec.RoleBroker) {
			ids = append(ids, p.IDs...)
		}
	}
	return ids
}

// Partitions counts all partitions.
func (c Cluster) Partitions() int {
	total := 0
	for _, led := range c.Preferred {
		total += led
	}
	return total
}

// An Injection is one action on one process: a fault, or what undoes a fault.
type Injection struct {
	// At is stamped just before the action.
	At      clock.Stamp     `json:"at"`
	Action  scenario.Action `json:"action"`
	Process string          `json:"process"`
	// From has the processes that a cut parts it from.
	From []string `json:"from,omitempty"`
}

// UndoneAt returns when the first of the later injections ended this fault, or 0 if none did.
func (i Injection) UndoneAt(later []Injection) clock.Stamp {
	for _, next := range later {
		if next.undoes(i) {
			return next.At
		}
	}
	return 0
}

func (i Injection) undoes(fault Injection) bool {
	if fault.Action.Emulated() {
		return i.Action == scenario.Heal
	}
	return i.Process == fault.Process && i.Action.Revives()
}

// FirstFault returns when the first fault was injected. Without a fault, it returns when the clock started.
func (r *Record) FirstFault() clock.Stamp {
	for _, injection := range r.Injections {
		if injection.Action.Fault() {
			return injection.At
		}
	}
	if timed := r.Timed(); len(timed) > 0 {
		return timed[0].At
	}
	return 0
}

// Leadership says who leads a cluster.
type Leadership struct {
	// Controller names the process that was elected last. Epoch is 0 before the first election.
	Controller string
	Epoch      int64
	// StoreLeader is empty if kctl runs no store, or does not know who leads it.
	StoreLeader string
}

// Note takes account of an event, if it is the election of a later controller.
func (l *Leadership) Note(e trace.Event) {
	if e.Kind == trace.Elected && e.Epoch > l.Epoch {
		l.Controller = processName(e.Node)
		l.Epoch = e.Epoch
	}
}

// An Exit is the end of a process, as the harness saw it.
type Exit struct {
	At      clock.Stamp
	Process string
}

// A Sighting says that a member was seen to lead the store.
type Sighting struct {
	At     clock.Stamp
	Leader string
}

// A Partition is what the record keeps of one partition's state in the store.
type Partition struct {
	Leader    int32
	Preferred int32
	// Replicas and InSync are the sizes of the two sets.
	Replicas int32
	InSync   int32
}

// processName returns the name of a node's process.
func processName(node int32) string {
	return strconv.Itoa(int(node))
}
