package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/spec"
)

// A Member is one process of a cluster, through all its restarts.
type Member struct {
	Name  string
	Roles []spec.Role
	Zone  string
	// IDs has the node's own, and then those of the brokers that share its process.
	IDs []int32
	// Kafka is where a broker serves Kafka's clients.
	Kafka string
	// Spec says how to start it. The fleet adds the log.
	Spec func() (host.Spec, error)
	// Explain, if not nil, may find in the end of its output why it failed.
	Explain func(output string) error
}

// Has says whether the member has a role.
func (m Member) Has(role spec.Role) bool { return slices.Contains(m.Roles, role) }

// A Fleet is the processes that run from one directory. Each has a log there, and a record by which
// a later command finds it. Once the members are set, it is safe for concurrent use.
type Fleet struct {
	Dir datadir.Dir
	// Host is this machine. It reads every process's files, and runs them all unless they are emulated or remote.
	Host    host.Host
	Remote  *remote.Cluster
	Members []Member
	emulation

	mu     sync.Mutex
	failed context.Context // ends when a process does that was not told to
	fail   context.CancelCauseFunc
	runs   map[string]*run
	peaks  map[spec.Role]int64
}

// A run is a member's latest process.
type run struct {
	host.Process
	log     host.Tail // from its start
	watched bool
	excused bool
	told    []syscall.Signal
}

// NewFleet returns a fleet without members.
func NewFleet(dir string, on host.Host) *Fleet {
	f := &Fleet{Dir: datadir.Dir(dir), Host: on, runs: map[string]*run{}, peaks: map[spec.Role]int64{}}
	f.failed, f.fail = context.WithCancelCause(context.Background())
	return f
}

// Member returns the member of a name, or the zero one.
func (f *Fleet) Member(name string) Member {
	if i := slices.IndexFunc(f.Members, func(m Member) bool { return m.Name == name }); i >= 0 {
		return f.Members[i]
	}
	return Member{}
}

// Names lists the members that have one of the roles, or all if none is given.
func (f *Fleet) Names(roles ...spec.Role) (names []string) {
	for _, m := range f.Members {
		if len(roles) == 0 || slices.ContainsFunc(roles, m.Has) {
			names = append(names, m.Name)
		}
	}
	return names
}

// Running is Names, without those that are gone, paused, isolated or on their way out.
func (f *Fleet) Running(roles ...spec.Role) []string {
	return slices.DeleteFunc(f.Names(roles...), func(name string) bool { return !f.Runs(name) })
}

// Runs says whether a process is running, is not isolated, and has not been told to end.
func (f *Fleet) Runs(name string) bool {
	return f.State(name) == host.Running && !f.toldToEnd(name) && !f.Faults().Isolated(name)
}

// Live returns the running members that are brokers.
func (f *Fleet) Live() []Member {
	return slices.DeleteFunc(slices.Clone(f.Members), func(m Member) bool { return !m.Has(spec.RoleBroker) || !f.Runs(m.Name) })
}

// Unreachable lists the members whose host is out of reach, of those that Names does.
func (f *Fleet) Unreachable(roles ...spec.Role) []string {
	return slices.DeleteFunc(f.Names(roles...), func(name string) bool { return f.State(name) != host.Unknown })
}

// Stopped lists the members that are known to have no process.
func (f *Fleet) Stopped() []string {
	return slices.DeleteFunc(f.Names(), func(name string) bool { return f.State(name) != host.Gone })
}

// State returns what a member's process is doing.
func (f *Fleet) State(name string) host.State { return f.Process(name).State() }

// Process returns the process last started under a name. It may be gone.
func (f *Fleet) Process(name string) host.Process {
	r, _ := f.find(name) // Signal and Launch report the error
	return r.Process
}

// Log returns a tail of what a member's latest process has written.
func (f *Fleet) Log(name string) host.Tail {
	r, _ := f.find(name)
	return r.log
}

