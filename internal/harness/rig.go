package harness

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// A Rig is a throwaway cluster, whose processes never outlive this one. It is not for concurrent use.
type Rig struct {
	Player
	Shape Shape

	ledger    ledger
	promises  promises
	events    []trace.Event // of the trial under way
	lastTrial time.Duration // from its fault until the cluster was restored
}

// Start brings up a target with all its files in dir, which the caller removes.
func Start(ctx context.Context, target Target, shape Shape, dir string) (_ *Rig, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	r := &Rig{Shape: shape, ledger: ledger{starting: true}}
	r.Fleet = NewFleet(dir, &host.Loopback{})
	r.Fleet.Network = shape.Network
	err = r.Patiently(ctx, func(ctx context.Context) (err error) {
		if shape.Hosts != nil {
			spread, err := shape.Hosts.NewCluster(r.Fleet.Dir, false)
			if r.Fleet.Spread(spread); err != nil {
				return err
			}
		}
		r.Subject, err = target.Start(ctx, r.Fleet, shape)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the cluster did not start: %w", r.Fleet.Explain(err)), r.Close())
	}
	return r, nil
}

// Patiently runs work until it ends, a process fails, or the patience is spent.
func (r *Rig) Patiently(ctx context.Context, work func(context.Context) error) error {
	return r.within(ctx, r.Shape.Patience, work)
}

func (r *Rig) within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s", limit))
	defer cancel()
	return r.Fleet.Watching(ctx, work)
}

// Restore undoes every fault, and has the cluster settled.
func (r *Rig) Restore(ctx context.Context) error {
	for _, step := range scenario.Restore(0) {
		if _, err := r.Play(ctx, step, nil); err != nil {
			return err
		}
	}
	return r.Subject.Settle(ctx)
}

// Close kills the processes. Also after Ctrl-C, it leaves a user's own store as it was found.
func (r *Rig) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+r.Shape.Patience/10)
	defer cancel()
	err := r.Fleet.End(ctx, syscall.SIGKILL, r.Fleet.Names()...)
	if r.Shape.Hosts.Err() != nil { // which has been reported, and that host's agent does the same
		err = nil
	}
	if r.Subject != nil {
		err = errors.Join(err, r.Subject.Close(ctx))
	}
	return errors.Join(err, r.Fleet.StopNetwork(), r.Fleet.Host.Close())
}
