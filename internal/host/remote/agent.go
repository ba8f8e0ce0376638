package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"net/rpc"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/yamux"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/version"
)

// Command is the hidden one that runs Serve.
const Command = "host-agent"

// maxRead bounds one piece of a log.
const maxRead = 4 << 20

// A Request has the arguments of any of the agent's methods.
type Request struct {
	// Site names one cluster's directory, and Keep lets its processes and files outlive the agent.
	Site string
	Keep bool
	IP   netip.Addr

	Spec   host.Spec
	ID     host.ID
	Signal syscall.Signal
	Path   string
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
	// Java is empty if there is none that runs, and NoJava then says why.
	Java        string
	JavaVersion jvm.Version
	NoJava      string
}

// An Agent does on one host what its one client asks. Its exported methods are for net/rpc.
type Agent struct {
	life context.Context
	dir  string
	wg   sync.WaitGroup

	mu        sync.Mutex
	sites     map[string]*host.Loopback
	processes map[host.ID]host.Process
}

// Serve runs an agent on the standard streams until they close or fall silent, or ctx ends. It then kills what it has
// started, and deletes those clusters' files, unless they were to be kept.
func Serve(ctx context.Context, dir string) (err error) {
	life, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &Agent{life: life, dir: filepath.Clean(dir), sites: map[string]*host.Loopback{}, processes: map[host.ID]host.Process{}}
	server := rpc.NewServer()
	if err := server.Register(a); err != nil {
		return err
	}
	fmt.Println(agentReady)
	session, err := yamux.Server(pipe{os.Stdin, os.Stdout}, sessionConfig())
	if err != nil {
		return err
	}
	// The session is not waited for: nothing can interrupt its read of a silent input, and the process is about to exit.
	for first := true; ; first = false {
		stream, err := session.AcceptStreamWithContext(life)
		if err != nil {
			break
		}
		if first {
			go server.ServeConn(stream)
		} else {
			go a.forward(stream)
		}
	}
	cancel()
	a.wg.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, site := range a.sites {
		err = errors.Join(err, a.leave(name, site, !site.Detach))
	}
	clear(a.sites)
	return err
}

func siteDir(dir, site string) datadir.Dir { return datadir.Dir(filepath.Join(dir, "clusters", site)) }

func (a *Agent) leave(name string, site *host.Loopback, remove bool) error {
	if err := site.Close(); err != nil || !remove {
		return err
	}
	return siteDir(a.dir, name).Purge()
}

// forward connects a stream to the address on its first line, and answers with an empty line or an error.
func (a *Agent) forward(stream net.Conn) {
	defer stream.Close()
	addr, _ := readLine(stream)
	conn, err := host.Dial(a.life, addr)
	if err != nil {
		fmt.Fprintln(stream, err)
		return
	}
	fmt.Fprintln(stream)
	go func() { // ends with the stream
		_, _ = io.Copy(conn, stream)
		_ = conn.Close()
	}()
	_, _ = io.Copy(stream, conn)
}

func readLine(r io.Reader) (string, error) {
	var line strings.Builder
	for b := make([]byte, 1); ; line.Write(b) {
		if _, err := io.ReadFull(r, b); err != nil || b[0] == '\n' {
			return line.String(), err
		}
	}
}

// Describe looks at the host.
func (a *Agent) Describe(_ Request, about *About) (err error) {
	*about = About{Info: machine.Probe(a.dir), Version: version.String(), Dir: a.dir}
	if ends := strings.Fields(os.Getenv("SSH_CONNECTION")); len(ends) == 4 {
		about.IP, _ = netip.ParseAddr(ends[2])
	}
	java, err := jvm.Java()
	if err == nil {
		about.JavaVersion, err = jvm.JavaVersion(a.life, java)
	}
	if about.Java = java; err != nil {
		about.Java, about.NoJava = "", err.Error()
	}
	return nil
}

