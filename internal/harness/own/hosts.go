package own

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// MemberCommand is the hidden one that runs BecomeMember.
const MemberCommand = "host-member"

// checkSpreadable refuses a store that cannot run on the user's machines.
func checkSpreadable(d *spec.Cluster, store backend.Store) error {
	why := whyNotApart(d, store, "kctl runs the store there too; measure a store of your own from one machine, without --hosts")
	if why == "" {
		return nil
	}
	return &config.Error{Problem: fmt.Sprintf("%s cannot run over ssh: %s", d.Backend, why)}
}

func checkRoom(given *config.Config, d *spec.Cluster) error {
	return cmp.Or(given.CheckRoom(spec.RoleController, len(d.IDs(spec.RoleController))), given.CheckRoom(spec.RoleStore, len(d.Local.StorePorts)),
		given.CheckRoom(spec.RoleBroker, len(d.IDs(spec.RoleBroker))))
}

// programOf returns what a backend's members need beside kctl.
func programOf(about backend.Description) (_ jvm.Program, needed bool) {
	return jvm.ZooKeeper(), about.Name == "zk"
}

// spread logs in for a new cluster that is to be kept.
func (c *Cluster) spread(ctx context.Context, opts Options, d *spec.Cluster) error {
	sized := *d
	if err := cmp.Or(sizeStore(&sized), checkRoom(opts.Config, &sized)); err != nil {
		return err
	}
	opts.Progress("logging in to the hosts")
	group, err := remote.Reach(ctx, opts.Config.Remote())
	if err != nil {
		return err
	}
	c.logins = group
	// The cluster's first files must not pass for a stranger's.
	if c.marker.Backend = d.Target.Driver.Describe().Name; c.marker.Write(string(c.Dir)) != nil {
		return fmt.Errorf("cannot write to %s", c.Dir)
	}
	spread, err := group.NewCluster(c.Dir, true)
	c.Spread(spread)
	return err
}

// attachHosts logs in to those of a cluster that was kept. The description may be nil.
func (c *Cluster) attachHosts(d *spec.Cluster) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute) // it may have to copy a newer kctl
	defer cancel()
	spread, err := remote.Attach(ctx, c.Dir)
	if spread != nil {
		c.Spread(spread)
		c.logins = spread.Group
	} else if err == nil && d != nil && len(d.Local.Hosts) > 0 {
		return fmt.Errorf("%s is missing, so the processes on %v cannot be found; stop them there, and remove %s", c.Dir.Hosts(), d.Local.Hosts, c.Dir)
	}
	return err
}

// purge deletes the cluster's files, those on its hosts first.
func (c *Cluster) purge() error {
	if c.Remote != nil {
		if err := c.Remote.Remove(); err != nil {
			return fmt.Errorf("%s stays, since some host still has its part: %w", c.Dir, err)
		}
	}
	return c.Dir.Purge()
}

// share gives a process's host the files that it starts from.
func (c *Cluster) share(name string) error {
	site := c.Site(name)
	if site == nil {
		return nil
	}
	files := spec.RunTLS(c.Dir)
	return site.Share(context.Background(), c.Dir.Marker(), c.Dir.Config(), files.CAFile, files.CertFile, files.KeyFile)
}

// distantMember has the member's own host ask the backend how to start it, since that writes its files.
func (c *Cluster) distantMember(name string, index int) (how host.Spec, err error) {
	how = host.Spec{Args: []string{MemberCommand, string(c.DirOf(name)), strconv.Itoa(index)}, Ports: c.Spec.Local.StorePorts[index]}
	if program, needed := programOf(c.about()); needed {
		_, classpath, err := c.Java(context.Background(), name, program, c.Spec.Options["home"])
		if err != nil {
			return how, err
		}
		how.Env = []string{program.At(filepath.Dir(classpath))}
	}
	return how, cmp.Or(c.storeErr, c.share(name))
}

// BecomeMember replaces this process with one member of the store of the cluster in a directory.
func BecomeMember(dir, index string, drivers []backend.Driver) (err error) {
	c := &Cluster{}
	if c.Spec, err = spec.Read(dir, drivers); err != nil {
		return err
	}
	for _, option := range c.about().Options {
		if option.Kind == backend.Path { // of another machine
			c.Spec.Options[option.Key] = ""
		}
	}
	i, err := strconv.Atoi(index)
	if err != nil || i < 0 || i >= len(c.Spec.Local.StorePorts) {
		return errors.New("the store has no such member; kctl starts members itself")
	}
	c.store, c.storeErr = c.Spec.Store()
	how, err := c.storeMember(i)
	if err != nil {
		return err
	}
	return host.Become(how.Path, how.Args)
}
