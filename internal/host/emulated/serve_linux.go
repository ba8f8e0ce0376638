package emulated

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Serve is the supervisor that Start runs as `kctl emulate SETTINGS DETACH DIR`. The process must exit when Serve
// returns: only that ends its threads, and with them the namespaces.
func Serve(ctx context.Context, args []string) error {
	o, err := parseServeArgs(args)
	if err != nil {
		return err
	}
	for _, fd := range []int{lockFD, reportFD, ownerFD} {
		unix.CloseOnExec(fd)
	}
	// A thread that sleeps in a system call keeps its place in Go's scheduler for a while,
	// and the switch must never wait for a place.
	runtime.GOMAXPROCS(8)

	ctx, stop := signal.NotifyContext(ctx, unix.SIGTERM, unix.SIGINT)
	defer stop()
	if !o.Detach {
		go func() {
			awaitOwnerExit()
			stop()
		}()
	}

	s, err := newSupervisor(o)
	if err != nil {
		reportFailure(err)
		return err
	}
	control, err := listenOnControlSocket()
	if err != nil {
		reportFailure(err)
		return err
	}
	reportReady()
	return s.serve(ctx, control)
}

func parseServeArgs(args []string) (Options, error) {
	if len(args) != 3 {
		return Options{}, errors.New("kctl runs this command itself, for an emulated network")
	}
	o := Options{Detach: args[1] == "true", Dir: args[2]}
	err := json.Unmarshal([]byte(args[0]), &o.Settings)
	return o, err
}

func awaitOwnerExit() {
	_, _ = io.Copy(io.Discard, os.NewFile(ownerFD, "owner"))
}

func reportFailure(err error) {
	_, _ = unix.Write(reportFD, []byte(err.Error()))
	_ = unix.Close(reportFD)
}

func reportReady() {
	_ = unix.Close(reportFD)
}

func listenOnControlSocket() (*net.UnixListener, error) {
	path := socketPath(lockFD)
	_ = os.Remove(path) // A supervisor that was killed leaves its socket behind.
	return net.ListenUnix("unix", &net.UnixAddr{Name: path})
}

// serve answers clients until ctx ends, and then shuts the network down.
func (s *supervisor) serve(ctx context.Context, control *net.UnixListener) error {
	server := rpc.NewServer()
	if err := server.RegisterName("Network", s); err != nil {
		return err
	}

	context.AfterFunc(ctx, func() { _ = control.Close() })
	var clients sync.WaitGroup
	accept(control.AcceptUnix, func(conn *net.UnixConn) {
		clients.Go(func() { serveClient(ctx, server, conn) })
	})

	err := s.shutDown()
	clients.Wait()
	return err
}

// serveClient takes no new calls once ctx has ended. It still answers the calls under way,
// so that the client learns how its processes ended.
func serveClient(ctx context.Context, server *rpc.Server, conn *net.UnixConn) {
	stop := context.AfterFunc(ctx, func() {
		_ = conn.CloseRead()
		_ = conn.SetWriteDeadline(time.Now().Add(10 * time.Second))
	})
	defer stop()
	server.ServeConn(conn)
}

// accept hands over a listener's connections until it is closed.
func accept[Conn net.Conn](next func() (Conn, error), handle func(Conn)) {
	for {
		conn, err := next()
		switch {
		case err == nil:
			handle(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			// The process is out of descriptors until a connection ends.
			time.Sleep(10 * time.Millisecond)
		}
	}
}
