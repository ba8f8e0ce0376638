package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Loopback is this machine. The zero value is ready for use, and a guard keeps its processes from outliving this one.
type Loopback struct {
	// Detach lets the processes live on after this one.
	Detach bool
	// Also is another address of this machine, on which its ports must be free too.
	Also netip.Addr

	mu      sync.Mutex
	pool    portPool
	guard   *guard // nil until the first process that is not detached
	started []Process
}

// Addr implements Host.
func (*Loopback) Addr() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// Open implements Host.
func (*Loopback) Open(path string) (io.ReadSeekCloser, error) { return os.Open(path) }

// Start implements Host.
func (l *Loopback) Start(spec Spec) (Process, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.checkPorts(spec.Ports); err != nil {
		return nil, err
	}
	if l.Detach {
		return start(spec, &syscall.SysProcAttr{Setsid: true})
	}

	if l.guard == nil {
		g, err := startGuard(killScript)
		if err != nil {
			return nil, fmt.Errorf("start the process guard: %w", err)
		}
		l.guard = g
	}
	p, err := start(spec, &syscall.SysProcAttr{Setpgid: true, Pgid: l.guard.processGroup()})
	if err != nil {
		return nil, err
	}
	l.started = slices.DeleteFunc(l.started, func(p Process) bool { return p.State() == Gone })
	l.started = append(l.started, p)
	return p, nil
}

func start(spec Spec, attr *syscall.SysProcAttr) (Process, error) {
	if spec.Path == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, fmt.Errorf("find this program: %w", err)
		}
		spec.Path = self
	}
	log, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Dir = spec.Dir
	cmd.Env = append(os.Environ(), spec.Env...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = attr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return child(cmd, spec.Launcher), nil
}

// Child takes over the wait for a command that has started.
func Child(cmd *exec.Cmd) Process { return child(cmd, false) }

func child(cmd *exec.Cmd, isLauncher bool) Process {
	// A pid cannot be reused until its process is reaped, so this identifies our own child.
	id := Identify(cmd.Process.Pid)
	id.Launcher = isLauncher
	return Watch(id, func() Exit {
		_ = cmd.Wait() // The error only repeats the status.
		status := cmd.ProcessState.Sys().(syscall.WaitStatus)
		if status.Signaled() {
			return Exit{Known: true, Signal: status.Signal()}
		}
		return Exit{Known: true, Code: cmd.ProcessState.ExitCode()}
	})
}

// Find implements Host. It returns a process even with an error, and that process is gone.
func (*Loopback) Find(id ID, log string) (Process, error) {
	if id.Born != "" {
		return adopt(id), nil
	}
	file, err := os.Stat(log)
	if errors.Is(err, fs.ErrNotExist) {
		return adopt(ID{}), nil
	}
	if err != nil {
		return adopt(id), err
	}
	pid, err := findLogWriter(file)
	found := Identify(pid)
	found.Launcher = pid != 0 && len(childrenByParent()[pid]) > 0
	return adopt(found), err
}

// Close implements Host.
func (l *Loopback) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var errs []error

	// A launcher's descendants may have left the guard's group, and can be found only while the launcher lives.
	for _, p := range l.started {
		if p.ID().Launcher {
			errs = append(errs, Kill(ctx, p))
		}
	}
	if l.guard != nil {
		l.guard.release()
		l.guard = nil
	}
	for _, p := range l.started {
		errs = append(errs, Kill(ctx, p))
	}
	l.started = nil

	for _, reservation := range l.pool.reservations {
		errs = append(errs, reservation.Close())
	}
	l.pool = portPool{}
	return errors.Join(errs...)
}
