package harness

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/spec"
)

// Spread has the fleet's processes run on the user's machines.
func (f *Fleet) Spread(c *remote.Cluster) {
	f.Remote, f.Host = c, remote.Mirror{Host: f.Host, Cluster: c}
}

// Place returns the host of a member, which need not be enlisted yet.
func (f *Fleet) Place(m Member) (host.Host, error) {
	switch {
	case f.Network.Emulated():
		return f.emulate(m)
	case f.Remote == nil:
		return f.Host, nil
	case m.Has(spec.RoleController):
		return f.Remote.Place(m.Name, spec.RoleController, m.Zone)
	case m.Has(spec.RoleStore):
		return f.Remote.Place(m.Name, spec.RoleStore, m.Zone)
	}
	return f.Remote.Place(m.Name, spec.RoleBroker, m.Zone)
}

// Addrs returns free addresses on the host of a member.
func (f *Fleet) Addrs(m Member, count int) (addrs []string, _ error) {
	on, err := f.Place(m)
	if err != nil {
		return nil, err
	}
	ports, err := on.Ports(count)
	for _, port := range ports {
		addrs = append(addrs, host.Addr(on, port))
	}
	return addrs, err
}

// Site returns the user's machine on which a process has been placed, or nil.
func (f *Fleet) Site(name string) *remote.Site {
	if f.Remote == nil {
		return nil
	}
	return f.Remote.Placed(name)
}

// ZoneOf returns that of a process's machine, if the user has named one, and otherwise the one given.
func (f *Fleet) ZoneOf(name, zone string) string {
	if s := f.Site(name); s != nil && s.Zone != "" {
		return s.Zone
	}
	return zone
}

// DirOf returns the cluster's directory as a process sees it.
func (f *Fleet) DirOf(name string) datadir.Dir {
	if s := f.Site(name); s != nil {
		return s.Dir()
	}
	return f.Dir
}

// WriteFile puts a file where a process sees it.
func (f *Fleet) WriteFile(ctx context.Context, name, path string, data []byte) error {
	if s := f.Site(name); s != nil {
		return s.Write(ctx, path, data)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
}

// Run runs a tool to its end, on the machine of a process, or on this one if no process has that name.
func (f *Fleet) Run(ctx context.Context, name, path string, args ...string) (string, error) {
	if s := f.Site(name); s != nil {
		return s.Run(ctx, path, args...)
	}
	return host.Run(ctx, "", path, args...)
}

// Java returns the command and the classpath with which that machine runs a program.
func (f *Fleet) Java(ctx context.Context, name string, program jvm.Program, home string) (java, classpath string, err error) {
	install, err := program.Find(home)
	if err != nil {
		return "", "", err
	}
	s := f.Site(name)
	if s == nil {
		java, _, err = program.Java(ctx)
		return java, install.Classpath, err
	}
	if err := s.CheckJava(program); err != nil {
		return "", "", err
	}
	dir, err := s.Jars(ctx, install)
	return s.About.Java, filepath.Join(dir, "*"), err
}

// Dial reaches one of the cluster's addresses.
func (f *Fleet) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if f.Remote != nil {
		return f.Remote.Dial(ctx, addr)
	}
	return host.Dial(ctx, addr)
}

// Wall puts a time of a node's wall clock on this machine's.
func (f *Fleet) Wall(node int32, theirs time.Time) time.Time {
	if s := f.Site(Name(node)); s != nil {
		return theirs.Add(-s.Offset().Wall)
	}
	return theirs
}

// SyncClocks returns the error of the stamps since the last call. One machine has none.
func (f *Fleet) SyncClocks(ctx context.Context) (host.ClockError, error) {
	if f.Remote == nil {
		return host.ClockError{}, nil
	}
	return f.Remote.SyncClocks(ctx)
}

// DiskUsage is that of all the cluster's files.
func (f *Fleet) DiskUsage() int64 {
	if f.Remote != nil {
		return f.Remote.DiskUsage()
	}
	return f.Dir.Usage()
}

// FetchLogs copies the logs from other machines, since a host that is lost later would take its logs with it.
func (f *Fleet) FetchLogs() {
	if f.Remote != nil {
		f.Remote.PullAll()
	}
}

// HostError says why a host is out of reach.
func (f *Fleet) HostError() error {
	return f.Remote.Err()
}
