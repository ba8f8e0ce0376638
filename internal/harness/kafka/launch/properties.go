package launch

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// securityProtocols maps the name of each listener that a node can have to its protocol.
const securityProtocols = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL," +
	"SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL"

// properties returns a node's server.properties.
func (c *Cluster) properties(n *Node) map[string]string {
	var listeners, advertised []string
	for _, name := range slices.Sorted(maps.Keys(n.Addrs)) {
		listener := name + "://" + n.Addrs[name]
		listeners = append(listeners, listener)
		if name != controllerListener {
			advertised = append(advertised, listener)
		}
	}

	properties := map[string]string{
		"log.dirs":  n.path("data"),
		"listeners": strings.Join(listeners, ","),
	}
	if len(advertised) > 0 {
		properties["advertised.listeners"] = strings.Join(advertised, ",")
	}
	if c.cfg.onZooKeeper() {
		maps.Copy(properties, c.zooKeeperProperties(n))
	} else {
		maps.Copy(properties, c.kraftProperties(n))
	}
	maps.Copy(properties, c.cfg.Properties)
	maps.Copy(properties, n.Properties)
	return properties
}

func (c *Cluster) zooKeeperProperties(n *Node) map[string]string {
	return map[string]string{
		"broker.id":                   strconv.Itoa(int(n.ID)),
		"broker.id.generation.enable": "false",
		"zookeeper.connect":           strings.Join(c.cfg.ZooKeeper, ","),
	}
}

func (c *Cluster) kraftProperties(n *Node) map[string]string {
	var roles []string
	for _, role := range n.Roles {
		roles = append(roles, string(role))
	}
	var voters []string
	for _, peer := range c.Nodes {
		if addr, ok := peer.Addrs[controllerListener]; ok {
			voters = append(voters, fmt.Sprintf("%d@%s", peer.ID, addr))
		}
	}
	return map[string]string{
		"node.id":                        strconv.Itoa(int(n.ID)),
		"process.roles":                  strings.Join(roles, ","),
		"controller.listener.names":      controllerListener,
		"controller.quorum.voters":       strings.Join(voters, ","),
		"listener.security.protocol.map": securityProtocols,
	}
}

// encodeProperties writes a Java properties file, which is Latin-1 with escapes.
func encodeProperties(properties map[string]string) []byte {
	var file bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		file.WriteString(key + "=")
		for _, unit := range utf16.Encode([]rune(properties[key])) {
			if unit < ' ' || unit > '~' || unit == '\\' {
				fmt.Fprintf(&file, `\u%04x`, unit)
			} else {
				file.WriteByte(byte(unit))
			}
		}
		file.WriteByte('\n')
	}
	return file.Bytes()
}
