package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"path/filepath"

	"github.com/hashicorp/yamux"

	"github.com/kctl/kctl/internal/host"
)

// Command is the hidden command of this binary that runs Serve.
const Command = "host-agent"

// Serve runs an agent on the standard streams until they close or fall silent, or ctx ends. It then kills what it has
// started, and deletes those clusters' files, unless they were to be kept.
func Serve(ctx context.Context, dir string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &Agent{
		ctx:       ctx,
		dir:       filepath.Clean(dir),
		sites:     map[string]*host.Loopback{},
		processes: map[host.ID]host.Process{},
	}
	server := rpc.NewServer()
	if err := server.Register(a); err != nil {
		return err
	}

	fmt.Println(agentReady)
	session, err := yamux.Server(pipe{Reader: os.Stdin, WriteCloser: os.Stdout}, sessionConfig())
	if err != nil {
		return err
	}
	// Nothing waits for the session to end: its read of a silent input cannot be interrupted,
	// and the process is about to exit.
	a.acceptStreams(session, server)

	cancel()
	a.tools.Wait()
	return a.leaveAllSites()
}

// acceptStreams returns when the session or the agent ends. The first stream carries the client's calls,
// and each later one is a connection to forward.
func (a *Agent) acceptStreams(session *yamux.Session, server *rpc.Server) {
	calls, err := session.AcceptStreamWithContext(a.ctx)
	if err != nil {
		return
	}
	go server.ServeConn(calls)

	for {
		stream, err := session.AcceptStreamWithContext(a.ctx)
		if err != nil {
			return
		}
		go a.forward(stream)
	}
}

// forward connects a stream to the address on its first line. It answers with an empty line, or with an error.
func (a *Agent) forward(stream net.Conn) {
	defer stream.Close()
	addr, _ := readLine(stream)
	conn, err := host.Dial(a.ctx, addr)
	if err != nil {
		fmt.Fprintln(stream, err)
		return
	}
	fmt.Fprintln(stream)

	// The goroutine ends with the stream.
	go func() {
		_, _ = io.Copy(conn, stream)
		_ = conn.Close()
	}()
	_, _ = io.Copy(stream, conn)
}

// leaveAllSites kills the processes and deletes the files of each site that is not kept.
func (a *Agent) leaveAllSites() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var errs []error
	for name, site := range a.sites {
		if site.Detach {
			errs = append(errs, site.Close())
		} else {
			errs = append(errs, a.closeAndPurge(name, site))
		}
	}
	clear(a.sites)
	return errors.Join(errs...)
}
