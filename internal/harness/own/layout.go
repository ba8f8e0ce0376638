package own

// This file decides which processes a cluster has. Its functions are pure.

import (
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// A Quorum says which controllers a cluster has.
type Quorum struct {
	Size int
	// Combined makes the first brokers the controllers, as far as there are enough.
	Combined bool
}

func quorumOf(given *config.Config) Quorum {
	return Quorum{Size: given.Quorum, Combined: given.Combined}
}

// Nodes returns a node for each broker, followed by the controllers that are not brokers.
func Nodes(brokers []topology.Broker, quorum Quorum) []spec.Node {
	var nodes []spec.Node
	controllers := 0
	for _, b := range brokers {
		n := spec.Node{ID: b.ID, Rack: b.Rack, Roles: []spec.Role{spec.RoleBroker}}
		if quorum.Combined && controllers < quorum.Size {
			n.Roles = append(n.Roles, spec.RoleController)
			controllers++
		}
		nodes = append(nodes, n)
	}

	for _, id := range harness.ControllerIDs(brokers, quorum.Size-controllers) {
		nodes = append(nodes, spec.Node{ID: id, Roles: []spec.Role{spec.RoleController}})
	}
	return nodes
}

// Pack makes the brokers share at most so many processes, of which the broker alone has one to itself.
// If there is a process for each rack, only brokers of the same rack share one.
func Pack(nodes []spec.Node, processes int, alone int32) []spec.Node {
	mayShare := func(n spec.Node) bool { return n.ID != alone && !n.Has(spec.RoleController) }
	p := packer{
		spare:        max(processes-1, 1),
		racksWithout: map[string]bool{},
		sharedByRack: map[string][]int{},
		guestsByRack: map[string]int{},
	}
	for _, n := range nodes {
		if mayShare(n) {
			p.racksWithout[n.Rack] = true
		}
	}

	for _, n := range nodes {
		switch {
		case !mayShare(n):
			p.packed = append(p.packed, n)
		case p.hasProcessFor(n.Rack):
			p.addProcess(n)
		default:
			p.addGuest(n)
		}
	}
	return p.packed
}

// A packer is the state of Pack.
type packer struct {
	packed []spec.Node
	// spare counts the shared processes that are still to be given out.
	spare int
	// racksWithout has the racks that have no process yet.
	racksWithout map[string]bool
	// shared and sharedByRack have the processes that take guests, as indexes into packed.
	shared       []int
	sharedByRack map[string][]int
	guestsByRack map[string]int
}

// hasProcessFor keeps one process back for each rack that has none yet.
func (p *packer) hasProcessFor(rack string) bool {
	if p.racksWithout[rack] {
		return p.spare > 0
	}
	return p.spare > len(p.racksWithout)
}

func (p *packer) addProcess(n spec.Node) {
	index := len(p.packed)
	p.packed = append(p.packed, n)
	p.shared = append(p.shared, index)
	p.sharedByRack[n.Rack] = append(p.sharedByRack[n.Rack], index)
	p.spare--
	delete(p.racksWithout, n.Rack)
}

// addGuest deals a rack's brokers in turn over its processes, or over all if the rack has none.
func (p *packer) addGuest(n spec.Node) {
	candidates := p.sharedByRack[n.Rack]
	if len(candidates) == 0 {
		candidates = p.shared
	}
	turn := p.guestsByRack[n.Rack] % len(candidates)
	p.guestsByRack[n.Rack]++

	process := &p.packed[candidates[turn]]
	process.Guests = append(process.Guests, spec.Guest{ID: n.ID, Rack: n.Rack})
}

// dealOverZones gives a zone to each node that has no rack. The brokers take the zones in turn,
// and so do the controllers, apart from them.
func dealOverZones(nodes []spec.Node) []spec.Node {
	var racks []topology.Broker
	for _, n := range nodes {
		racks = append(racks, topology.Broker{Rack: n.Rack})
	}
	zones := topology.Zones(racks)

	nodes = slices.Clone(nodes)
	dealt := map[spec.Role]int{}
	for i, n := range nodes {
		if n.Rack != "" {
			continue
		}
		role := spec.RoleController
		if n.Has(spec.RoleBroker) {
			role = spec.RoleBroker
		}
		nodes[i].Rack = zones[dealt[role]%len(zones)]
		dealt[role]++
	}
	return nodes
}

// localMembers returns how many members of a store kctl has to run: one for each controller, or none.
func localMembers(described *spec.Cluster, store backend.Store) int {
	about := described.Target.Driver.Describe()
	if about.Embedded || about.PortsPerMember == 0 || store.Report().External {
		return 0
	}
	return len(described.IDs(spec.RoleController))
}
