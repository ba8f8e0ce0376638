package own

// This file turns a config into the description of a new cluster: its nodes, its store and their addresses.

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// describe resolves a user's config into a new cluster, which has no addresses yet. The topology may be nil.
func describe(given *config.Config, topo *topology.Topology) *spec.Cluster {
	described := given.Describe(given.Chosen())
	described.Local.Network = given.Networks()[0]

	brokers := given.Generated()
	if topo != nil {
		brokers = topo.Brokers
		described.Local.Keys = len(topo.Topics) + topo.Partitions()
	}
	for _, t := range described.Topics {
		described.Local.Keys += 1 + t.Partitions
	}

	if len(described.Nodes) == 0 {
		described.Nodes = Nodes(brokers, quorumOf(given))
	}
	if harness.ChooseHosting(given).About().Zoned {
		described.Nodes = dealOverZones(described.Nodes)
	}
	return described
}

// layOutStore refuses a store that cannot run on a provider's hosts. If kctl has to run the store, it gives the
// store its members, as yet without ports.
func layOutStore(described *spec.Cluster, provider hosting.Provider) error {
	store, err := described.Store()
	if err != nil {
		return err
	}
	if err := provider.CheckCluster(described, store); err != nil {
		return usageError(fmt.Errorf("%s cannot run %s: %w", described.Backend, provider.About().Where, err))
	}
	portsEach := described.Target.Driver.Describe().PortsPerMember
	for range localMembers(described, store) {
		described.Local.StorePorts = append(described.Local.StorePorts, make([]int, portsEach))
	}
	return nil
}

// checkRoom refuses a list of the user's machines that is too short for a cluster.
func checkRoom(given *config.Config, described *spec.Cluster) error {
	if err := given.CheckRoom(spec.RoleController, len(described.IDs(spec.RoleController))); err != nil {
		return err
	}
	if err := given.CheckRoom(spec.RoleStore, len(described.Local.StorePorts)); err != nil {
		return err
	}
	return given.CheckRoom(spec.RoleBroker, len(described.IDs(spec.RoleBroker)))
}

// identify gives a new cluster its directory and its id. It writes nothing.
func (c *Cluster) identify(described *spec.Cluster) {
	described.Dir = string(c.Dir)
	if described.ID == "" {
		described.ID = metadata.NewTopicID().String()
	}
	c.marker = datadir.Marker{Backend: described.Target.Driver.Describe().Name, ClusterID: described.ID}
}

// assignAddresses places each process on a host, gives it its addresses, and then uses the description.
func (c *Cluster) assignAddresses(described *spec.Cluster) error {
	if described.Local.Secured() {
		described.TLS = spec.RunTLS(c.Dir)
	}
	described.Nodes = slices.Clone(described.Nodes)
	for i := range described.Nodes {
		if err := c.assignNodeAddresses(&described.Nodes[i], described.Local); err != nil {
			return err
		}
	}
	if err := c.assignStorePorts(described); err != nil {
		return err
	}
	c.use(described)
	return nil
}

// assignNodeAddresses fills in each address that a node needs, and that the user has not given.
func (c *Cluster) assignNodeAddresses(n *spec.Node, local spec.Local) error {
	needed := []*string{&n.Listen, &n.MetricsListen}
	if n.Has(spec.RoleController) {
		needed = append(needed, &n.PeerListen)
	}
	if n.Has(spec.RoleBroker) {
		needed = append(needed, &n.KafkaListen)
	}
	missing := slices.DeleteFunc(needed, func(field *string) bool { return *field != "" })

	member := harness.Member{Name: harness.Name(n.ID), Roles: n.Roles, Zone: n.Rack}
	addrs, err := c.Addrs(member, len(missing))
	if err != nil {
		return err
	}
	for i, field := range missing {
		*field = addrs[i]
		// These two ports have no TLS, so in a secured cluster they must not be open to other machines.
		lacksTLS := field == &n.MetricsListen || field == &n.KafkaListen
		if lacksTLS && local.Secured() {
			port := netip.MustParseAddrPort(addrs[i]).Port()
			*field = host.Addr(c.Host, int(port))
		}
	}
	return nil
}

func (c *Cluster) assignStorePorts(described *spec.Cluster) error {
	local := &described.Local
	for index := range local.StorePorts {
		on, err := c.Place(harness.Member{
			Name:  datadir.StoreName(index),
			Roles: []spec.Role{spec.RoleStore},
			Zone:  c.storeZone(described, index),
		})
		if err != nil {
			return err
		}
		ports, err := on.Ports(len(local.StorePorts[index]))
		if err != nil {
			return err
		}
		local.StorePorts[index] = ports
		if c.aboutHosts().Separate {
			local.StoreHosts = append(local.StoreHosts, on.Addr())
		}
	}
	return nil
}

// storeZone puts each member of a local store into the zone of one controller, where kctl deals out zones.
func (c *Cluster) storeZone(described *spec.Cluster, index int) string {
	controllers := described.IDs(spec.RoleController)
	if !c.aboutHosts().Zoned || index >= len(controllers) {
		return ""
	}
	controller, _ := described.Node(controllers[index])
	return controller.Rack
}
