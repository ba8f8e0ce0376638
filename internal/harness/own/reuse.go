package own

// This file reconciles a config with the cluster that its directory already holds.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// reuse takes over from a config the settings that data does not depend on, if nothing is running.
func (c *Cluster) reuse(opts Options) error {
	if c.damage != nil {
		return c.damage
	}
	given := opts.Config
	if found := c.findConflict(given, describe(given, opts.Topology)); found != nil {
		return given.Errorf(found.key,
			"%s holds a cluster with %s; use another --dir, or delete it with `kctl cluster down --purge`",
			given.Dir, found.has)
	}
	if c.marker.Seeded && (opts.Topology != nil || len(given.Topics) > 0) {
		opts.Warn("the cluster exists and keeps its topics; those that are given are not created again")
	}

	tuned, changed := given.Retune(c.Spec)
	network := given.Networks()[0]
	if given.NetworkKey() != "" && network != c.Network() {
		tuned.Local.Network = network
		changed = append(changed, "network")
	}
	if !c.AllStopped() {
		if len(changed) > 0 {
			opts.Warn("the cluster is running, and keeps its " + strings.Join(changed, ", ") + " until it has been down")
		}
		return nil
	}

	if movesStore(tuned) {
		return given.Errorf(c.aboutBackend().Name,
			"%s holds a cluster whose data is in another store; use another --dir", given.Dir)
	}
	c.use(tuned)
	// A network that still runs has the old settings, and perhaps faults.
	return c.ResetNetwork(tuned.Local.Network)
}

// movesStore says whether new options turn a local store into the user's own, or the other way round.
func movesStore(tuned *spec.Cluster) bool {
	unplaced := *tuned
	unplaced.Local.StorePorts = nil
	unplaced.Local.Hosts = nil
	store, err := unplaced.Store()
	if err != nil {
		// The start reports that.
		return false
	}
	return localMembers(&unplaced, store) != len(tuned.Local.StorePorts)
}

// A conflict is a key of a config that asks for another cluster than the one in the directory.
type conflict struct {
	key string
	// has says what the existing cluster has instead.
	has string
}

// findConflict compares the cluster with the one that a config describes, in the keys that the user has set.
func (c *Cluster) findConflict(given *config.Config, wanted *spec.Cluster) *conflict {
	if found := c.conflictInHosts(given, wanted); found != nil {
		return found
	}
	if given.IsSet("backend") && wanted.Backend != c.Spec.Backend {
		return &conflict{key: "backend", has: "backend " + c.Spec.Backend}
	}
	if wanted.ID != "" && wanted.ID != c.Spec.ID {
		return &conflict{key: "cluster_id", has: "the id " + c.Spec.ID}
	}
	brokersKey := firstSet(given, "nodes", "brokers", "topology")
	if found := c.conflictInIDs(brokersKey, spec.RoleBroker, wanted); found != nil {
		return found
	}
	controllersKey := firstSet(given, "nodes", "quorum", "combined")
	if found := c.conflictInIDs(controllersKey, spec.RoleController, wanted); found != nil {
		return found
	}
	return c.conflictInNodes(firstSet(given, "nodes", "racks_file", "topology", "racks"), wanted)
}

// firstSet returns the first of some keys that the user has set, or "".
func firstSet(given *config.Config, keys ...string) string {
	for _, key := range keys {
		if given.IsSet(key) {
			return key
		}
	}
	return ""
}

func (c *Cluster) conflictInHosts(given *config.Config, wanted *spec.Cluster) *conflict {
	has := c.Spec.Local
	networkKey := given.NetworkKey()
	if networkKey != "" && wanted.Local.Network.Emulated() != has.Network.Emulated() {
		return &conflict{key: networkKey, has: "the network " + has.Network.String()}
	}
	if given.IsSet("hosts") && !slices.Equal(wanted.Local.Hosts, has.Hosts) {
		hosts := cmp.Or(strings.Join(has.Hosts, ", "), "of this machine alone")
		return &conflict{key: "hosts", has: "the hosts " + hosts}
	}

	// On the user's machines, the first start has decided whether there is TLS, and has made its files.
	namesTLSFiles := given.TLS != spec.TLS{}
	changesPlaintext := given.IsSet("allow_plaintext") && given.AllowPlaintext != has.Plaintext
	if len(has.Hosts) > 0 && (namesTLSFiles || changesPlaintext) {
		return &conflict{key: "allow_plaintext", has: "other settings of TLS"}
	}
	return nil
}

// conflictInIDs compares the nodes of a role, if the user has set a key that decides them.
func (c *Cluster) conflictInIDs(key string, role spec.Role, wanted *spec.Cluster) *conflict {
	if key == "" || slices.Equal(wanted.IDs(role), c.Spec.IDs(role)) {
		return nil
	}
	return &conflict{key: key, has: fmt.Sprintf("the %ss %s", role, strings.Join(c.Names(role), ", "))}
}

// conflictInNodes compares the racks and addresses, if the user has set a key that decides them.
func (c *Cluster) conflictInNodes(key string, wanted *spec.Cluster) *conflict {
	if key == "" {
		return nil
	}
	for _, wantedNode := range wanted.Nodes {
		node, known := c.Spec.Node(wantedNode.ID)
		if !known {
			continue
		}
		has := fixedFields(node)
		for i, want := range fixedFields(wantedNode) {
			if want != "" && want != has[i] {
				return &conflict{key: key, has: fmt.Sprintf("%q, not %q, for node %d", has[i], want, node.ID)}
			}
		}
	}
	return nil
}

// fixedFields returns those of a node that cannot change once its cluster exists.
func fixedFields(n spec.Node) []string {
	return []string{
		n.Rack, n.Listen, n.Advertise, n.PeerListen, n.PeerAdvertise, n.KafkaListen, n.KafkaAdvertise, n.MetricsListen,
	}
}
