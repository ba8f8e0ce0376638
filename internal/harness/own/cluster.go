// Package own runs clusters of kctl's own nodes: those that a user keeps, and the harness's test clusters.
package own

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// ErrNoCluster means that a directory is missing or empty.
var ErrNoCluster = errors.New("there is no cluster")

// A Cluster is a directory and the processes that run from it. A node's process is named for the node's id,
// and the members of a local store are store-1 and so on.
//
// The fleet works whatever else is wrong, so that a cluster can always be stopped.
type Cluster struct {
	*harness.Fleet
	// Spec is nil if it cannot be read.
	Spec *spec.Cluster
	// Admin is nil without a Spec, or if the TLS files cannot be read: see Reachable.
	Admin    *admin.Client
	adminErr error

	marker datadir.Marker
	// damage says why the marker or the description cannot be read.
	damage error

	// store may be missing, since an external one may want a secret that most commands do not need.
	store    backend.Store
	storeErr error
	// storeAccepted says that the store has accepted this cluster, so that what lies under its name there is ours.
	storeAccepted bool

	// ownProvider is one that serves this cluster alone. It is nil in a test cluster, whose provider outlasts it.
	ownProvider hosting.Provider
	// test is zero in a user's cluster.
	test testState
}

// Open returns the cluster in a directory, running or not.
func Open(dir string, drivers []backend.Driver) (*Cluster, error) {
	return open(dir, drivers, &host.Loopback{Detach: true})
}

func open(dir string, drivers []backend.Driver, here host.Host) (*Cluster, error) {
	marker, markerErr := datadir.ReadMarker(dir)
	if errors.Is(markerErr, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s; start one with `kctl cluster up`, or name its directory with --dir",
			ErrNoCluster, dir)
	}
	if markerErr != nil && !errors.Is(markerErr, datadir.ErrDamaged) {
		return nil, usageError(markerErr)
	}
	described, specErr := spec.Read(dir, drivers)
	if errors.Is(specErr, datadir.ErrNewer) {
		return nil, usageError(specErr)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}

	c := &Cluster{Fleet: harness.NewFleet(absolute, here), marker: marker}
	if markerErr != nil {
		c.damage = usageError(markerErr)
	} else if specErr != nil {
		c.damage = usageError(specErr)
	}
	if err := c.attachHosts(described); err != nil {
		return nil, usageError(err)
	}
	if described == nil {
		c.useLeftovers()
	} else {
		c.use(described)
	}
	return c, nil
}

// usageError marks a problem that the user has to mend, which gives it the exit code of a bad config.
func usageError(err error) error {
	return &config.Error{Problem: err.Error()}
}

// attachHosts finds the hosts of a cluster that an earlier command has left. The description may be nil.
func (c *Cluster) attachHosts(described *spec.Cluster) error {
	hosts, err := hosting.Attach(c.Dir, c.Host, described)
	if err != nil {
		return err
	}
	var network spec.Network
	if described != nil {
		network = described.Local.Network
	}
	c.UseHosts(hosts, network)
	c.ownProvider = hosts.Provider()
	return nil
}

// useLeftovers makes do without a description. The members are the processes that have left files.
// They can be stopped, but not started.
func (c *Cluster) useLeftovers() {
	c.adminErr = c.damage
	c.storeErr = c.damage
	cannotStart := func() (host.Spec, error) { return host.Spec{}, c.damage }
	for _, name := range c.Dir.Names() {
		m := harness.Member{Name: name, Spec: cannotStart}
		if strings.HasPrefix(name, "store") {
			m.Roles = []spec.Role{spec.RoleStore}
		}
		c.Members = append(c.Members, m)
	}
}

// use makes a description the cluster's own, and derives the store, the client and the members from it.
func (c *Cluster) use(described *spec.Cluster) {
	described.Dial = c.Hosts.Tunnel()
	c.Spec = described
	c.store, c.storeErr = described.Store()

	c.closeAdmin()
	c.Admin, c.adminErr = admin.New(described)
	if c.adminErr == nil {
		// Some trials end with this client's write. A user's cluster has no shape, and may have other administrators.
		c.Admin.Timed = c.test.shape.Config != nil
	}

	c.Members = nil
	for index := range described.Local.StorePorts {
		c.Members = append(c.Members, c.storeMember(index))
	}
	for _, n := range described.Nodes {
		c.Members = append(c.Members, c.nodeMember(n))
	}
}

func (c *Cluster) aboutBackend() backend.Description { return c.Spec.Target.Driver.Describe() }

func (c *Cluster) aboutHosts() hosting.About { return c.Hosts.Provider().About() }

// Reachable says why the nodes cannot be asked anything, or returns nil.
func (c *Cluster) Reachable() error { return c.adminErr }

// Release closes the connections, and waits for the cluster's own logins to end. It stops none of its processes.
func (c *Cluster) Release() {
	c.closeAdmin()
	if c.ownProvider != nil {
		c.ownProvider.Close()
	}
}

func (c *Cluster) closeAdmin() {
	if c.Admin != nil {
		c.Admin.Close()
	}
}

// Leader implements harness.Subject.
func (c *Cluster) Leader(ctx context.Context, role spec.Role) (string, error) {
	if c.adminErr != nil {
		return "", fmt.Errorf("cannot ask who leads, so name one of %s: %w", strings.Join(c.Names(), ", "), c.adminErr)
	}
	if role == spec.RoleController || c.aboutBackend().Embedded {
		active, err := c.Admin.Controller(ctx)
		return harness.Name(active.ID), err
	}
	return c.storeLeader(ctx)
}

func (c *Cluster) storeLeader(ctx context.Context) (string, error) {
	if len(c.Names(spec.RoleStore)) == 0 {
		return "", &config.Error{Problem: "this cluster's store is not run by kctl, which never signals it"}
	}
	if c.storeErr != nil {
		return "", c.storeErr
	}
	if !c.aboutHosts().SharesFiles {
		// A member that first has to write its own files starts too slowly for the store to wait for it.
		if err := c.awaitListening(ctx); err != nil {
			return "", err
		}
	}
	return c.AwaitStoreLeader(ctx, c.store)
}
