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
func Start(ctx context.Context, target Target, shape Shape, dir string) (*TestCluster, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	cluster := &TestCluster{Shape: shape}
	cluster.Fleet = NewFleet(dir, &host.Loopback{})

	err = cluster.WithinLimit(ctx, func(ctx context.Context) error {
		if err := cluster.Fleet.TakeHosts(shape.Hosting(), shape.Network); err != nil {
			return err
		}
		subject, err := target.Start(ctx, cluster.Fleet, shape)
		cluster.Subject = subject
		return err
	})
	if err != nil {
		failure := fmt.Errorf("the cluster did not start: %w", cluster.Fleet.Explain(err))
		return nil, errors.Join(failure, cluster.Close())
	}
	return cluster, nil
}

// Close kills the processes. Even after Ctrl-C, it leaves a user's own store as it was found.
// Each step is taken whether or not the one before it failed.
func (c *TestCluster) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+c.Shape.WaitLimit/10)
	defer cancel()

	killErr := c.Fleet.End(ctx, syscall.SIGKILL, c.Fleet.Names()...)
	if c.Fleet.HostError() != nil {
		// The lost host has been reported already, and its agent kills what ran there.
		killErr = nil
	}
	var subjectErr error
	if c.Subject != nil {
		subjectErr = c.Subject.Close(ctx)
	}
	networkErr := c.Fleet.StopNetwork()
	hostErr := c.Fleet.Host.Close()
	return errors.Join(killErr, subjectErr, networkErr, hostErr)
}
