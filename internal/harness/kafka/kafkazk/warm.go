package kafkazk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// warmReplicas is a few times the number of calls after which the JVM fully compiles a method.
	// A shutdown of a broker with more pays next to nothing for that, and would be a slow warm-up.
	warmReplicas = 50_000
	// attemptsPerController bounds the handovers, since one may go to the wrong node.
	attemptsPerController = 20
)

// warmControllers has each cold JVM take over and drain the victim, untimed.
// So no trial pays for loading and compiling.
func (c *cluster) warmControllers(ctx context.Context) error {
	c.journal.warming = true
	defer func() { c.journal.warming = false }()

	controllers := c.fleet.Names(spec.RoleController)
	for range attemptsPerController * len(controllers) {
		firstCold := slices.IndexFunc(controllers, c.cold)
		if firstCold < 0 {
			return nil
		}

		var err error
		if active := harness.Name(c.client.Leader().ID); c.cold(active) {
			err = c.exercise(ctx, active)
		} else {
			rivals := slices.Delete(slices.Clone(controllers), firstCold, firstCold+1)
			err = c.handOver(ctx, rivals)
		}
		if err != nil {
			return fmt.Errorf("warm up Kafka: %w", err)
		}
		if err := c.settle(ctx); err != nil {
			return fmt.Errorf("warm up Kafka: %w", err)
		}
	}
	return errors.New("warm up Kafka: leadership does not stay with the node that it is handed to; " +
		"try a longer failure timeout")
}

func (c *cluster) cold(name string) bool {
	return !c.warm[c.fleet.Process(name).ID()]
}

// exercise has the active controller see the victim shut down and come back.
func (c *cluster) exercise(ctx context.Context, active string) error {
	c.warm[c.fleet.Process(active).ID()] = true
	if c.journal.shared[c.shape.Victim] >= warmReplicas {
		return nil
	}

	victim := harness.Name(c.shape.Victim)
	if err := c.fleet.End(ctx, syscall.SIGTERM, victim); err != nil {
		return err
	}
	if err := c.readJournal(); err != nil {
		return err
	}
	return c.fleet.Launch(victim)
}

// handOver deposes the controller. All nodes race to succeed it, so the rivals of the one that should are paused.
func (c *cluster) handOver(ctx context.Context, rivals []string) error {
	err := c.deposeWithout(ctx, rivals)
	resumeErr := c.signal(rivals, syscall.SIGCONT)
	return errors.Join(err, resumeErr)
}

func (c *cluster) deposeWithout(ctx context.Context, rivals []string) error {
	if err := c.signal(rivals, syscall.SIGSTOP); err != nil {
		return err
	}
	if err := c.fleet.Await(ctx, host.Paused, rivals...); err != nil {
		return err
	}
	if err := c.zk.Session(ctx).Depose(ctx); err != nil {
		return err
	}

	// If the rivals stayed paused any longer, their sessions might expire.
	brief, cancel := context.WithTimeout(ctx, c.report.FailureTimeout/4)
	defer cancel()
	for c.zk.Session(brief).Controller(brief).ID == wire.Nobody && brief.Err() == nil {
		wait.For(brief, wire.RetryPause)
	}
	return nil
}

func (c *cluster) signal(names []string, signal syscall.Signal) error {
	var errs []error
	for _, name := range names {
		_, err := c.fleet.Signal(name, signal)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
