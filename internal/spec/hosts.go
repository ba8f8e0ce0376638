package spec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// maxHosts bounds the ssh sessions of one command.
const maxHosts = 64

// A Host is one of the user's own machines.
type Host struct {
	// Address is where ssh goes: `db1`, `me@db1:2222`, `[2001:db8::1]:2222` or `ssh://db1:2222`.
	Address string `key:"address,main" json:"address"`
	// IP is the IPv4 address at which the other hosts reach it, if not the one that ssh reaches.
	IP string `key:"ip" json:"ip,omitempty"`
	// Roles are any of `controller`, `store` and `broker`; by default all.
	Roles []Role `key:"roles" json:"roles,omitempty"`
	// Zone is where brokers of that rack run. `cluster` commands can name it.
	Zone string `key:"zone" json:"zone,omitempty"`
	// Dir holds the binary, the jars and the data; by default `~/.cache/kctl/hosts`. `"~"` is the home there.
	Dir string `key:"dir" json:"dir,omitempty"`
}

// Takes says whether processes of a role may run on the host.
func (h Host) Takes(role Role) bool {
	return len(h.Roles) == 0 || slices.Contains(h.Roles, role)
}

// Hosts are the machines of one cluster, and how to reach them.
type Hosts struct {
	List      []Host `json:"list"`
	SSHConfig string `json:"ssh_config,omitempty"`
}

// Addresses lists the hosts as the user wrote them.
func (all Hosts) Addresses() []string {
	var addresses []string
	for _, h := range all.List {
		addresses = append(addresses, h.Address)
	}
	return addresses
}

// Check returns a *backend.OptionError with the whole dotted key.
func (all Hosts) Check() error {
	if len(all.List) > maxHosts {
		return refuse("hosts", "lists %d, more than the limit of %d", len(all.List), maxHosts)
	}
	listed := map[string]bool{}
	for i, h := range all.List {
		prefix := fmt.Sprintf("hosts[%d].", i)
		if listed[h.Address] {
			return refuse(prefix+"address", "%s is listed twice", h.Address)
		}
		listed[h.Address] = true
		if err := h.check(prefix); err != nil {
			return err
		}
	}
	return nil
}

// check names the key that is wrong after a prefix, such as "hosts[2].".
func (h Host) check(prefix string) error {
	if _, err := h.Destination(); err != nil {
		return refuse(prefix+"address", "%v", err)
	}
	if h.IP != "" && !isIPv4OfAHost(h.IP) {
		return refuse(prefix+"ip", "%q is not an IPv4 address of a host", h.IP)
	}
	if strings.ContainsFunc(h.Dir, unicode.IsControl) || strings.Contains(h.Dir, ":") {
		return refuse(prefix+"dir", "%q has a control character, or a colon, which would split a classpath", h.Dir)
	}
	for _, role := range h.Roles {
		if !slices.Contains([]Role{RoleController, RoleStore, RoleBroker}, role) {
			return refuse(prefix+"roles", "unknown role %q; choose from controller, store, broker", role)
		}
	}
	return nil
}

func isIPv4OfAHost(text string) bool {
	ip, err := netip.ParseAddr(text)
	return err == nil && ip.Is4() && !ip.IsUnspecified()
}
