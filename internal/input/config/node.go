package config

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/kctl/kctl/internal/spec"
)

// A port is one of a node's listeners. Its keys are prefix+"listen" and prefix+"advertise".
type port struct{ prefix, listen, advertise string }

const (
	rpcPort     = ""
	peerPort    = "peer_"
	kafkaPort   = "kafka_"
	metricsPort = "metrics_"
)

func portsOf(n spec.Node) []port {
	return []port{
		{rpcPort, n.Listen, n.Advertise},
		{peerPort, n.PeerListen, n.PeerAdvertise},
		{kafkaPort, n.KafkaListen, n.KafkaAdvertise},
		{metricsPort, n.MetricsListen, ""},
	}
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return strings.ToLower(host)
}

func loopback(addr string) bool {
	return hostOf(addr) == "localhost" || net.ParseIP(hostOf(addr)).IsLoopback()
}

func wildcard(addr string) bool {
	return addr != "" && (hostOf(addr) == "" || net.ParseIP(hostOf(addr)).IsUnspecified())
}

// checkNodes checks the listed nodes, and counts the quorum and the brokers from them.
func (c *Config) checkNodes() error {
	if len(c.Nodes) == 0 {
		return nil
	}
	var controllers, brokers int
	ids, addrs := map[int32]bool{}, map[string]string{}
	for i, n := range c.Nodes {
		key := element("nodes", i)
		if err := c.checkRoles(key, n); err != nil {
			return err
		}
		for _, member := range append([]spec.Guest{{ID: n.ID}}, n.Guests...) {
			if member.ID < 0 {
				return c.Errorf(key+".id", "%d is negative", member.ID)
			} else if ids[member.ID] {
				return c.Errorf(key+".id", "two nodes have the id %d", member.ID)
			}
			ids[member.ID] = true
		}
		for _, p := range portsOf(n) {
			if err := c.checkPort(key+"."+p.prefix, n, p, addrs); err != nil {
				return err
			}
		}
		if n.Has(spec.RoleController) {
			controllers++
		}
		if n.Has(spec.RoleBroker) {
			brokers += 1 + len(n.Guests)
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
		return c.Errorf("racks", "has no effect beside nodes; give each broker its rack there")
	}
	c.Quorum, c.Brokers = controllers, brokers
	return nil
}

func (c *Config) checkRoles(key string, n spec.Node) error {
	roles := []string{string(spec.RoleController), string(spec.RoleBroker)}
	for _, role := range n.Roles {
		if !slices.Contains(roles, string(role)) {
			return c.Errorf(key+".roles", "unknown role %q%s", role, Hint(string(role), roles))
		}
	}
	switch {
	case c.origin.keys[key+".id"].kind == fromDefault:
		return c.Errorf(key, "has no id")
	case len(n.Roles) == 0:
		return c.Errorf(key, "has no roles; give it controller, broker or both")
	case len(slices.Compact(slices.Sorted(slices.Values(n.Roles)))) < len(n.Roles):
		return c.Errorf(key+".roles", "names a role twice")
	case !n.Has(spec.RoleBroker) && (n.KafkaAddr() != "" || len(n.Guests) > 0):
		return c.Errorf(key, "only a broker has a Kafka port or guests")
	}
	return nil
}

// checkPort checks one listener. taken maps the addresses seen so far to their keys.
func (c *Config) checkPort(prefix string, n spec.Node, p port, taken map[string]string) error {
	for _, a := range []struct{ key, addr string }{{prefix + "listen", p.listen}, {prefix + "advertise", p.advertise}} {
		_, number, err := net.SplitHostPort(a.addr)
		if n, _ := strconv.Atoi(number); a.addr != "" && (err != nil || n < 1 || n > 65535 || strings.ContainsAny(a.addr, "/ ")) {
			return c.Errorf(a.key, "%q is not HOST:PORT with a port from 1 to 65535", a.addr)
		}
	}
	if wildcard(p.advertise) {
		return c.Errorf(prefix+"advertise", "nobody can connect to %s; name this node's host", p.advertise)
	}
	if p.listen != "" && !loopback(p.listen) && !c.AllowPlaintext {
		if p.prefix == kafkaPort {
			return c.Errorf(prefix+"listen", "%s is beyond loopback, and the Kafka port has no TLS or authentication; set allow_plaintext: true if the network is trusted", p.listen)
		}
		// Metrics change nothing and name no topic, so they may be served to anyone.
		if p.prefix != metricsPort && c.TLS == (spec.TLS{}) {
			return c.Errorf(prefix+"listen", "%s is beyond loopback without TLS; fill in the tls section, or set allow_plaintext: true", p.listen)
		}
	}
	// Nodes on different machines may listen alike, but no two may be reached alike.
	var claims []string
	if p.listen != "" {
		claims = append(claims, hostOf(n.Addr())+" "+p.listen)
	}
	if reached := cmp.Or(p.advertise, p.listen); reached != "" && !wildcard(reached) && (p.prefix == rpcPort || !loopback(reached)) {
		claims = append(claims, reached)
	}
	for _, claim := range claims {
		if other, ok := taken[strings.ToLower(claim)]; ok {
			return c.Errorf(prefix+"listen", "has the same address as %s", other)
		}
		taken[strings.ToLower(claim)] = prefix + "listen"
	}
	return nil
}

// ForNode returns the cluster, if c has all that node id needs in order to run on its own.
func (c *Config) ForNode(id int32) (*spec.Cluster, error) {
	d := c.Describe(c.Chosen())
	if d.ID == "" {
		return nil, c.Errorf("cluster_id", "is missing; give every node of the cluster the same one")
	}
	if _, ok := d.Node(id); !ok {
		return nil, c.Errorf("nodes", "has no node %d; it lists %v", id, d.IDs())
	}
	about := d.Target.Driver.Describe()
	for i, n := range c.Nodes {
		for _, p := range portsOf(n) {
			needed := p.prefix == rpcPort || p.prefix == peerPort && about.Embedded && n.Has(spec.RoleController)
			if problem := p.missing(n, id, needed); problem != "" {
				return nil, c.Errorf(element("nodes", i), "%s", problem)
			}
		}
	}
	store, err := d.Store()
	if err == nil && !about.Embedded && about.PortsPerMember > 0 && !store.Report().External {
		return nil, c.Errorf(about.Name, "names no servers, and `kctl node` starts none; say where yours are, or use `kctl cluster up`")
	}
	return d, c.Blame(err)
}

// missing says what node self lacks to know about n's port, or returns "".
func (p port) missing(n spec.Node, self int32, needed bool) string {
	reached := cmp.Or(p.advertise, p.listen)
	switch {
	case n.ID == self && p.listen == "" && (needed || p.advertise != ""):
		return fmt.Sprintf("node %d needs %slisten", n.ID, p.prefix)
	case n.ID != self && (!needed || !n.Has(spec.RoleController)), p.prefix == metricsPort:
		return ""
	case needed && reached == "":
		return fmt.Sprintf("controller %d needs %slisten or %[2]sadvertise, so that others can reach it", n.ID, p.prefix)
	case wildcard(reached):
		return fmt.Sprintf("node %d listens on %s, so it needs %sadvertise with its host's name", n.ID, reached, p.prefix)
	}
	return ""
}
