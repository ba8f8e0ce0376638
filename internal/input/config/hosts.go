package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/spec"
)

var (
	// homePrefix is how people start a path at the home directory.
	homePrefix = regexp.MustCompile(`^(?:~|\$HOME|\$\{HOME\})(?:/+|$)`)
	// expansion is another user's home, or a variable.
	expansion = regexp.MustCompile(`^~[^/]*|\$\{?[A-Za-z_]\w*\}?`)
)

// Remote returns the user's machines, of which there may be none. Each dir is absolute, or relative to the home there.
func (c *Config) Remote() spec.Hosts {
	hosts := slices.Clone(c.Hosts)
	for i, h := range hosts {
		if prefix := homePrefix.FindString(h.Dir); prefix != "" {
			hosts[i].Dir = cmp.Or(strings.TrimPrefix(h.Dir, prefix), ".")
		}
	}
	return spec.Hosts{List: hosts, SSHConfig: c.SSHConfig}
}

// checkHostDir refuses what only a shell would expand. A path reaches its host as data, and would keep such a name.
func checkHostDir(dir string) error {
	rest := homePrefix.ReplaceAllString(dir, "./")
	if unexpanded := expansion.FindString(rest); unexpanded != "" {
		return fmt.Errorf("%q has %s, and kctl expands only a leading ~ or $HOME; write the path out", dir, unexpanded)
	}
	return nil
}

func (c *Config) checkHosts() error {
	if len(c.Hosts) == 0 {
		return c.checkFlagsWithoutHosts()
	}
	for i, h := range c.Hosts {
		if err := checkHostDir(h.Dir); err != nil {
			return c.Errorf(element("hosts", i)+".dir", "%v", err)
		}
	}
	if err := c.Remote().Check(); err != nil {
		return c.Blame(err)
	}

	switch {
	case c.Network.Preset != spec.Loopback:
		return c.Errorf(c.NetworkKey(), "only this machine can emulate a network or a disk, "+
			"since that would need root on the hosts; leave out one of the two")
	case c.TLS != spec.TLS{}:
		return c.Errorf("hosts", "get an authority that is made for the run; leave the tls section out")
	case slices.ContainsFunc(c.Nodes, addressed):
		return c.Errorf("hosts", "give the nodes their addresses; leave those of nodes out")
	}
	return nil
}

// checkFlagsWithoutHosts refuses flags which show that the user meant to name machines.
func (c *Config) checkFlagsWithoutHosts() error {
	if c.origin.of("hosts").kind == fromFlag {
		return c.Errorf("hosts", "is empty; name machines, such as a,b,c")
	}
	if c.origin.of("ssh_config").kind == fromFlag {
		return c.Errorf("ssh_config", "has no effect without --hosts")
	}
	return nil
}

// addressed says whether the user has given a node any address.
func addressed(node spec.Node) bool {
	for _, p := range portsOf(node) {
		if p.listen != "" || p.advertise != "" {
			return true
		}
	}
	return false
}

// CheckRoom refuses a list of hosts that is too short for so many processes of a role.
// Brokers may share a host. Controllers and the members of a store each need their own.
func (c *Config) CheckRoom(role spec.Role, processes int) error {
	if len(c.Hosts) == 0 || processes == 0 {
		return nil
	}
	willing := 0
	for _, h := range c.Hosts {
		if h.Takes(role) {
			willing++
		}
	}
	if willing == 0 {
		return c.Errorf("hosts", "none has the role %s", role)
	}
	if willing < processes && role != spec.RoleBroker {
		return c.Errorf("hosts", "a quorum of %d needs as many with the role %s, and there are %d; "+
			"add some, or lower --quorum", processes, role, willing)
	}
	return nil
}
