package config

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/kctl/kctl/internal/spec"
)

// A port is one of a node's listeners. Its keys are prefix+"listen" and prefix+"advertise".
type port struct {
	prefix    string
	listen    string
	advertise string
}

// The prefixes of the ports' keys.
const (
	rpcPort     = ""
	peerPort    = "peer_"
	kafkaPort   = "kafka_"
	metricsPort = "metrics_"
)

func portsOf(n spec.Node) []port {
	return []port{
		{prefix: rpcPort, listen: n.Listen, advertise: n.Advertise},
		{prefix: peerPort, listen: n.PeerListen, advertise: n.PeerAdvertise},
		{prefix: kafkaPort, listen: n.KafkaListen, advertise: n.KafkaAdvertise},
		{prefix: metricsPort, listen: n.MetricsListen},
	}
}

// reachedAt returns the address that others connect to.
func (p port) reachedAt() string {
	return cmp.Or(p.advertise, p.listen)
}

// checkPort checks one listener by itself. nodeKey is a key such as "nodes[2]".
func (c *Config) checkPort(nodeKey string, p port) error {
	listenKey := join(nodeKey, p.prefix+"listen")
	advertiseKey := join(nodeKey, p.prefix+"advertise")
	if err := c.checkAddress(listenKey, p.listen); err != nil {
		return err
	}
	if err := c.checkAddress(advertiseKey, p.advertise); err != nil {
		return err
	}
	if isWildcard(p.advertise) {
		return c.Errorf(advertiseKey, "nobody can connect to %s; name this node's host", p.advertise)
	}
	return c.checkExposure(listenKey, p)
}

// checkAddress accepts HOST:PORT, or no address at all.
func (c *Config) checkAddress(key, addr string) error {
	if addr == "" {
		return nil
	}
	_, portText, err := net.SplitHostPort(addr)
	number, _ := strconv.Atoi(portText)
	if err != nil || number < 1 || number > 65535 || strings.ContainsAny(addr, "/ ") {
		return c.Errorf(key, "%q is not HOST:PORT with a port from 1 to 65535", addr)
	}
	return nil
}

// checkExposure refuses a port through which other machines could change the cluster, unless the user allows that.
func (c *Config) checkExposure(listenKey string, p port) error {
	if p.listen == "" || isLoopback(p.listen) || c.AllowPlaintext {
		return nil
	}
	switch {
	case p.prefix == metricsPort:
		// Metrics change nothing and name no topic, so they may be served to anyone.
		return nil
	case p.prefix == kafkaPort:
		return c.Errorf(listenKey, "%s is beyond loopback, and the Kafka port has no TLS or authentication; "+
			"set allow_plaintext: true if the network is trusted", p.listen)
	case !c.hasTLS():
		return c.Errorf(listenKey, "%s is beyond loopback without TLS; "+
			"fill in the tls section, or set allow_plaintext: true", p.listen)
	}
	return nil
}

// exclusiveAddresses returns the addresses of n's port p that no other port may have, in lower case.
func exclusiveAddresses(n spec.Node, p port) []string {
	var addrs []string

	// Nodes on different machines may listen on the same address, so this one is qualified by the node's host.
	if p.listen != "" {
		addrs = append(addrs, hostOf(n.Addr())+" "+strings.ToLower(p.listen))
	}

	// No two ports may be reached at the same address. Each machine has its own loopback, though,
	// so an address there can be repeated, except for the one at which the node itself is reached.
	reached := p.reachedAt()
	isPerMachine := isWildcard(reached) || (isLoopback(reached) && p.prefix != rpcPort)
	if reached != "" && !isPerMachine {
		addrs = append(addrs, strings.ToLower(reached))
	}
	return addrs
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return strings.ToLower(host)
}

func isLoopback(addr string) bool {
	host := hostOf(addr)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// isWildcard says whether an address, such as ":9092" or "0.0.0.0:9092", stands for every interface.
func isWildcard(addr string) bool {
	if addr == "" {
		return false
	}
	host := hostOf(addr)
	return host == "" || net.ParseIP(host).IsUnspecified()
}
