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

// A mute controller gives one reply to every registration, and none to a heartbeat.
type mute struct {
	api.UnimplementedControllerServer
	reply      *api.RegisterReply
	registered chan struct{}
}

func (m mute) Register(ctx context.Context, _ *api.RegisterRequest) (*api.RegisterReply, error) {
	select {
	case m.registered <- struct{}{}:
	case <-ctx.Done():
	}
	return m.reply, nil
}

func (mute) Heartbeat(ctx context.Context, _ *api.HeartbeatRequest) (*api.HeartbeatReply, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// serve makes controller the active one, and returns a broker's Coordinator.
func serve(t *testing.T, controller api.ControllerServer) backend.Coordinator {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, store := rpc.NewServer(nil), memstore.New(memstore.Keys)
	api.RegisterControllerServer(server, controller)
	store.Open(backend.Node{Addr: listener.Addr().String()}).Grant()
	var wg sync.WaitGroup
	wg.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(wg.Wait)
	t.Cleanup(server.Stop)
	return store.Open(backend.Node{ID: 1})
}

// runAgainst runs a host, and stops it once it has registered so many times.
func runAgainst(t *testing.T, reply *api.RegisterReply, registrations int) error {
	controller := mute{reply: reply, registered: make(chan struct{})}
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
	return broker.New(broker.Options{
		Brokers: []broker.Identity{{ID: 1}}, Log: slog.New(slog.DiscardHandler), FailureTimeout: time.Millisecond, ShutdownTimeout: 10 * time.Millisecond,
	}).Run(ctx, serve(t, controller))
}

// The second registration, which the silence brings about, shows that the first was answered.
func TestBrokerStopsWithoutLeaveAfterItsShutdownTimeout(t *testing.T) {
	if err := runAgainst(t, &api.RegisterReply{BrokerEpoch: 1}, 2); err == nil || !strings.Contains(err.Error(), "shutdown_timeout") {
		t.Errorf("got %v", err)
	}
}

func TestBrokerOfAnotherClusterExitsAndSaysWhy(t *testing.T) {
	err := runAgainst(t, &api.RegisterReply{Result: api.Refuse(api.InconsistentClusterID, "this is cluster b")}, 2)
	if err == nil || !strings.Contains(err.Error(), "this is cluster b") {
		t.Errorf("got %v", err)
	}
}

// A scripted Coordinator finds no controller, and answers as it is told.
type scripted struct {
	backend.Coordinator
	observe error
	join    func() (backend.Session, error)
}

func (s scripted) Observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		if s.observe == nil {
			<-ctx.Done()
		} else {
			yield(backend.Controller{}, s.observe)
		}
	}
}

func (s scripted) Join(context.Context, backend.Member) (backend.Session, error) { return s.join() }

// A stillborn session has ended before Join returns.
type stillborn struct{}

func (stillborn) Leave(context.Context) error { return nil }

func (stillborn) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

func newHost(pull bool) *broker.Host {
	return broker.New(broker.Options{
		Brokers: []broker.Identity{{ID: 1}}, Pull: pull, Log: slog.New(slog.DiscardHandler), FailureTimeout: time.Hour, ShutdownTimeout: time.Hour,
	})
}

func TestBrokerPausesBetweenSessionsAndStopsAtAnUnusableStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emptied := fmt.Errorf("%w: emptied", backend.ErrUnusable)
		began, joins := time.Now(), 0
		err := newHost(true).Run(t.Context(), scripted{join: func() (backend.Session, error) {
			if joins++; joins > 20 {
				return nil, emptied
			}
			return stillborn{}, nil
		}})
		if !errors.Is(err, emptied) || time.Since(began) < time.Second {
			t.Errorf("after %v Join stopped it with %v", time.Since(began), err)
		}
		err = newHost(true).Run(t.Context(), scripted{observe: emptied, join: func() (backend.Session, error) { return stillborn{}, nil }})
		if !errors.Is(err, emptied) {
			t.Errorf("Observe stopped it with %v", err)
		}
	})
}

// A forgetful controller answers every fetch with the same snapshot, of a cluster that never has the broker.
type forgetful struct {
	api.UnimplementedControllerServer
	update     metadata.Update
	registered chan time.Time
}

func (f forgetful) Register(context.Context, *api.RegisterRequest) (*api.RegisterReply, error) {
	select {
	case f.registered <- time.Now():
	default:
	}
	return &api.RegisterReply{}, nil
}

func (f forgetful) Fetch(_ *api.FetchRequest, stream api.Controller_FetchServer) error {
	return rpc.SendUpdate(stream.Send, rpc.Envelope{}, f.update)
}

func TestBrokerThatIsAheadOfItsControllerStops(t *testing.T) {
	host := newHost(true)
	if err := host.View().Accept(snapshot(1, at(1, 9))); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := host.Run(ctx, serve(t, forgetful{update: snapshot(1, at(1, 2))}))
	if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "it is at 1:2, not 1:9") {
		t.Errorf("got %v", err)
	}
}

func TestBrokerPausesBetweenRegistrations(t *testing.T) {
	controller := forgetful{registered: make(chan time.Time, 5)}
	coordinator := serve(t, controller)
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	began := time.Now()
	wg.Go(func() { _ = newHost(false).Run(ctx, coordinator) })
	var last time.Time
	for range 5 {
		last = <-controller.registered
	}
	// A lower bound, which no slow machine can break.
	if took := last.Sub(began); took < 200*time.Millisecond {
		t.Errorf("5 registrations took %v", took)
	}
}
