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

	// largeSlots is how many large requests and replies may be in memory at once.
	largeSlots = 4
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

	// Each limit has a default in place of zero.
	MaxConnections int
	IdleTimeout    time.Duration // between requests
	IOTimeout      time.Duration // for the rest of a request to arrive, and for a reply to be taken
}

// A Server is one Kafka port.
type Server struct {
	opts   Options
	routes map[int16]route
	large  chan struct{}

	mu    sync.Mutex
	conns map[net.Conn]time.Time // since when each is idle; zero during a request
}

// New returns a server.
func New(opts Options) *Server {
	opts.MaxConnections = cmp.Or(opts.MaxConnections, defaultMaxConnections)
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, defaultIdleTimeout)
	opts.IOTimeout = cmp.Or(opts.IOTimeout, defaultIOTimeout)
	s := &Server{opts: opts, large: make(chan struct{}, largeSlots), conns: map[net.Conn]time.Time{}}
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
		switch {
		case errors.Is(err, net.ErrClosed):
			return err
		case err != nil:
			s.opts.Log.Warn("cannot accept a Kafka client", "error", err)
			wait.For(ctx, acceptPause)
		case s.admit(conn):
			wg.Go(func() {
				defer s.drop(conn)
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				level, reason := slog.LevelDebug, s.converse(ctx, conn)
				if errors.Is(reason, errPastLimit) && ctx.Err() == nil {
					level = slog.LevelWarn // the client learns only that the connection closed
				}
				s.opts.Log.Log(ctx, level, "closed a Kafka connection", "client", conn.RemoteAddr(), "reason", reason)
			})
		default:
			_ = conn.Close()
		}
	}
}

// admit makes room by closing the connection that has been idle longest, so that forgotten ones
// cannot lock clients out. It fails if all are busy.
func (s *Server) admit(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.opts.MaxConnections {
		var oldest net.Conn
		for other, since := range s.conns {
			if !since.IsZero() && (oldest == nil || since.Before(s.conns[oldest])) {
				oldest = other
			}
		}
		if oldest == nil {
			return false
		}
		delete(s.conns, oldest)
		_ = oldest.Close()
	}
	s.conns[conn] = time.Now()
	return true
}

func (s *Server) setIdleSince(conn net.Conn, since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, admitted := s.conns[conn]; admitted {
		s.conns[conn] = since
	}
}

func (s *Server) drop(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, conn)
	_ = conn.Close()
}
