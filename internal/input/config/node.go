package config

import (
	"fmt"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

// checkNodes checks the listed nodes, and counts the quorum and the brokers from them.
func (c *Config) checkNodes() error {
	if len(c.Nodes) == 0 {
		return nil
	}
	takenIDs := map[int32]bool{}
	keysByAddress := map[string]string{}
	for i, n := range c.Nodes {
		key := element("nodes", i)
		if err := c.checkRoles(key, n); err != nil {
			return err
		}
		if err := c.checkIDs(key, n, takenIDs); err != nil {
			return err
		}
		if err := c.checkPorts(key, n, keysByAddress); err != nil {
			return err
		}
	}
	return c.countNodes()
}

func (c *Config) checkRoles(key string, n spec.Node) error {
	known := []string{string(spec.RoleController), string(spec.RoleBroker)}
	for _, role := range n.Roles {
		if !slices.Contains(known, string(role)) {
			return c.Errorf(key+".roles", "unknown role %q%s", role, Hint(string(role), known))
		}
	}

	distinct := slices.Compact(slices.Sorted(slices.Values(n.Roles)))
	hasBrokerKeys := n.KafkaAddr() != "" || len(n.Guests) > 0
	switch {
	case !c.origin.gaveExactly(key + ".id"):
		return c.Errorf(key, "has no id")
	case len(n.Roles) == 0:
		return c.Errorf(key, "has no roles; give it controller, broker or both")
	case len(distinct) < len(n.Roles):
		return c.Errorf(key+".roles", "names a role twice")
	case hasBrokerKeys && !n.Has(spec.RoleBroker):
		return c.Errorf(key, "only a broker has a Kafka port or guests")
	}
	return nil
}

// checkIDs checks the ids of a node and its guests, and adds them to those that are taken.
func (c *Config) checkIDs(key string, n spec.Node, taken map[int32]bool) error {
	for _, id := range idsInProcess(n) {
		if id < 0 {
			return c.Errorf(key+".id", "%d is negative", id)
		}
		if taken[id] {
			return c.Errorf(key+".id", "two nodes have the id %d", id)
		}
		taken[id] = true
	}
	return nil
}

// idsInProcess returns the id of a node, and then those of its guests.
func idsInProcess(n spec.Node) []int32 {
	ids := []int32{n.ID}
	for _, guest := range n.Guests {
		ids = append(ids, guest.ID)
	}
	return ids
}

// checkPorts checks a node's listeners, and adds their addresses to those of the nodes before it.
func (c *Config) checkPorts(key string, n spec.Node, keysByAddress map[string]string) error {
	for _, p := range portsOf(n) {
		if err := c.checkPort(key, p); err != nil {
			return err
		}
		listenKey := join(key, p.prefix+"listen")
		for _, addr := range exclusiveAddresses(n, p) {
			if otherKey, taken := keysByAddress[addr]; taken {
				return c.Errorf(listenKey, "has the same address as %s", otherKey)
			}
			keysByAddress[addr] = listenKey
		}
	}
	return nil
}

// countNodes sets the quorum and the number of brokers from the listed nodes, and refuses keys that say otherwise.
func (c *Config) countNodes() error {
	brokers := len(c.brokerIDs())
	controllers := 0
	for _, n := range c.Nodes {
		if n.Has(spec.RoleController) {
			controllers++
		}
	}

	switch {
	case !validQuorum(controllers):
		return c.Errorf("nodes", "%d nodes have the role controller, but a quorum is 1, 3 or 5", controllers)
	case c.IsSet("quorum") && c.Quorum != controllers:
		return c.Errorf("quorum", "is %d, but nodes lists %d controllers; leave quorum out", c.Quorum, controllers)
	case c.IsSet("brokers") && c.Brokers != brokers:
		return c.Errorf("brokers", "is %d, but nodes lists %d brokers; use one or the other", c.Brokers, brokers)
	case c.Combined:
		return c.Errorf("combined", "has no effect beside nodes; give a node both roles there")
	case len(c.Racks) > 0:
		return c.Errorf("racks", racksBesideNodes)
	}
	c.Quorum = controllers
	c.Brokers = brokers
	return nil
}

// ForNode returns the cluster, if c has all that node id needs in order to run on its own.
func (c *Config) ForNode(id int32) (*spec.Cluster, error) {
	cluster := c.Describe(c.Chosen())
	if cluster.ID == "" {
		return nil, c.Errorf("cluster_id", "is missing; give every node of the cluster the same one")
	}
	if _, ok := cluster.Node(id); !ok {
		return nil, c.Errorf("nodes", "has no node %d; it lists %v", id, cluster.IDs())
	}
	about := cluster.Target.Driver.Describe()
	if err := c.checkAddressesFor(id, about); err != nil {
		return nil, err
	}

	store, err := cluster.Store()
	if err != nil {
		return nil, c.Blame(err)
	}
	storeHasServers := !about.Embedded && about.PortsPerMember > 0
	if storeHasServers && !store.Report().External {
		return nil, c.Errorf(about.Name,
			"names no servers, and `kctl node` starts none; say where yours are, or use `kctl cluster up`")
	}
	return cluster, nil
}

// checkAddressesFor refuses a list of nodes that does not tell node self where to listen, or where the controllers are.
func (c *Config) checkAddressesFor(self int32, about backend.Description) error {
	for i, n := range c.Nodes {
		for _, p := range portsOf(n) {
			var err error
			switch {
			case n.ID == self:
				err = checkOwnPort(n, p, about)
			case n.Has(spec.RoleController) && isRequired(n, p, about):
				err = checkControllerPort(n, p)
			}
			if err != nil {
				return c.Errorf(element("nodes", i), "%v", err)
			}
		}
	}
	return nil
}

// isRequired says whether a node cannot run without a port. Every node has its RPC port,
// and the controllers have their peer ports if they are themselves the store.
func isRequired(n spec.Node, p port, about backend.Description) bool {
	if p.prefix == peerPort {
		return about.Embedded && n.Has(spec.RoleController)
	}
	return p.prefix == rpcPort
}

// checkOwnPort checks a port of the node that is about to run.
func checkOwnPort(n spec.Node, p port, about backend.Description) error {
	mustListen := isRequired(n, p, about) || p.advertise != ""
	if mustListen && p.listen == "" {
		return fmt.Errorf("node %d needs %slisten", n.ID, p.prefix)
	}
	// The metrics port is never advertised.
	if p.prefix == metricsPort {
		return nil
	}
	return checkAdvertised(n, p)
}

// checkControllerPort checks a port of another node, which the node that is about to run must connect to.
func checkControllerPort(n spec.Node, p port) error {
	if p.reachedAt() == "" {
		return fmt.Errorf("controller %d needs %slisten or %[2]sadvertise, so that others can reach it", n.ID, p.prefix)
	}
	return checkAdvertised(n, p)
}

func checkAdvertised(n spec.Node, p port) error {
	if isWildcard(p.reachedAt()) {
		return fmt.Errorf("node %d listens on %s, so it needs %sadvertise with its host's name", n.ID, p.listen, p.prefix)
	}
	return nil
}
