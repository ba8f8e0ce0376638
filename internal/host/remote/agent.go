package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/version"
)

// maxRead is the most bytes of a file that one call reads.
const maxRead = 4 << 20

// A Request has the arguments of any of the agent's methods. Each method reads the fields that it needs.
type Request struct {
	// Site names one cluster's directory on the host.
	Site string
	// Keep lets the site's processes and files outlive the agent.
	Keep bool
	// IP is the address at which the other hosts reach this one.
	IP netip.Addr

	Spec   host.Spec
	ID     host.ID
	Signal syscall.Signal
	// Path is a file on the host, or for Compare the address of another agent.
	Path string
	// Number is a count of ports, or an offset in a file.
	Number int64
	Data   []byte
	Keys   Keys
}

// About is what a host says of itself.
type About struct {
	machine.Info
	Version string // of kctl
	Dir     string // absolute
	// IP is the address that ssh has reached.
	IP netip.Addr
	// Java is the path of the java command. It is empty if none runs, and NoJava then says why.
	Java        string
	JavaVersion jvm.Version
	NoJava      string
}

// An Agent does on one host what its one client asks. Its exported methods are for net/rpc.
type Agent struct {
	ctx   context.Context // ends when the agent starts to clean up
	dir   string
	tools sync.WaitGroup // the calls of Run under way

	mu        sync.Mutex
	sites     map[string]*host.Loopback
	processes map[host.ID]host.Process
}

func siteDir(dir, site string) datadir.Dir {
	return datadir.Dir(filepath.Join(dir, "clusters", site))
}

func (a *Agent) closeAndPurge(name string, site *host.Loopback) error {
	if err := site.Close(); err != nil {
		return err
	}
	return siteDir(a.dir, name).Purge()
}

// Describe looks at the host.
func (a *Agent) Describe(_ Request, about *About) error {
	*about = About{Info: machine.Probe(a.dir), Version: version.String(), Dir: a.dir, IP: sshServerIP()}

	java, javaVersion, err := findJava(a.ctx)
	if err != nil {
		about.NoJava = err.Error()
		return nil
	}
	about.Java = java
	about.JavaVersion = javaVersion
	return nil
}

// sshServerIP returns the address at which ssh has reached this host, or the zero address.
func sshServerIP() netip.Addr {
	// The variable has the client's address and port, and then the server's.
	fields := strings.Fields(os.Getenv("SSH_CONNECTION"))
	if len(fields) != 4 {
		return netip.Addr{}
	}
	ip, _ := netip.ParseAddr(fields[2])
	return ip
}

func findJava(ctx context.Context) (string, jvm.Version, error) {
	path, err := jvm.Java()
	if err != nil {
		return "", jvm.Version{}, err
	}
	v, err := jvm.JavaVersion(ctx, path)
	return path, v, err
}

// Enter makes a site, or takes up one that was kept.
func (a *Agent) Enter(r Request, _ *bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	plainName := filepath.Base(r.Site) == r.Site && filepath.IsLocal(r.Site)
	if a.ctx.Err() != nil || !plainName {
		return fmt.Errorf("cannot enter the site %q", r.Site)
	}
	a.sites[r.Site] = &host.Loopback{Detach: r.Keep, Also: r.IP}
	return siteDir(a.dir, r.Site).Prepare()
}

// Leave kills a site's processes, unless it is kept, and deletes its files.
func (a *Agent) Leave(r Request, _ *bool) error {
	return a.withSite(r.Site, func(site *host.Loopback) error {
		delete(a.sites, r.Site)
		return a.closeAndPurge(r.Site, site)
	})
}

// withSite holds the lock while do runs, so that no process starts after the clean-up has passed its site.
func (a *Agent) withSite(name string, do func(*host.Loopback) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	site, ok := a.sites[name]
	if !ok {
		return fmt.Errorf("there is no site %q", name)
	}
	return do(site)
}

// Ports serves host.Host's method of that name.
func (a *Agent) Ports(r Request, reply *[]int) error {
	return a.withSite(r.Site, func(site *host.Loopback) error {
		ports, err := site.Ports(int(r.Number))
		*reply = ports
		return err
	})
}

// Start serves host.Host's method of that name.
func (a *Agent) Start(r Request, id *host.ID) error {
	return a.withSite(r.Site, func(site *host.Loopback) error {
		p, err := site.Start(r.Spec)
		if err != nil {
			return err
		}
		a.remember(p)
		*id = p.ID()
		return nil
	})
}

// Find serves host.Host's method of that name.
func (a *Agent) Find(r Request, id *host.ID) error {
	return a.withSite(r.Site, func(site *host.Loopback) error {
		p, err := site.Find(r.ID, r.Path)
		if err != nil {
			return err
		}
		a.remember(p)
		*id = p.ID()
		return nil
	})
}

// remember keeps the first Process for each id, since only the one that Start returned can know how it exits.
// The caller holds the lock.
func (a *Agent) remember(p host.Process) {
	if _, known := a.processes[p.ID()]; !known {
		a.processes[p.ID()] = p
	}
}

// process looks an id up. An id that this agent has neither started nor found stands for a process that is gone.
func (a *Agent) process(id host.ID) host.Process {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.processes[id]; p != nil {
		return p
	}
	gone, _ := new(host.Loopback).Find(host.ID{Born: "never"}, "")
	return gone
}

// State serves host.Process's method of that name.
func (a *Agent) State(r Request, state *host.State) error {
	*state = a.process(r.ID).State()
	return nil
}

// Usage serves host.Process's method of that name.
func (a *Agent) Usage(r Request, usage *host.Usage) error {
	*usage = a.process(r.ID).Usage()
	return nil
}

// Signal gives the moment of sending on this host's clock, or 0 if the process is gone.
func (a *Agent) Signal(r Request, reply *clock.Stamp) error {
	at, err := a.process(r.ID).Signal(r.Signal)
	if errors.Is(err, host.ErrGone) {
		return nil
	}
	*reply = at
	return err
}

// Wait returns once a process has exited.
func (a *Agent) Wait(r Request, exit *host.Exit) error {
	p := a.process(r.ID)
	<-p.Exited()
	*exit = p.Exit()
	return nil
}

// Run runs a tool to its end.
func (a *Agent) Run(r Request, reply *string) error {
	a.tools.Add(1)
	defer a.tools.Done()
	output, err := host.Run(a.ctx, "", r.Spec.Path, r.Spec.Args...)
	if err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(output))
	}
	*reply = output
	return nil
}

// Read returns up to maxRead bytes of a file, from an offset on. A missing file is empty.
func (a *Agent) Read(r Request, data *[]byte) error {
	file, err := os.Open(r.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	*data, err = io.ReadAll(io.NewSectionReader(file, r.Number, maxRead))
	return err
}

// IsEmpty serves [Site.IsEmpty].
func (a *Agent) IsEmpty(r Request, empty *bool) error {
	*empty = datadir.IsEmpty(r.Path)
	return nil
}

// Write replaces a file within the agent's directory.
func (a *Agent) Write(r Request, _ *bool) error {
	within, err := filepath.Rel(a.dir, r.Path)
	if err != nil || !filepath.IsLocal(within) {
		return fmt.Errorf("%s is not within %s", r.Path, a.dir)
	}
	if err := os.MkdirAll(filepath.Dir(r.Path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(r.Path, r.Data, 0o600)
}

// DiskUsage adds up the files of a site.
func (a *Agent) DiskUsage(r Request, bytes *int64) error {
	*bytes = siteDir(a.dir, r.Site).Usage()
	return nil
}
