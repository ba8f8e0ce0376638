package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/spec"
)

var errNeedsRoot = errors.New("it would need root on your hosts, where kctl only kills, stops and pauses; " +
	"emulate it on this machine with --network zones")

// sshProvider runs the processes on the user's own machines.
type sshProvider struct {
	machines       spec.Hosts
	allowPlaintext bool
	// group is nil before Connect.
	group *remote.Group
}

func (p *sshProvider) About() About {
	return About{
		Name:     spec.OnHosts,
		Network:  "your own, between " + strings.Join(p.machines.Addresses(), ", "),
		Where:    "over ssh",
		Separate: true,
	}
}

func (*sshProvider) Check() error       { return nil }
func (*sshProvider) CheckFaults() error { return errNeedsRoot }

func (*sshProvider) CheckCluster(cluster *spec.Cluster, store backend.Store) error {
	ifExternal := errors.New("kctl runs the store there too; " +
		"measure a store of your own from one machine, without --hosts")
	return checkSeparable(cluster, store, ifExternal)
}

func (p *sshProvider) CheckPlaintext() error {
	if p.allowPlaintext {
		return nil
	}
	return errors.New("it has no TLS here, so its ports on your hosts would be open to all; to allow that, add --insecure")
}

func (p *sshProvider) CheckJava(program jvm.Program, role spec.Role) error {
	if p.group == nil {
		return nil
	}
	return p.group.CheckJava(program, role)
}

func (p *sshProvider) Connect(ctx context.Context, announce func([]string)) error {
	announce(p.machines.Addresses())
	group, err := remote.Reach(ctx, p.machines)
	if err != nil {
		return err
	}
	p.group = group
	return nil
}

// Room adds up what the machines have to spare.
func (p *sshProvider) Room(machine.Info) machine.Info {
	var sum machine.Info
	for _, login := range p.Logins() {
		sum.Cores += login.Info.Cores
		sum.AvailableBytes += login.Info.AvailableBytes
		sum.DiskFreeBytes += login.Info.DiskFreeBytes

		// A broker may be placed on any of the machines.
		sum.OpenFiles = lowerLimit(sum.OpenFiles, login.Info.OpenFiles)
		sum.Mappings = lowerLimit(sum.Mappings, login.Info.Mappings)
		sum.NoSparseFiles = sum.NoSparseFiles || login.Info.NoSparseFiles
	}
	return sum
}

// lowerLimit passes over a limit of 0, which is not known.
func lowerLimit(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (p *sshProvider) Logins() []Login {
	if p.group == nil {
		return nil
	}
	var logins []Login
	for i, m := range p.group.Machines {
		rtt := m.FromFirst.RTT
		if i == 0 {
			rtt = m.Offset().RTT
		}
		logins = append(logins, Login{
			Host:        m.Host,
			Info:        m.About.Info,
			Java:        m.About.JavaVersion.Full,
			RTT:         rtt,
			ClockOffset: m.Offset().Monotonic,
			Copied:      m.Copies.Load() > 0,
		})
	}
	return logins
}

func (*sshProvider) Calibrate(context.Context, []spec.Network, string, func(spec.Network)) ([]Calibration, error) {
	return nil, nil
}

func (p *sshProvider) NewHosts(options Options) (Hosts, error) {
	cluster, err := p.group.NewCluster(remote.ClusterOptions{Dir: options.Dir, Keep: options.detached()})
	return newSSHHosts(p, cluster, options), err
}

func (p *sshProvider) Err() error {
	if p.group == nil {
		return nil
	}
	return p.group.Err()
}

func (p *sshProvider) Close() {
	if p.group != nil {
		p.group.Close()
	}
}

// sshHosts are the user's machines, as one cluster uses them.
type sshHosts struct {
	realLinks
	provider *sshProvider
	cluster  *remote.Cluster
	dir      datadir.Dir
	here     remote.Mirror
}

func newSSHHosts(provider *sshProvider, cluster *remote.Cluster, options Options) sshHosts {
	return sshHosts{
		realLinks: realLinks{whyNoFaults: fmt.Errorf("this cluster's links cannot be cut: %w", errNeedsRoot)},
		provider:  provider,
		cluster:   cluster,
		dir:       options.Dir,
		here:      remote.Mirror{Host: options.Here, Cluster: cluster},
	}
}

func (h sshHosts) Provider() Provider  { return h.provider }
func (h sshHosts) Here() host.Host     { return h.here }
func (h sshHosts) Tunnel() host.Dialer { return h.cluster.Dial }
func (h sshHosts) DiskUsage() int64    { return h.cluster.DiskUsage() }
func (h sshHosts) FetchLogs()          { h.cluster.PullAll() }

func (h sshHosts) Place(p Process) (host.Host, error) {
	site, err := h.cluster.Place(p.Name, p.Role, p.Zone)
	if err != nil {
		return nil, err
	}
	return site, nil
}

func (h sshHosts) Find(p Process, id host.ID) (host.Process, error) {
	site := h.cluster.Placed(p.Name)
	if site == nil {
		// It has never run. A recorded pid must not be taken for one of this machine, so this ID matches nothing.
		return findOn(h.here, h.dir, p.Name, host.ID{Born: "never"})
	}
	found, err := site.Find(id, h.dir.Log(p.Name))
	if err != nil && site.Err() == nil {
		return found, unidentified(h.dir, p.Name, err)
	}
	return found, err
}

func (h sshHosts) Machine(name string) Machine {
	site := h.cluster.Placed(name)
	if site == nil {
		return thisMachine{dir: h.dir, here: h.here}
	}
	return sshMachine{site: site}
}

func (h sshHosts) SyncClocks(ctx context.Context) (host.ClockError, error) {
	return h.cluster.SyncClocks(ctx)
}

// Purge deletes the directory on this machine last, since it says where the others are.
func (h sshHosts) Purge() error {
	if err := h.cluster.Remove(); err != nil {
		return fmt.Errorf("%s stays, since some host still has its part: %w", h.dir, err)
	}
	return h.dir.Purge()
}

// sshMachine is one of the user's machines.
type sshMachine struct {
	site *remote.Site
}

func (m sshMachine) Dir() datadir.Dir                          { return m.site.Dir() }
func (m sshMachine) Zone() string                              { return m.site.Zone }
func (m sshMachine) Start(how host.Spec) (host.Process, error) { return m.site.Start(how) }
func (m sshMachine) WallOffset() time.Duration                 { return m.site.Offset().Wall }

func (m sshMachine) WriteFile(ctx context.Context, path string, data []byte) error {
	return m.site.Write(ctx, path, data)
}

func (m sshMachine) IsEmpty(ctx context.Context, dir string) (bool, error) {
	return m.site.IsEmpty(ctx, dir)
}

func (m sshMachine) Locate(path string) string { return m.site.Address + ":" + path }

func (m sshMachine) Share(ctx context.Context, paths ...string) error {
	return m.site.Share(ctx, paths...)
}

func (m sshMachine) Run(ctx context.Context, path string, args ...string) (string, error) {
	return m.site.Run(ctx, path, args...)
}

// Java copies the program's jars to the machine, unless it has them.
func (m sshMachine) Java(ctx context.Context, program jvm.Program, install jvm.Install) (JavaCommand, error) {
	if err := m.site.CheckJava(program); err != nil {
		return JavaCommand{}, err
	}
	jars, err := m.site.Jars(ctx, install)
	if err != nil {
		return JavaCommand{}, err
	}
	return JavaCommand{Path: m.site.About.Java, Classpath: filepath.Join(jars, "*")}, nil
}
