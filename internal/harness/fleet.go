package harness

import (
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
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/hosting"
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
	// Primary says that it leads a store which elects no other.
	Primary bool
	// Spec says how to start the process. The fleet adds the log.
	Spec func() (host.Spec, error)
	// Explain, if not nil, may find in the end of the process's output why it failed.
	Explain func(output string) error
}

// Has says whether the member has a role.
func (m Member) Has(role spec.Role) bool { return slices.Contains(m.Roles, role) }

// A Fleet is the processes that run from one directory. Each has a log there, and a file with its pid, by which
// a later command finds it. Once the hosts and the members are set, it is safe for concurrent use.
type Fleet struct {
	Dir datadir.Dir
	// Host is this machine, which can read the log of every process wherever that runs.
	Host host.Host
	// Hosts are where the processes run.
	Hosts   hosting.Hosts
	Members []Member

	mu sync.Mutex
	// network is what the hosts have been asked to emulate.
	network spec.Network
	runs    map[string]*run
	exits   []record.Exit
	// failed ends when a process does that was not told to. Its cause is the error.
	failed context.Context
	fail   context.CancelCauseFunc
	// peaks has the most memory that any process of each role has been seen to use.
	peaks map[spec.Role]int64
}

// A run is a member's latest process.
type run struct {
	host.Process
	// log begins where this process began to write.
	log host.Tail
	// watched says that the fleet waits for the exit, and excused that the exit is no failure however it came.
	watched, excused bool
	// told has each SIGTERM and SIGKILL that the process was sent.
	told []syscall.Signal
}

// NewFleet returns a fleet on loopback, without members.
func NewFleet(dir string, here host.Host) *Fleet {
	f := &Fleet{
		Dir:   datadir.Dir(dir),
		Host:  here,
		Hosts: hosting.Loopback(datadir.Dir(dir), here),
		runs:  map[string]*run{},
		peaks: map[spec.Role]int64{},
	}
	f.failed, f.fail = context.WithCancelCause(context.Background())
	return f
}

// Member returns the member of a name, or the zero value.
func (f *Fleet) Member(name string) Member {
	for _, m := range f.Members {
		if m.Name == name {
			return m
		}
	}
	return Member{}
}

// Names lists the members that have one of the roles, or all if none is given.
func (f *Fleet) Names(roles ...spec.Role) []string {
	var names []string
	for _, m := range f.Members {
		if len(roles) == 0 || slices.ContainsFunc(roles, m.Has) {
			names = append(names, m.Name)
		}
	}
	return names
}

// Running is Names, without the members that are gone, paused, isolated or on their way out.
func (f *Fleet) Running(roles ...spec.Role) []string {
	return slices.DeleteFunc(f.Names(roles...), func(name string) bool { return !f.Runs(name) })
}

// Runs says whether a process is running, is not isolated, and has not been told to end.
func (f *Fleet) Runs(name string) bool {
	return f.State(name) == host.Running && !f.ToldToEnd(name) && !f.Faults().Isolated(name)
}

// Live returns the running members that are brokers.
func (f *Fleet) Live() []Member {
	var live []Member
	for _, m := range f.Members {
		if m.Has(spec.RoleBroker) && f.Runs(m.Name) {
			live = append(live, m)
		}
	}
	return live
}

// Unreachable is Names, with only the members whose host is out of reach.
func (f *Fleet) Unreachable(roles ...spec.Role) []string {
	return f.inState(host.Unknown, f.Names(roles...))
}

// Stopped lists the members that are known to have no process.
func (f *Fleet) Stopped() []string {
	return f.inState(host.Gone, f.Names())
}

// AllStopped says whether no member has a process.
func (f *Fleet) AllStopped() bool {
	return len(f.Stopped()) == len(f.Members)
}

func (f *Fleet) inState(state host.State, names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return f.State(name) != state })
}

// State returns what a member's process is doing.
func (f *Fleet) State(name string) host.State { return f.Process(name).State() }

// Primary names the member that leads a store which elects no other. For any other store it returns "".
func (f *Fleet) Primary() string {
	for _, m := range f.Members {
		if m.Primary {
			return m.Name
		}
	}
	return ""
}

// Process returns the process last started under a name. It may be gone.
func (f *Fleet) Process(name string) host.Process { return f.latest(name).Process }

// Log returns a tail of what a member's latest process has written.
func (f *Fleet) Log(name string) host.Tail { return f.latest(name).log }

