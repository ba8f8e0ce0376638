package controller_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// An unusableFault makes one method find the stored data unusable, once, after it has been armed.
type unusableFault struct {
	method string
	armed  atomic.Bool
}

func (f *unusableFault) in(method string) error {
	if method != f.method {
		return nil
	}
	wasArmed := f.armed.Swap(false)
	if !wasArmed {
		return nil
	}
	return fmt.Errorf("%w: %w: said by %s", backend.ErrNotApplied, backend.ErrUnusable, method)
}

type faultyCoordinator struct {
	backend.Coordinator
	fault *unusableFault
}

func (c faultyCoordinator) Campaign(ctx context.Context) (backend.Term, error) {
	if err := c.fault.in("Campaign"); err != nil {
		return nil, err
	}
	term, err := c.Coordinator.Campaign(ctx)
	return faultyTerm{Term: term, fault: c.fault}, err
}

type faultyTerm struct {
	backend.Term
	fault *unusableFault
}

// after returns the fault for a method if there is one, and otherwise what the real method has returned.
func (t faultyTerm) after(method string, err error) error {
	if fault := t.fault.in(method); fault != nil {
		return fault
	}
	return err
}

func (t faultyTerm) Load(ctx context.Context) error { return t.after("Load", t.Term.Load(ctx)) }

func (t faultyTerm) Confirm(ctx context.Context) error {
	return t.after("Confirm", t.Term.Confirm(ctx))
}

func (t faultyTerm) Resign(ctx context.Context) error { return t.after("Resign", t.Term.Resign(ctx)) }

func (t faultyTerm) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	if err := t.fault.in("Commit"); err != nil {
		return backend.Position{}, err
	}
	return t.Term.Commit(ctx, b)
}

// The store says that it is unusable only once, so a controller that stood again would lead on.
func TestUnusableStoreStopsTheControllerWhicheverCallFindsIt(t *testing.T) {
	for _, method := range []string{"Campaign", "Load", "Commit", "Confirm", "Resign"} {
		t.Run(method, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), longTimeout)
			defer cancel()

			core := newCore()
			c := controller.New(controller.Options{
				Core:              core,
				Pull:              true,
				Log:               testLog(t, 1),
				FailureTimeout:    longTimeout,
				SessionTimeout:    longTimeout,
				StoreTimeout:      longTimeout,
				QueueTimeIdle:     longTimeout,
				RebalanceInterval: longTimeout,
			})
			store := memstore.New(memstore.Log)
			fault := &unusableFault{method: method}
			coordinator := faultyCoordinator{Coordinator: store.Open(backend.Node{ID: 1, State: core.State}), fault: fault}
			defer coordinator.Close()

			stopped := make(chan error, 1)
			go func() { stopped <- c.Run(ctx, coordinator) }()
			await(ctx, t, "it leads", func() bool { return c.Status(&api.StatusRequest{}).Active })

			// Each case makes the controller call the method.
			fault.armed.Store(true)
			switch method {
			case "Commit":
				_, _ = c.Register(ctx, &api.RegisterRequest{ClusterId: clusterID, Broker: 1})
			case "Confirm":
				_, _ = c.DeleteTopics(ctx, &api.DeleteTopicsRequest{})
			default:
				store.Depose()
			}

			err := <-stopped
			if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "said by "+method) {
				t.Errorf("it stopped with %v", err)
			}
		})
	}
}
