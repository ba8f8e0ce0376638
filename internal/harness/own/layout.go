package own

import (
	"net/netip"
	"slices"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

const firstControllerID = 9001

// Nodes returns a node for each broker, and a quorum of controllers. If combined, the first
// brokers are the controllers, as far as there are enough.
func Nodes(brokers []topology.Broker, quorum int, combined bool) []spec.Node {
	var nodes []spec.Node
	taken := map[int32]bool{}
	for _, b := range brokers {
		n := spec.Node{ID: b.ID, Rack: b.Rack, Roles: []spec.Role{spec.RoleBroker}}
		if combined && quorum > 0 {
			n.Roles, quorum = append(n.Roles, spec.RoleController), quorum-1
		}
		nodes, taken[b.ID] = append(nodes, n), true
	}
	for id := int32(firstControllerID); quorum > 0; id++ {
		if !taken[id] {
			nodes, quorum = append(nodes, spec.Node{ID: id, Roles: []spec.Role{spec.RoleController}}), quorum-1
		}
	}
	return nodes
}

// Pack makes the brokers share at most so many processes, of which one broker has one to itself.
// Given a process for each rack, only brokers of one rack share one.
func Pack(nodes []spec.Node, processes int, alone int32) []spec.Node {
	shares := func(n spec.Node) bool { return n.ID != alone && !n.Has(spec.RoleController) }
	homeless := map[string]bool{} // the racks that have no process yet
	for _, n := range nodes {
		if shares(n) {
			homeless[n.Rack] = true
		}
	}
	var packed []spec.Node
	var all []int // indexes into packed
	byRack, guests := map[string][]int{}, map[string]int{}
	for _, n := range nodes {
		switch room := max(processes-1, 1) - len(all); {
		case !shares(n):
			packed = append(packed, n)
		case room > len(homeless) || room > 0 && homeless[n.Rack]:
			delete(homeless, n.Rack)
			all, byRack[n.Rack], packed = append(all, len(packed)), append(byRack[n.Rack], len(packed)), append(packed, n)
		default:
			hosts := byRack[n.Rack]
			if hosts == nil {
				hosts = all
			}
			host := &packed[hosts[guests[n.Rack]%len(hosts)]]
			host.Guests = append(host.Guests, spec.Guest{ID: n.ID, Rack: n.Rack})
			guests[n.Rack]++
		}
	}
	return packed
}

// spread deals the nodes that have no rack over the zones: the brokers in turn, and the controllers in turn.
func spread(nodes []spec.Node) []spec.Node {
	nodes = slices.Clone(nodes)
	var racked []topology.Broker
	for _, n := range nodes {
		racked = append(racked, topology.Broker{Rack: n.Rack})
	}
	zones, dealt := topology.Zones(racked), map[bool]int{}
	for i, n := range nodes {
		if broker := n.Has(spec.RoleBroker); n.Rack == "" {
			nodes[i].Rack = zones[dealt[broker]%len(zones)]
			dealt[broker]++
		}
	}
	return nodes
}

// storeZone returns the zone of a member of a local store.
func storeZone(d *spec.Cluster, index int) string {
	controllers := d.IDs(spec.RoleController)
	if !d.Local.Network.Emulated() || index >= len(controllers) {
		return ""
	}
	n, _ := d.Node(controllers[index])
	return n.Rack
}

// assignPorts fills in every address that is not given, and those of a local store.
func (c *Cluster) assignPorts(d *spec.Cluster) error {
	d.Nodes = slices.Clone(d.Nodes)
	for i := range d.Nodes {
		n := &d.Nodes[i]
		wanted := []*string{&n.Listen, &n.MetricsListen}
		if n.Has(spec.RoleController) {
			wanted = append(wanted, &n.PeerListen)
		}
		if n.Has(spec.RoleBroker) {
			wanted = append(wanted, &n.KafkaListen)
		}
		wanted = slices.DeleteFunc(wanted, func(addr *string) bool { return *addr != "" })
		addrs, err := c.Addrs(harness.Member{Name: harness.Name(n.ID), Roles: n.Roles, Zone: n.Rack}, len(wanted))
		if err != nil {
			return err
		}
		for i, addr := range addrs {
			// These two have no TLS, and so stay within their host.
			if *wanted[i] = addr; d.Local.Secured() && (wanted[i] == &n.MetricsListen || wanted[i] == &n.KafkaListen) {
				*wanted[i] = host.Addr(c.Host, int(netip.MustParseAddrPort(addr).Port()))
			}
		}
	}
	for i, own := range d.Local.StorePorts {
		on, err := c.Place(harness.Member{Name: datadir.StoreName(i), Roles: []spec.Role{spec.RoleStore}, Zone: storeZone(d, i)})
		if err != nil {
			return err
		}
		if d.Local.StorePorts[i], err = on.Ports(len(own)); err != nil {
			return err
		}
		if d.Local.Network.Emulated() || c.Remote != nil {
			d.Local.StoreHosts = append(d.Local.StoreHosts, on.Addr())
		}
	}
	return nil
}
