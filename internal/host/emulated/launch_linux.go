package emulated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

// The descriptors that a supervisor inherits.
const (
	lockFD   = 3 + iota // the run directory, which stays locked for as long as the supervisor lives
	reportFD            // a pipe that the supervisor closes when it is ready, or writes to if it cannot start
	ownerFD             // a pipe whose other end closes when the process that owns the network ends
)

// runDir holds the control socket. Only its owner may enter, since whoever reaches the socket can start processes.
func runDir(dir string) string { return filepath.Join(dir, "run", "network") }

// socketPath goes through an open run directory, since a socket's path may have only 108 bytes.
func socketPath(run uintptr) string { return fmt.Sprintf("/proc/self/fd/%d/control", run) }

// launch starts a supervisor, unless a detached one has the directory, to which it attaches.
func launch(ctx context.Context, o Options) (*Network, error) {
	run, err := openRunDir(o.Dir)
	if err != nil {
		return nil, err
	}
	defer run.Close()

	for {
		err := unix.Flock(int(run.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return spawn(ctx, o, run)
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("lock %s: %w", run.Name(), err)
		}

		n, err := Attach(ctx, o.Dir)
		if !errors.Is(err, ErrNotRunning) {
			return n, err
		}
		// The supervisor that holds the lock does not answer, so it is starting or ending.
		if !wait.For(ctx, 10*time.Millisecond) {
			return nil, fmt.Errorf("wait for the other network in %s: %w", o.Dir, context.Cause(ctx))
		}
	}
}

// openRunDir creates the directories that a supervisor needs, and opens the run directory.
func openRunDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(runDir(dir), 0o700); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(logPath(dir)), 0o700); err != nil {
		return nil, err
	}
	run, err := os.Open(runDir(dir))
	if err != nil {
		return nil, err
	}
	if err := run.Chmod(0o700); err != nil {
		_ = run.Close()
		return nil, err
	}
	return run, nil
}

// spawn starts a supervisor, which inherits the lock on the run directory, and connects to it.
func spawn(ctx context.Context, o Options, run *os.File) (*Network, error) {
	reportReader, reportWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reportReader.Close()
	ownerReader, ownerWriter, err := os.Pipe()
	if err != nil {
		_ = reportWriter.Close()
		return nil, err
	}

	supervisor, err := execSupervisor(o, []*os.File{run, reportWriter, ownerReader})
	// The supervisor has its own copies of these two ends.
	_ = reportWriter.Close()
	_ = ownerReader.Close()
	if err != nil {
		_ = ownerWriter.Close()
		return nil, err
	}

	n, err := awaitSupervisor(ctx, o.Dir, reportReader)
	if err != nil {
		_ = ownerWriter.Close()
		_ = host.Kill(context.WithoutCancel(ctx), supervisor)
		return nil, err
	}
	n.supervisor = supervisor
	n.ownerPipe = ownerWriter
	return n, nil
}

// execSupervisor runs this binary in a new user namespace, where it may make network namespaces without being root.
func execSupervisor(o Options, inherited []*os.File) (host.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	settings, err := json.Marshal(o.Settings)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath(o.Dir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(self, Command, string(settings), strconv.FormatBool(o.Detach), o.Dir)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.ExtraFiles = inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:      true, // A session of its own keeps the terminal's Ctrl-C away.
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW},
	}
	if err := cmd.Start(); err != nil {
		return nil, namespaceRefused("user", err)
	}
	return host.Child(cmd), nil
}

func awaitSupervisor(ctx context.Context, dir string, report *os.File) (*Network, error) {
	stop := context.AfterFunc(ctx, func() { _ = report.Close() })
	defer stop()
	reason, err := io.ReadAll(report)
	if err != nil {
		return nil, fmt.Errorf("start the emulated network: %w", errors.Join(context.Cause(ctx), err))
	}
	if len(reason) > 0 {
		return nil, errors.New(string(reason))
	}

	n, err := dial(ctx, dir)
	if errors.Is(err, ErrNotRunning) {
		return nil, fmt.Errorf("the emulated network ended as it started; see %s", logPath(dir))
	}
	return n, err
}

// dial connects to the supervisor in a directory, or returns ErrNotRunning.
func dial(ctx context.Context, dir string) (*Network, error) {
	conn, err := dialControlSocket(ctx, dir)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, ErrNotRunning
	}
	if err != nil {
		return nil, fmt.Errorf("reach the emulated network in %s: %w", dir, err)
	}

	n := &Network{client: rpc.NewClient(conn)}
	n.about.Options.Dir = dir // A failed greeting names the log in this directory.
	about, err := call[greeting](ctx, n, "Greet", none{})
	if err != nil {
		_ = n.client.Close()
		return nil, err
	}
	n.about = about
	n.supervisor, err = new(host.Loopback).Find(about.Supervisor, "")
	return n, err
}

func dialControlSocket(ctx context.Context, dir string) (net.Conn, error) {
	run, err := os.Open(runDir(dir))
	if err != nil {
		return nil, err
	}
	defer run.Close()
	return new(net.Dialer).DialContext(ctx, "unix", socketPath(run.Fd()))
}
