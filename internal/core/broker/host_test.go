package broker_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/broker"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A muteController gives one reply to every registration, and none to a heartbeat.
type muteController struct {
	api.UnimplementedControllerServer
	reply      *api.RegisterReply
	registered chan struct{}
}

func (m muteController) Register(ctx context.Context, _ *api.RegisterRequest) (*api.RegisterReply, error) {
	select {
	case m.registered <- struct{}{}:
	case <-ctx.Done():
	}
	return m.reply, nil
}

func (muteController) Heartbeat(ctx context.Context, _ *api.HeartbeatRequest) (*api.HeartbeatReply, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// serve makes controller the active one, and returns a broker's Coordinator.
func serve(t *testing.T, controller api.ControllerServer) backend.Coordinator {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := rpc.NewServer(nil)
	api.RegisterControllerServer(server, controller)
	var wg sync.WaitGroup
	wg.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(wg.Wait)
	t.Cleanup(server.Stop)

	store := memstore.New(memstore.Keys)
	store.Open(backend.Node{Addr: listener.Addr().String()}).Grant()
	return store.Open(backend.Node{ID: 1})
}

// runAgainst runs a host, and stops it once it has registered so many times.
func runAgainst(t *testing.T, reply *api.RegisterReply, registrations int) error {
	controller := muteController{reply: reply, registered: make(chan struct{})}
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		defer stop()
		for range registrations {
			select {
			case <-controller.registered:
			case <-ctx.Done():
			}
		}
	})

	opts := hostOptions()
	opts.FailureTimeout = time.Millisecond
	opts.ShutdownTimeout = 10 * time.Millisecond
	return broker.New(opts).Run(ctx, serve(t, controller))
}

// The broker registers a second time since it gets no pushes, and that shows that it has had the first reply.
func TestBrokerStopsWithoutPermissionAfterItsShutdownTimeout(t *testing.T) {
	err := runAgainst(t, &api.RegisterReply{BrokerEpoch: 1}, 2)
	if err == nil || !strings.Contains(err.Error(), "shutdown_timeout") {
		t.Errorf("got %v", err)
	}
}

func TestBrokerOfAnotherClusterExitsAndSaysWhy(t *testing.T) {
	err := runAgainst(t, &api.RegisterReply{Result: api.Refuse(api.InconsistentClusterID, "this is cluster b")}, 2)
	if err == nil || !strings.Contains(err.Error(), "this is cluster b") {
		t.Errorf("got %v", err)
	}
}

// A scriptedStore finds no controller, and answers as it is told.
type scriptedStore struct {
	backend.Coordinator
	observeErr error
	join       func() (backend.Session, error)
}

func (s scriptedStore) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		if s.observeErr != nil {
			yield(backend.Controller{}, s.observeErr)
			return
		}
		<-ctx.Done()
	}
}

func (s scriptedStore) Join(context.Context, backend.Member) (backend.Session, error) {
	return s.join()
}

// An endedSession has ended before Join returns.
type endedSession struct{}

func (endedSession) Leave(context.Context) error { return nil }

func (endedSession) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func hostOptions() broker.Options {
	return broker.Options{
		Brokers:         []broker.Identity{{ID: 1}},
		Log:             slog.New(slog.DiscardHandler),
		FailureTimeout:  time.Hour,
		ShutdownTimeout: time.Hour,
	}
}

func newPullingHost() *broker.Host {
	opts := hostOptions()
	opts.Pull = true
	return broker.New(opts)
}

func TestBrokerPausesBetweenSessionsAndStopsWhenJoinFindsTheStoreUnusable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emptied := fmt.Errorf("%w: emptied", backend.ErrUnusable)
		joins := 0
		join := func() (backend.Session, error) {
			joins++
			if joins > 20 {
				return nil, emptied
			}
			return endedSession{}, nil
		}

		began := time.Now()
		err := newPullingHost().Run(t.Context(), scriptedStore{join: join})
		if !errors.Is(err, emptied) || time.Since(began) < time.Second {
			t.Errorf("after %v it stopped with %v", time.Since(began), err)
		}
	})
}

func TestBrokerStopsWhenObserveFindsTheStoreUnusable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emptied := fmt.Errorf("%w: emptied", backend.ErrUnusable)
		join := func() (backend.Session, error) { return endedSession{}, nil }

		err := newPullingHost().Run(t.Context(), scriptedStore{observeErr: emptied, join: join})
		if !errors.Is(err, emptied) {
			t.Errorf("it stopped with %v", err)
		}
	})
}

// A forgetfulController answers every fetch with the same snapshot, of a cluster that never has the broker.
type forgetfulController struct {
	api.UnimplementedControllerServer
	update     metadata.Update
	registered chan time.Time
}

func (f forgetfulController) Register(context.Context, *api.RegisterRequest) (*api.RegisterReply, error) {
	select {
	case f.registered <- time.Now():
	default:
	}
	return &api.RegisterReply{}, nil
}

func (f forgetfulController) Fetch(_ *api.FetchRequest, stream api.Controller_FetchServer) error {
	return rpc.SendUpdate(stream.Send, rpc.Envelope{}, f.update)
}

func TestBrokerThatIsAheadOfItsControllerStops(t *testing.T) {
	host := newPullingHost()
	if err := host.View().Accept(snapshot(1, at(1, 9))); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := host.Run(ctx, serve(t, forgetfulController{update: snapshot(1, at(1, 2))}))
	if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "it is at 1:2, not 1:9") {
		t.Errorf("got %v", err)
	}
}

func TestBrokerPausesBetweenRegistrations(t *testing.T) {
	controller := forgetfulController{registered: make(chan time.Time, 5)}
	coordinator := serve(t, controller)
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()

	began := time.Now()
	wg.Go(func() { _ = broker.New(hostOptions()).Run(ctx, coordinator) })
	var last time.Time
	for range 5 {
		last = <-controller.registered
	}

	// This is a lower bound, which no slow machine can break.
	if took := last.Sub(began); took < 200*time.Millisecond {
		t.Errorf("5 registrations took %v", took)
	}
}
