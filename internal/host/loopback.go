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

// guardScript waits for its input to close, and then kills its own process group. It ignores the
// SIGHUP that the kernel sends to an orphaned group that has a paused member.
const guardScript = `trap '' HUP INT TERM; read _; kill -s KILL 0`

// Loopback is this machine. The zero value is ready, and its processes never outlive this one, even if
// it gets SIGKILL: they join the process group of a small guard, which holds the other end of a pipe from us.
type Loopback struct {
	// Detach lets the processes live on instead.
	Detach bool
	// Also is another address of this machine, on which its ports must be free too.
	Also netip.Addr

	mu      sync.Mutex
	pool    pool
	guard   *exec.Cmd
	leash   io.Closer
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
	for _, port := range spec.Ports {
		if !slices.Contains(l.pool.given, port) { // those were tried a moment ago
			if err := l.try(port); err != nil {
				return nil, fmt.Errorf("its port %d is taken (%w); stop what listens there, which `lsof -i :%[1]d` shows", port, err)
			}
		}
	}
	if l.Detach {
		return start(spec, &syscall.SysProcAttr{Setsid: true})
	}
	if err := l.postGuard(); err != nil {
		return nil, fmt.Errorf("start the process guard: %w", err)
	}
	p, err := start(spec, &syscall.SysProcAttr{Setpgid: true, Pgid: l.guard.Process.Pid})
	if err == nil {
		l.started = append(slices.DeleteFunc(l.started, func(p Process) bool { return p.State() == Gone }), p)
	}
	return p, err
}

func (l *Loopback) postGuard() (err error) {
	if l.guard != nil {
		return nil
	}
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if l.leash, err = guard.StdinPipe(); err != nil {
		return err
	}
	if err = guard.Start(); err == nil {
		l.guard = guard
	}
	return err
}

func start(spec Spec, attr *syscall.SysProcAttr) (_ Process, err error) {
	if spec.Path == "" {
		if spec.Path, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("find this program: %w", err)
		}
	}
	log, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Dir = spec.Dir
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), spec.Env...), log, log, attr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return Child(cmd), nil
}

// Child takes over the wait for a command that has started.
func Child(cmd *exec.Cmd) Process {
	// Until it is reaped the pid cannot be reused, so this is our child's time of birth.
	return Watch(Identify(cmd.Process.Pid), func() Exit {
		_ = cmd.Wait() // the status says it all
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			return Exit{Known: true, Signal: status.Signal()}
		}
		return Exit{Known: true, Code: cmd.ProcessState.ExitCode()}
	})
}

// Find implements Host.
func (*Loopback) Find(id ID, log string) (Process, error) {
	if id.Born != "" {
		return adopt(id), nil
	}
	file, err := os.Stat(log)
	if errors.Is(err, fs.ErrNotExist) {
		return adopt(ID{}), nil
	} else if err == nil {
		id.PID, err = writerOf(file)
		id.Born, _ = inspect(id.PID)
	}
	return adopt(id), err
}

// Close implements Host.
func (l *Loopback) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.guard != nil {
		_ = l.leash.Close()
		_ = l.guard.Wait() // it dies by its own signal
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var errs []error
	for _, p := range l.started {
		errs = append(errs, Kill(ctx, p))
	}
	for _, claim := range l.pool.claims {
		errs = append(errs, claim.Close())
	}
	l.pool, l.guard, l.started = pool{}, nil, nil
	return errors.Join(errs...)
}
