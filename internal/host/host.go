// Package host is where processes run. Nothing else starts or signals a process, picks a port,
// or reads a process's usage.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/wait"
)

// ErrGone means that the process has exited.
var ErrGone = errors.New("the process is not running")

// A Host is a machine, as far as a cluster needs one. It is safe for concurrent use.
type Host interface {
	// Addr is where its processes listen, and are reached.
	Addr() netip.Addr
	// Ports returns free ports for servers that start later, and may restart on them.
	Ports(n int) ([]int, error)
	Start(Spec) (Process, error)
	// Find returns a process that an earlier command started, and that may be gone. If the ID is not
	// known, Find looks for the process that writes to the log.
	Find(id ID, log string) (Process, error)
	// Open reads a log or a trace.
	Open(path string) (io.ReadSeekCloser, error)
	// Close gives up the ports, and kills the processes unless they were detached.
	Close() error
}

// A Dialer opens a TCP connection to one of a cluster's addresses.
type Dialer = func(ctx context.Context, addr string) (net.Conn, error)

// Dial is the Dialer for hosts that this machine reaches by itself.
func Dial(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// Spec describes a process to start.
type Spec struct {
	Path string // empty for this binary
	Args []string
	Env  []string // beside this process's own
	Dir  string   // empty for this process's own
	Log  string   // the file that its output is appended to
	// Ports are checked to be free before the start, for programs that do not report a taken port clearly.
	Ports []int
	// Launcher says that the process leaves its work to its descendants. See [ID.Launcher].
	Launcher bool
}

// A Process is a process that kctl started. Another process that reuses its pid is never mistaken for it.
type Process interface {
	ID() ID
	State() State
	// Signal returns the moment of sending, or ErrGone.
	Signal(syscall.Signal) (clock.Stamp, error)
	// Exited closes when the process is gone or its host is lost. After that, Exit says which, and how it ended.
	Exited() <-chan struct{}
	Exit() Exit
	// Usage is zero once the process is gone.
	Usage() Usage
}

// An ID is a pid together with the process's start time, which tells the process from a later user of the pid.
type ID struct {
	PID  int    `json:"pid"`
	Born string `json:"born"`
	// Launcher says that the process and its descendants are one member. They are paused, resumed and killed
	// together, and the usage is that of the descendants.
	Launcher bool `json:"launcher,omitempty"`
}

// State is what a process is doing.
type State int

// The states of a process.
const (
	Gone State = iota
	Running
	Paused
	// Unknown is the state of a process whose host is out of reach.
	Unknown
)

func (s State) String() string {
	switch s {
	case Gone:
		return "stopped"
	case Running:
		return "running"
	case Paused:
		return "paused"
	default:
		return "unknown"
	}
}

// Alive says whether the process is known to exist.
func (s State) Alive() bool { return s == Running || s == Paused }

// An Exit is how a process ended. Only the command that started it can know.
type Exit struct {
	Known  bool
	Code   int
	Signal syscall.Signal // 0 unless a signal killed the process
	// Lost says why the process's host is out of reach, if it is.
	Lost string
}

func (e Exit) String() string {
	switch {
	case e.Lost != "":
		return "is out of reach: " + e.Lost
	case !e.Known:
		return "exited"
	case e.Signal != 0:
		return fmt.Sprintf("died of signal %d (%v)", e.Signal, e.Signal)
	}
	return fmt.Sprintf("exited with status %d", e.Code)
}

// Usage is what a process has consumed so far.
type Usage struct {
	CPU     time.Duration
	PeakRSS int64
}

// Await waits until a process is in a state, or returns ErrGone if it exits instead. It fails if the host is lost.
// Await polls for every state but Gone, so nothing that is measured may depend on when it returns.
func Await(ctx context.Context, p Process, want State) error {
	for want != Gone && p.State().Alive() {
		if p.State() == want {
			return nil
		}
		if !wait.For(ctx, pollInterval) {
			return context.Cause(ctx)
		}
	}

	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.Exited():
	}
	if lost := p.Exit().Lost; lost != "" {
		return errors.New(lost)
	}
	if want != Gone {
		return ErrGone
	}
	return nil
}

// Kill sends SIGKILL and waits until the process is gone.
func Kill(ctx context.Context, p Process) error {
	_, err := p.Signal(syscall.SIGKILL)
	if err != nil && !errors.Is(err, ErrGone) {
		return err
	}
	return Await(ctx, p, Gone)
}

// Addr returns the address of one of a host's ports.
func Addr(h Host, port int) string {
	return netip.AddrPortFrom(h.Addr(), uint16(port)).String()
}
