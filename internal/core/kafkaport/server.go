// Package kafkaport serves Kafka's metadata and admin requests on a broker. It answers reads from the
// broker's own view, forwards changes to the controller, and refuses producers and consumers.
package kafkaport

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/wait"
)

const (
	defaultMaxConnections = 1024
	defaultIdleTimeout    = 10 * time.Minute
	defaultIOTimeout      = 30 * time.Second

	// acceptPause lets a shortage of file descriptors pass.
	acceptPause = 100 * time.Millisecond
)

// Options configures a Server.
type Options struct {
	// Broker is the id that clients are told to send changes to, while it is active.
	Broker     metadata.BrokerID
	View       *metadata.State
	Controller Controller
	// Voters has the address of each node with the controller role.
	Voters map[int32]string
	// SharedLog says that positions count on from one controller epoch to the next.
	SharedLog bool
	// UncleanElection is shown as the default of a topic's unclean.leader.election.enable.
	UncleanElection bool
	Log             *slog.Logger

	// Each of the following limits has a default in place of zero.

	MaxConnections int
	// IdleTimeout bounds the time between two requests.
	IdleTimeout time.Duration
	// IOTimeout bounds the time for the rest of a request to arrive, and for a reply to be taken.
	IOTimeout time.Duration
}

// A Server is one Kafka port.
type Server struct {
	opts       Options
	routes     map[int16]route
	conns      *connections
	largeSlots chan struct{}
}

// New returns a server.
func New(opts Options) *Server {
	opts.MaxConnections = cmp.Or(opts.MaxConnections, defaultMaxConnections)
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, defaultIdleTimeout)
	opts.IOTimeout = cmp.Or(opts.IOTimeout, defaultIOTimeout)

	s := &Server{
		opts:       opts,
		conns:      &connections{limit: opts.MaxConnections, idleSince: map[net.Conn]time.Time{}},
		largeSlots: make(chan struct{}, largeSlots),
	}
	s.routes = s.newRoutes()
	return s
}

// Serve answers clients until ctx ends. It then closes the listener and every connection.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})

	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return err
		}
		if err != nil {
			s.opts.Log.Warn("cannot accept a Kafka client", "error", err)
			wait.For(ctx, acceptPause)
			continue
		}

		admitted := s.conns.admit(conn)
		if !admitted {
			_ = conn.Close()
			continue
		}
		wg.Go(func() { s.serveConn(ctx, conn) })
	}
}

func (s *Server) serveConn(ctx context.Context, conn net.Conn) {
	defer s.conns.close(conn)
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stopWatching()

	reason := s.answerRequests(ctx, conn)

	// The client learns only that its connection has closed, so the log must show a limit that it ran into.
	level := slog.LevelDebug
	if errors.Is(reason, errPastLimit) && ctx.Err() == nil {
		level = slog.LevelWarn
	}
	s.opts.Log.Log(ctx, level, "closed a Kafka connection", "client", conn.RemoteAddr(), "reason", reason)
}
