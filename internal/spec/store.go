package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
)

// Variable returns the name of the environment variable that sets a dotted key.
func Variable(key string) string {
	return "KCTL_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

func refuse(key, format string, args ...any) error {
	return &backend.OptionError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

// StoreMembers returns the members of a local store.
func (c *Cluster) StoreMembers() []backend.StoreMember {
	members := datadir.Dir(c.Dir).StoreMembers(c.Local.StorePorts)
	for i := range min(len(members), len(c.Local.StoreHosts)) {
		members[i].Host = c.Local.StoreHosts[i]
	}
	return members
}

// Store returns the cluster's store, and starts nothing. A *backend.OptionError has the whole dotted key.
func (c *Cluster) Store() (backend.Store, error) {
	settings, err := c.backendConfig()
	if err != nil {
		return nil, err
	}
	store, err := c.Target.Driver.Configure(settings)
	refused, isRefusal := errors.AsType[*backend.OptionError](err)
	if !isRefusal {
		return store, err
	}

	key := c.Target.Driver.Describe().Name + "." + refused.Key
	_, isSecret := c.Secrets[refused.Key]
	if isSecret && settings.Options[refused.Key] == "" {
		return nil, refuse(key, "%s; it can come from %s", refused.Problem, Variable(key))
	}
	if isSecret && c.Options[refused.Key] == "" {
		// A password that was exported for the user's own store must not stand in the way of a local one.
		settings.Options[refused.Key] = ""
		store, err := c.Target.Driver.Configure(settings)
		if err == nil && !store.Report().External {
			return store, nil
		}
	}
	return nil, refuse(key, "%s", refused.Problem)
}

// backendConfig returns what the backend is told about the cluster.
func (c *Cluster) backendConfig() (backend.Config, error) {
	nodeTLS, err := c.TLS.Config()
	if err != nil {
		return backend.Config{}, err
	}
	dir := datadir.Dir(c.Dir)
	settings := backend.Config{
		ClusterID:      cmp.Or(c.ID, "unnamed"),
		Mode:           c.Target.Mode.Name,
		FailureTimeout: c.FailureTimeout,
		Options:        backend.Options{},
		Members:        c.StoreMembers(),
		Dir:            filepath.Join(dir.Data(), "store"),
		Keys:           c.Local.Keys,
		Scratch:        c.Local.Scratch,
		Apart:          len(c.Local.Hosts) > 0,
		Dial:           c.Dial,
		Established:    c.Established,
		TLS:            nodeTLS,
	}
	if c.Local.Secured() {
		settings.MemberTLS = backend.TLSFiles(RunTLS(dir))
	}
	maps.Copy(settings.Options, c.Options)
	maps.Copy(settings.Options, c.Secrets)
	for _, n := range c.Nodes {
		if n.Has(RoleController) {
			peer := backend.Peer{ID: n.ID, Addr: n.PeerAddr(), Listen: n.PeerListen}
			settings.Controllers = append(settings.Controllers, peer)
		}
	}
	return settings, nil
}