// ToldToEnd says whether a process has had SIGTERM or SIGKILL since it was last started.
func (f *Fleet) ToldToEnd(name string) bool {
	r := f.latest(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(r.told) > 0
}

// latest is find for a caller that only looks. Signal and Launch report the error that it drops.
func (f *Fleet) latest(name string) *run {
	r, _ := f.find(name)
	return r
}

// find returns a member's latest run, even beside an error. A process that the fleet does not watch is looked up
// again once it is gone, since another command may have replaced it.
func (f *Fleet) find(name string) (*run, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.runs[name]
	if known != nil && (known.watched || known.State().Alive()) {
		return known, nil
	}

	sought := f.Member(name).process()
	// A directory can hold the files of a process that is no member.
	sought.Name = name
	process, err := f.Hosts.Find(sought, f.readPID(name))
	found := &run{Process: process, log: f.wholeLog(name)}
	f.runs[name] = found
	return found, err
}

func (f *Fleet) wholeLog(name string) host.Tail {
	return host.Tail{Host: f.Host, Path: f.Dir.Log(name)}
}

// readPID returns the zero ID if the file is missing or damaged.
func (f *Fleet) readPID(name string) host.ID {
	text, err := os.ReadFile(f.Dir.PID(name))
	if err != nil {
		return host.ID{}
	}
	var id host.ID
	if err := json.Unmarshal(text, &id); err != nil {
		return host.ID{}
	}
	return id
}

func (f *Fleet) writePID(name string, id host.ID) error {
	text, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return os.WriteFile(f.Dir.PID(name), text, 0o600)
}

// Launch starts those of the processes that are gone, without waiting for them, and watches them all.
func (f *Fleet) Launch(names ...string) error {
	for _, name := range names {
		r, err := f.findOrStart(name)
		if err != nil {
			return startError{name: name, cause: err}
		}
		f.watch(name, r)
	}
	return nil
}

func (f *Fleet) findOrStart(name string) (*run, error) {
	r, err := f.find(name)
	if err != nil {
		return nil, err
	}
	if r.State().Alive() {
		return r, nil
	}
	return f.start(f.Member(name), r.log)
}

func (f *Fleet) start(m Member, log host.Tail) (*run, error) {
	how, err := m.Spec()
	if err != nil {
		return nil, err
	}
	if err := f.Dir.Prepare(); err != nil {
		return nil, err
	}
	on, err := f.Place(m)
	if err != nil {
		return nil, err
	}

	how.Log = log.Path
	log.Skip(0)
	process, err := on.Start(how)
	if err != nil {
		return nil, err
	}
	if err := f.writePID(m.Name, process.ID()); err != nil {
		return nil, errors.Join(err, host.Kill(context.Background(), process))
	}
	return &run{Process: process, log: log}, nil
}

// RunBeside runs a kctl command to its end, on the machine of a member that is stopped.
// The command writes to that member's log.
func (f *Fleet) RunBeside(ctx context.Context, name string, args ...string) error {
	if err := f.Dir.Prepare(); err != nil {
		return err
	}
	log := f.wholeLog(name)
	log.Skip(0)
	process, err := f.Machine(name).Start(host.Spec{Args: args, Log: log.Path})
	if err != nil {
		return err
	}

	select {
	case <-process.Exited():
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), host.Kill(context.WithoutCancel(ctx), process))
	}
	success := host.Exit{Known: true}
	if exit := process.Exit(); exit != success {
		return fmt.Errorf("the command for %s %v%s", Describe(name), exit, f.causeInLog(name, log))
	}
	return nil
}

// Signal sends a signal, and returns the moment at which it went out. An error may wrap host.ErrGone.
func (f *Fleet) Signal(name string, signal syscall.Signal) (clock.Stamp, error) {
	r, err := f.find(name)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", Describe(name), err)
	}
	ends := signal == syscall.SIGTERM || signal == syscall.SIGKILL
	if ends && r.State() != host.Gone {
		f.mu.Lock()
		r.told = append(r.told, signal)
		f.mu.Unlock()
	}
	at, err := r.Signal(signal)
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
		// A process that is paused would not act on SIGTERM.
		_, _ = f.Signal(name, syscall.SIGCONT)
	}

	// Signal has said why a host is out of reach. The processes elsewhere must still be waited for.
	var reachable []string
	for _, name := range names {
		if f.State(name) != host.Unknown {
			reachable = append(reachable, name)
		}
	}
	errs = append(errs, f.Await(ctx, host.Gone, reachable...))
	return errors.Join(errs...)
}

// verbOfState says what a process has done to be in a state.
var verbOfState = map[host.State]string{host.Gone: "exited", host.Running: "resumed", host.Paused: "paused"}

// Await waits until the processes are in a state.
func (f *Fleet) Await(ctx context.Context, want host.State, names ...string) error {
	for _, name := range names {
		err := host.Await(ctx, f.Process(name), want)
		if err == nil {
			continue
		}
		if f.State(name) == host.Unknown {
			return fmt.Errorf("%s is out of reach: %w", Describe(name), err)
		}
		return fmt.Errorf("%s has not %s: %w", Describe(name), verbOfState[want], err)
	}
	return nil
}