// Enter makes a site, or takes up one that was kept.
func (a *Agent) Enter(r Request, _ *bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.life.Err() != nil || filepath.Base(r.Site) != r.Site || !filepath.IsLocal(r.Site) {
		return fmt.Errorf("cannot enter the site %q", r.Site)
	}
	a.sites[r.Site] = &host.Loopback{Detach: r.Keep, Also: r.IP}
	return siteDir(a.dir, r.Site).Prepare()
}

// Leave kills a site's processes, unless it is kept, and deletes its files.
func (a *Agent) Leave(r Request, _ *bool) error {
	return a.at(r, func(site *host.Loopback) error {
		delete(a.sites, r.Site)
		return a.leave(r.Site, site, true)
	})
}

// at holds the lock throughout, so that nothing starts behind the clean-up.
func (a *Agent) at(r Request, do func(*host.Loopback) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sites[r.Site] == nil {
		return fmt.Errorf("there is no site %q", r.Site)
	}
	return do(a.sites[r.Site])
}

// Ports is host.Host's.
func (a *Agent) Ports(r Request, ports *[]int) error {
	return a.at(r, func(site *host.Loopback) (err error) {
		*ports, err = site.Ports(int(r.Number))
		return err
	})
}

// Start is host.Host's.
func (a *Agent) Start(r Request, id *host.ID) error {
	return a.at(r, func(site *host.Loopback) error { return a.note(id)(site.Start(r.Spec)) })
}

// Find is host.Host's.
func (a *Agent) Find(r Request, id *host.ID) error {
	return a.at(r, func(site *host.Loopback) error { return a.note(id)(site.Find(r.ID, r.Path)) })
}

func (a *Agent) note(id *host.ID) func(host.Process, error) error {
	return func(p host.Process, err error) error {
		if err == nil {
			if *id = p.ID(); a.processes[*id] == nil {
				a.processes[*id] = p
			}
		}
		return err
	}
}

// process returns one that is gone for an id that this agent has neither started nor found.
func (a *Agent) process(id host.ID) host.Process {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.processes[id]; p != nil {
		return p
	}
	gone, _ := new(host.Loopback).Find(host.ID{Born: "never"}, "")
	return gone
}

// State is host.Process's.
func (a *Agent) State(r Request, state *host.State) error {
	*state = a.process(r.ID).State()
	return nil
}

// Usage is host.Process's.
func (a *Agent) Usage(r Request, usage *host.Usage) error {
	*usage = a.process(r.ID).Usage()
	return nil
}

// Signal gives the moment on this host's clock, or 0 if the process is gone.
func (a *Agent) Signal(r Request, at *clock.Stamp) (err error) {
	if *at, err = a.process(r.ID).Signal(r.Signal); errors.Is(err, host.ErrGone) {
		return nil
	}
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
func (a *Agent) Run(r Request, output *string) (err error) {
	a.wg.Add(1)
	defer a.wg.Done()
	if *output, err = host.Run(a.life, "", r.Spec.Path, r.Spec.Args...); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(*output))
	}
	return nil
}

// Read returns some of a file from an offset on. A missing one is empty.
func (a *Agent) Read(r Request, data *[]byte) error {
	file, err := os.Open(r.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	*data, err = io.ReadAll(io.NewSectionReader(file, r.Number, maxRead))
	return err
}

// Write replaces a file within the agent's directory.
func (a *Agent) Write(r Request, _ *bool) error {
	if within, err := filepath.Rel(a.dir, r.Path); err != nil || !filepath.IsLocal(within) {
		return fmt.Errorf("%s is not within %s", r.Path, a.dir)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(r.Path), 0o700), atomicfile.Write(r.Path, r.Data, 0o600))
}

// DiskUsage is that of a site.
func (a *Agent) DiskUsage(r Request, bytes *int64) error {
	*bytes = siteDir(a.dir, r.Site).Usage()
	return nil
}
