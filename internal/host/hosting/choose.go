package hosting

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/spec"
)

// sshAttachTimeout is long because a newer kctl may have to be copied to the machines.
const sshAttachTimeout = 10 * time.Minute

// Settings are what the user has asked for. The zero value is loopback.
type Settings struct {
	Network spec.Network
	SSH     spec.Hosts
	// AllowPlaintext lets processes listen on the user's machines without TLS.
	AllowPlaintext bool
}

// Choose returns the provider that some settings ask for. It starts nothing, and logs in nowhere.
func Choose(s Settings) Provider {
	switch {
	case len(s.SSH.List) > 0:
		return &sshProvider{machines: s.SSH, allowPlaintext: s.AllowPlaintext}
	case s.Network.Emulated():
		return emulatedProvider{network: s.Network}
	}
	return loopbackProvider{}
}

// Attach returns the hosts of the cluster that an earlier command has left in a directory. Some may be out of reach.
// The description is nil if it cannot be read. The caller must close the hosts' provider.
func Attach(dir datadir.Dir, here host.Host, described *spec.Cluster) (Hosts, error) {
	ctx, cancel := context.WithTimeout(context.Background(), sshAttachTimeout)
	defer cancel()
	cluster, err := remote.Attach(ctx, dir)
	if err == nil {
		provider := &sshProvider{machines: cluster.Settings, group: cluster.Group}
		return newSSHHosts(provider, cluster, Options{Dir: dir, Here: here}), nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	switch {
	case described == nil:
		return AttachUndescribed(dir, here), nil
	case len(described.Local.Hosts) > 0:
		return nil, fmt.Errorf("%s is missing, so the processes on %v cannot be found; stop them there, and remove %s",
			dir.Hosts(), described.Local.Hosts, dir)
	case described.Local.Network.Emulated():
		return attachEmulated(Options{Dir: dir, Here: here, Network: described.Local.Network}), nil
	}
	return Loopback(dir, here), nil
}

// AttachUndescribed returns the hosts on this machine of a cluster about which nothing is known, so that it can be
// stopped. They are emulated if a network runs in the directory.
func AttachUndescribed(dir datadir.Dir, here host.Host) Hosts {
	hosts := attachEmulated(Options{Dir: dir, Here: here})
	if hosts.network() == nil {
		return Loopback(dir, here)
	}
	return hosts
}