func (f *Fleet) toldToEnd(name string) bool {
	r, _ := f.find(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(r.told) > 0
}

// find believes only the processes that it watches. Another command may have replaced any other.
func (f *Fleet) find(name string) (*run, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.runs[name]; r != nil && (r.watched || r.State().Alive()) {
		return r, nil
	}
	var id host.ID
	if text, err := os.ReadFile(f.Dir.PID(name)); err != nil || json.Unmarshal(text, &id) != nil {
		id = host.ID{}
	}
	on := f.Host
	site := f.Site(name)
	switch {
	case site != nil:
		on = site
	case f.Remote != nil: // and a pid of this machine means nothing
		id = host.ID{Born: "never"}
	case id.Born == "": // only its own host can tell which it is
		on = cmp.Or(f.emulated(f.Member(name)), on)
	}
	p, err := on.Find(id, f.Dir.Log(name))
	f.runs[name] = &run{Process: p, log: host.Tail{Host: f.Host, Path: f.Dir.Log(name)}}
	if err != nil && (site == nil || site.Err() == nil) {
		err = fmt.Errorf("%s is missing or damaged, and %w; stop the process by hand, and remove %s", f.Dir.PID(name), err, f.Dir.Log(name))
	}
	return f.runs[name], err
}

// Launch starts those of the processes that are gone, without waiting for them, and watches them all.
func (f *Fleet) Launch(names ...string) error {
	for _, name := range names {
		r, err := f.find(name)
		if err == nil && !r.State().Alive() {
			r, err = f.start(f.Member(name), r.log)
		}
		if err != nil {
			return startError{name: name, cause: err}
		}
		f.watch(name, r)
	}
	return nil
}

func (f *Fleet) start(m Member, log host.Tail) (*run, error) {
	how, err := m.Spec()
	if err == nil {
		err = f.Dir.Prepare()
	}
	if err != nil {
		return nil, err
	}
	on, err := f.Place(m)
	if err != nil {
		return nil, err
	}
	how.Log = log.Path
	log.Skip(0)
	p, err := on.Start(how)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(p.ID()) // plain data
	if err := os.WriteFile(f.Dir.PID(m.Name), text, 0o600); err != nil {
		return nil, errors.Join(err, host.Kill(context.Background(), p))
	}
	return &run{Process: p, log: log}, nil
}

// RunBeside runs a kctl command to its end, on the machine of a member that is stopped. It writes to that member's log.
func (f *Fleet) RunBeside(ctx context.Context, name string, args ...string) error {
	on := f.Host
	if site := f.Site(name); site != nil {
		on = site
	}
	if err := f.Dir.Prepare(); err != nil {
		return err
	}
	log := host.Tail{Host: f.Host, Path: f.Dir.Log(name)}
	log.Skip(0)
	p, err := on.Start(host.Spec{Args: args, Log: log.Path})
	if err != nil {
		return err
	}
	select {
	case <-p.Exited():
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), host.Kill(context.WithoutCancel(ctx), p))
	}
	if exit := p.Exit(); exit != (host.Exit{Known: true}) {
		return fmt.Errorf("the command for %s %v%s", Describe(name), exit, f.lastWords(name, log))
	}
	return nil
}

// Signal sends a signal, and returns the moment at which it went out. An error may wrap host.ErrGone.
func (f *Fleet) Signal(name string, signal syscall.Signal) (at clock.Stamp, err error) {
	r, err := f.find(name)
	if err == nil && r.State() != host.Gone && (signal == syscall.SIGTERM || signal == syscall.SIGKILL) {
		f.mu.Lock()
		r.told = append(r.told, signal)
		f.mu.Unlock()
	}
	if err == nil {
		at, err = r.Signal(signal)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", Describe(name), err)
	}
	return at, nil
}

// End sends a signal to those of the processes that are left, and waits until they have exited.
func (f *Fleet) End(ctx context.Context, signal syscall.Signal, names ...string) error {
	var errs []error
	for _, name := range names {
		if _, err := f.Signal(name, signal); !errors.Is(err, host.ErrGone) {
			errs = append(errs, err)
		}
		_, _ = f.Signal(name, syscall.SIGCONT) // one that is paused would not act on SIGTERM
	}
	// Signal has said why a host is out of reach. The processes elsewhere must still be waited for.
	reachable := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return f.State(name) == host.Unknown })
	return errors.Join(append(errs, f.Await(ctx, host.Gone, reachable...))...)
}

// Await waits until the processes are in a state.
func (f *Fleet) Await(ctx context.Context, want host.State, names ...string) error {
	for _, name := range names {
		err := host.Await(ctx, f.Process(name), want)
		if err != nil && f.State(name) == host.Unknown {
			return fmt.Errorf("%s is out of reach: %w", Describe(name), err)
		}
		if err != nil {
			return fmt.Errorf("%s has not %s: %w", Describe(name), [...]string{"exited", "resumed", "paused"}[want], err)
		}
	}
	return nil
}
