package own

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// describe resolves a config into a new cluster, whose nodes it lists, or it or a topology implies.
func describe(given *config.Config, topo *topology.Topology) *spec.Cluster {
	d := given.Describe(given.Chosen())
	brokers := given.Generated()
	if topo != nil {
		brokers, d.Local.Keys = topo.Brokers, len(topo.Topics)+topo.Partitions()
	}
	if len(d.Nodes) == 0 {
		d.Nodes = Nodes(brokers, given.Quorum, given.Combined)
	}
	if d.Local.Network = given.Networks()[0]; d.Local.Network.Emulated() {
		d.Nodes = spread(d.Nodes)
	}
	for _, t := range d.Topics {
		d.Local.Keys += 1 + t.Partitions
	}
	return d
}

// design gives a new cluster its id and its addresses. On loopback it writes nothing.
func (c *Cluster) design(d *spec.Cluster) error {
	if d.Dir = string(c.Dir); d.ID == "" {
		d.ID = metadata.NewTopicID().String()
	}
	if err := sizeStore(d); err != nil {
		return err
	}
	c.marker = datadir.Marker{Backend: d.Target.Driver.Describe().Name, ClusterID: d.ID}
	if c.Network = d.Local.Network; c.Network.Emulated() { // whose files must not pass for a stranger's
		if err := c.marker.Write(d.Dir); err != nil {
			return err
		}
	}
	if d.Local.Secured() {
		d.TLS = spec.RunTLS(c.Dir)
	}
	if err := c.assignPorts(d); err != nil {
		return err
	}
	c.use(d)
	return nil
}

// sizeStore gives a store that kctl has to run its members, as yet without ports.
func sizeStore(d *spec.Cluster) error {
	store, err := d.Store()
	about := d.Target.Driver.Describe()
	if err == nil && d.Local.Network.Emulated() {
		err = checkEmulable(d, store)
	} else if err == nil && len(d.Local.Hosts) > 0 {
		err = checkSpreadable(d, store)
	}
	if err != nil || about.PortsPerMember == 0 || about.Embedded || store.Report().External {
		return err
	}
	for range d.IDs(spec.RoleController) {
		d.Local.StorePorts = append(d.Local.StorePorts, make([]int, about.PortsPerMember))
	}
	return nil
}

// checkEmulable refuses a cluster that cannot have a host for each process.
func checkEmulable(d *spec.Cluster, store backend.Store) error {
	why := whyNotApart(d, store, "its hosts cannot reach a store of your own")
	if len(d.Nodes)+len(d.IDs(spec.RoleController)) > emulated.MaxHosts {
		why = fmt.Sprintf("it would have more than %d hosts; use fewer brokers, or in a bench fewer --broker-processes", emulated.MaxHosts)
	}
	if why == "" {
		return nil
	}
	return &config.Error{Problem: fmt.Sprintf("%s cannot run on an emulated network: %s", d.Backend, why)}
}

// whyNotApart says what keeps a store's members from having hosts of their own, emulated or real, if anything does.
func whyNotApart(d *spec.Cluster, store backend.Store, ifExternal string) string {
	switch about := d.Target.Driver.Describe(); {
	case about.Embedded:
	case store.Report().External:
		return ifExternal
	case about.PortsPerMember == 0:
		return "its processes share one directory, and hosts do not"
	case !about.AnyHost:
		return "its members listen only on loopback; the backend must use StoreMember.Addr, and set Description.AnyHost"
	case d.Local.Secured() && !about.MemberTLS:
		return "its members have no TLS; to let them listen in plain text, add --insecure"
	}
	return ""
}

// checkSame refuses a config that describes another cluster than the one in its directory.
func (c *Cluster) checkSame(given *config.Config, topo *topology.Topology) error {
	refuse := func(key, has string) error {
		return given.Errorf(key, "%s holds a cluster with %s; use another --dir, or delete it with `kctl cluster down --purge`", given.Dir, has)
	}
	wanted := describe(given, topo)
	if key := given.NetworkKey(); key != "" && wanted.Local.Network.Emulated() != c.Network.Emulated() {
		return refuse(key, "the network "+c.Network.String())
	}
	if has := c.Spec.Local; given.IsSet("hosts") && !slices.Equal(wanted.Local.Hosts, has.Hosts) {
		return refuse("hosts", "the hosts "+cmp.Or(strings.Join(has.Hosts, ", "), "of this machine alone"))
	} else if len(has.Hosts) > 0 && (given.TLS != spec.TLS{} || given.IsSet("allow_plaintext") && given.AllowPlaintext != has.Plaintext) {
		return refuse("allow_plaintext", "other settings of TLS")
	}
	if given.IsSet("backend") && wanted.Backend != c.Spec.Backend {
		return refuse("backend", "backend "+c.Spec.Backend)
	}
	if wanted.ID != "" && wanted.ID != c.Spec.ID {
		return refuse("cluster_id", "the id "+c.Spec.ID)
	}
	for _, shape := range []struct {
		role spec.Role
		keys []string
	}{
		{spec.RoleBroker, []string{"nodes", "brokers", "topology"}},
		{spec.RoleController, []string{"nodes", "quorum", "combined"}},
	} {
		if i := slices.IndexFunc(shape.keys, given.IsSet); i >= 0 && !slices.Equal(wanted.IDs(shape.role), c.Spec.IDs(shape.role)) {
			return refuse(shape.keys[i], "the "+string(shape.role)+"s "+strings.Join(c.Names(shape.role), ", "))
		}
	}
	for _, want := range wanted.Nodes {
		have, known := c.Spec.Node(want.ID)
		fixed := func(n spec.Node) []string {
			return []string{n.Rack, n.Listen, n.Advertise, n.PeerListen, n.PeerAdvertise, n.KafkaListen, n.KafkaAdvertise, n.MetricsListen}
		}
		for i, value := range fixed(want) {
			keys := []string{"nodes", "racks_file", "topology", "racks"}
			if key := slices.IndexFunc(keys, given.IsSet); key >= 0 && known && value != "" && value != fixed(have)[i] {
				return refuse(keys[key], fmt.Sprintf("%q, not %q, for node %d", fixed(have)[i], value, want.ID))
			}
		}
	}
	return nil
}

// reuse takes over from a config the settings that data does not depend on, if nothing is running.
func (c *Cluster) reuse(opts Options) error {
	if c.damage != nil {
		return c.damage
	}
	given := opts.Config
	if err := c.checkSame(given, opts.Topology); err != nil {
		return err
	}
	if c.marker.Seeded && (opts.Topology != nil || len(given.Topics) > 0) {
		opts.Warn("the cluster exists and keeps its topics; those that are given are not created again")
	}
	tuned, changed := given.Retune(c.Spec)
	if network := given.Networks()[0]; given.NetworkKey() != "" && network != c.Network {
		tuned.Local.Network, changed = network, append(changed, "network")
	}
	if len(c.Stopped()) < len(c.Members) {
		if len(changed) > 0 {
			opts.Warn("the cluster is running, and keeps its " + strings.Join(changed, ", ") + " until it has been down")
		}
		return nil
	}
	bare := *tuned
	bare.Local.StorePorts, bare.Local.Network, bare.Local.Hosts = nil, spec.Network{}, nil
	if sizeStore(&bare) == nil && len(bare.Local.StorePorts) != len(tuned.Local.StorePorts) {
		return given.Errorf(c.about().Name, "%s holds a cluster whose data is in another store; use another --dir", given.Dir)
	}
	c.use(tuned)
	return c.StopNetwork() // it has the old settings, and perhaps faults
}
