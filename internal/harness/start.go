package harness

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kctl/kctl/internal/host"
)

// Start brings up a target with all its files in dir, which the caller removes.
func Start(ctx context.Context, target Target, shape Shape, dir string) (_ *TestCluster, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	r := &TestCluster{Shape: shape}
	r.Fleet = NewFleet(dir, &host.Loopback{})
	r.Fleet.Network = shape.Network
	err = r.WithinLimit(ctx, func(ctx context.Context) (err error) {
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

// Close kills the processes. Also after Ctrl-C, it leaves a user's own store as it was found.
func (r *TestCluster) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+r.Shape.WaitLimit/10)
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
