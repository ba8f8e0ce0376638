// Package own runs clusters of kctl's own nodes: those that a user keeps, and the harness's throwaway ones.
package own

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// ErrNoCluster means that a directory is missing or empty.
var ErrNoCluster = errors.New("there is no cluster")

// A Cluster is a directory and the processes that run from it. A node's has the name of its id,
// and the members of a local store are store-1 and so on.
//
// The fleet works whatever else is wrong, so that a cluster can always be stopped.
type Cluster struct {
	*harness.Fleet
	// Spec is nil if it cannot be read, and Admin also if its TLS files cannot: see Reachable.
	Spec  *spec.Cluster
	Admin *admin.Client

	marker   datadir.Marker
	damage   error // of the marker or the description
	adminErr error
	// An external store may want a secret, which most commands do not need.
	store    backend.Store
	storeErr error
	// claimed says that the store has accepted this cluster, so that what lies under its name is ours.
	claimed bool
	// logins are those made for this cluster alone. A bench's outlast its clusters.
	logins *remote.Group

	scratch
}

// Open returns the cluster in a directory, running or not.
func Open(dir string, drivers []backend.Driver) (*Cluster, error) {
	return open(dir, drivers, &host.Loopback{Detach: true})
}

func open(dir string, drivers []backend.Driver, on host.Host) (*Cluster, error) {
	marker, damage := datadir.ReadMarker(dir)
	if errors.Is(damage, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s; start one with `kctl cluster up`, or name its directory with --dir", ErrNoCluster, dir)
	} else if damage != nil && !errors.Is(damage, datadir.ErrDamaged) {
		return nil, &config.Error{Problem: damage.Error()}
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Fleet: harness.NewFleet(abs, on), marker: marker}
	described, err := spec.Read(dir, drivers)
	c.Attach()
	if errors.Is(err, datadir.ErrNewer) {
		return nil, &config.Error{Problem: err.Error()}
	} else if unfound := c.attachHosts(described); unfound != nil {
		return nil, &config.Error{Problem: unfound.Error()}
	} else if damage = cmp.Or(damage, err); damage != nil {
		c.damage = &config.Error{Problem: damage.Error()}
	}
	if err == nil {
		c.use(described)
		return c, nil
	}
	c.adminErr, c.storeErr = c.damage, c.damage
	for _, name := range c.Dir.Names() {
		m := harness.Member{Name: name, Spec: func() (host.Spec, error) { return host.Spec{}, c.damage }}
		if strings.HasPrefix(name, "store") {
			m.Roles = []spec.Role{spec.RoleStore}
		}
		c.Members = append(c.Members, m)
	}
	return c, nil
}

// use makes d the cluster's description.
func (c *Cluster) use(d *spec.Cluster) {
	c.closeAdmin()
	c.Spec, c.Members, c.Network = d, nil, d.Local.Network
	if c.Remote != nil {
		d.Dial = c.Remote.Dial
	}
	c.store, c.storeErr = d.Store()
	if c.Admin, c.adminErr = admin.New(d); c.adminErr == nil {
		// Some trials end with this client's write. A user's cluster has no shape, and may have other administrators.
		c.Admin.Timed = c.shape.Config != nil
	}
	for i := range d.Local.StorePorts {
		m := harness.Member{Name: datadir.StoreName(i), Roles: []spec.Role{spec.RoleStore}, Zone: c.ZoneOf(datadir.StoreName(i), storeZone(d, i))}
		m.Spec = func() (host.Spec, error) {
			if c.Remote != nil {
				return c.distantMember(m.Name, i)
			}
			return c.storeMember(i)
		}
		if explainer, ok := c.store.(backend.Explainer); ok {
			m.Explain = func(output string) error { return explainer.Explain(i, output) }
		}
		c.Members = append(c.Members, m)
	}
	for _, n := range d.Nodes {
		m := harness.Member{Name: harness.Name(n.ID), Roles: n.Roles, Zone: c.ZoneOf(harness.Name(n.ID), n.Rack), IDs: []int32{n.ID}, Kafka: n.KafkaAddr()}
		for _, guest := range n.Guests {
			m.IDs = append(m.IDs, guest.ID)
		}
		m.Spec = func() (host.Spec, error) {
			return host.Spec{Args: []string{"node", "-c", c.DirOf(m.Name).Config(), "--id", m.Name}}, cmp.Or(c.storeErr, c.share(m.Name))
		}
		c.Members = append(c.Members, m)
	}
}

func (c *Cluster) storeMember(index int) (how host.Spec, err error) {
	if c.storeErr != nil {
		return how, c.storeErr
	}
	members, err := c.store.Processes()
	if err != nil {
		return how, err
	}
	if len(members) != len(c.Spec.Local.StorePorts) {
		return how, fmt.Errorf("the backend has %d processes for %d members", len(members), len(c.Spec.Local.StorePorts))
	}
	if members[index].Err != nil {
		return how, members[index].Err
	}
	how = host.Spec{Path: members[index].Path, Args: members[index].Args, Ports: c.Spec.Local.StorePorts[index]}
	if how.Path == "" {
		how.Args = slices.Concat([]string{"store-member", c.about().Name}, how.Args)
	}
	return how, nil
}

func (c *Cluster) about() backend.Description { return c.Spec.Target.Driver.Describe() }

// Reachable says why the nodes cannot be asked anything, or returns nil.
func (c *Cluster) Reachable() error { return c.adminErr }

// Release closes the connections, and waits for its logins to end. It stops none of the cluster's processes.
func (c *Cluster) Release() {
	c.closeAdmin()
	c.logins.Close()
}

func (c *Cluster) closeAdmin() {
	if c.Admin != nil {
		c.Admin.Close()
	}
}

// Leader implements harness.Subject.
func (c *Cluster) Leader(ctx context.Context, role spec.Role) (string, error) {
	switch {
	case c.adminErr != nil:
		return "", fmt.Errorf("cannot ask who leads, so name one of %s: %w", strings.Join(c.Names(), ", "), c.adminErr)
	case role == spec.RoleController, c.about().Embedded:
		active, err := c.Admin.Controller(ctx)
		return harness.Name(active.ID), err
	case len(c.Names(spec.RoleStore)) == 0:
		return "", &config.Error{Problem: "this cluster's store is not run by kctl, which never signals it"}
	case c.storeErr != nil:
		return "", c.storeErr
	}
	if c.Remote != nil { // where members start too slowly for the store to wait for them
		if err := c.awaitListening(ctx); err != nil {
			return "", err
		}
	}
	index, err := c.store.Leader(ctx)
	if err != nil {
		return "", fmt.Errorf("find the store's leader: %w", err)
	}
	return datadir.StoreName(index), nil
}
