package controller

import (
	"context"
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/trace"
)

// ErrNotController means that this node is not the active controller, and did nothing.
var ErrNotController = errors.New("this node is not the active controller")

// Core is what the active controller decides and commits with.
type Core struct {
	ClusterID string
	State     *metadata.State
	Policy    rules.Policy
	Trace     *trace.Writer
	// BeforeCommit, if set, is called between each decision and its commit.
	BeforeCommit func()
	// Waves, if set, makes the controller imitate Kafka's old ZooKeeper controller.
	Waves *Waves

	commits *commitWatch
}

// Active is the active controller of one term. It has no goroutine or timer of its own: each method decides,
// commits and returns. Only one goroutine may call its methods, unless a method says otherwise.
type Active struct {
	core     Core
	term     backend.Term
	decide   decider
	reported *reportedPositions
	deposed  error

	// alive holds the incarnations that count as alive.
	alive map[backend.Member]bool
	// wantsUnfencing holds the epoch under which each broker has asked to be unfenced.
	wantsUnfencing map[metadata.BrokerID]int64
	// shutdownPositions holds, for each broker in controlled shutdown, the position that its peers must reach.
	shutdownPositions map[backend.Member]backend.Position
}

// TakeOver loads the metadata, makes a first fenced write, and settles what was left half done.
func TakeOver(ctx context.Context, term backend.Term, core Core) (*Active, error) {
	a := &Active{
		core:              core,
		term:              term,
		decide:            newDecider(core, term),
		reported:          newReportedPositions(),
		alive:             map[backend.Member]bool{},
		wantsUnfencing:    map[metadata.BrokerID]int64{},
		shutdownPositions: map[backend.Member]backend.Position{},
	}

	if err := term.Load(ctx); err != nil {
		return nil, fmt.Errorf("load the metadata: %w", err)
	}
	core.Trace.Write(trace.Event{Kind: trace.Loaded, Epoch: term.Epoch()})

	if err := a.beginTerm(ctx); err != nil {
		return nil, err
	}
	if err := a.settle(ctx); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Active) beginTerm(ctx context.Context) error {
	var refusal *api.Result
	_, err := a.write(ctx, reason{cause: trace.NewTerm}, func(d *rules.Decision) {
		refusal = d.BeginTerm(a.core.ClusterID)
	})
	if err != nil {
		return err
	}
	if refusal != nil {
		return fmt.Errorf("%w: %w", backend.ErrUnusable, refusal.Err())
	}
	return nil
}

// settle finishes or aborts each operation that an earlier controller left half done.
func (a *Active) settle(ctx context.Context) error {
	for {
		wrote, err := a.write(ctx, reason{cause: trace.Settle}, (*rules.Decision).Settle)
		if err != nil || !wrote {
			return err
		}
	}
}

// Epoch returns the controller epoch of the term. Any goroutine may call it.
func (a *Active) Epoch() int64 { return a.term.Epoch() }

// Deposed returns why this controller can do no more and must resign, or nil.
func (a *Active) Deposed() error { return a.deposed }

func (a *Active) position() *api.Position { return api.NewPosition(a.core.State.Position()) }
