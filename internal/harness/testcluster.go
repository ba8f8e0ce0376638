package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// A TestCluster is a throwaway cluster, whose processes never outlive this one. It is not for concurrent use.
type TestCluster struct {
	Player
	Shape Shape

	ledger    ledger
	promises  promises
	events    []trace.Event // of the trial under way
	lastTrial time.Duration // from its fault until the cluster was restored
}

// WithinLimit runs work until it ends, a process fails, or the patience is spent.
func (r *TestCluster) WithinLimit(ctx context.Context, work func(context.Context) error) error {
	return r.within(ctx, r.Shape.WaitLimit, work)
}

func (r *TestCluster) within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s", limit))
	defer cancel()
	return r.Fleet.Watching(ctx, work)
}

// Restore undoes every fault, and has the cluster settled.
func (r *TestCluster) Restore(ctx context.Context) error {
	for _, step := range scenario.Restore(0) {
		if _, err := r.Play(ctx, step, nil); err != nil {
			return err
		}
	}
	return r.Subject.Settle(ctx)
}
