package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/producers"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
)

// Trial settles the cluster, plays a scenario after a pause, verifies the recovery, and restores the cluster.
//
// It only acts, waits and writes down. The package measure turns the record into figures.
// With an error it returns the record so far, and the cluster is unfit for more trials.
func (c *TestCluster) Trial(ctx context.Context, sc scenario.Scenario, pause time.Duration) (*record.Record, error) {
	rec := c.beginRecord()
	named := c.withNames(sc)

	limit := c.Shape.WaitLimit + named.Waits()
	if sc.Own {
		limit += time.Duration(len(named.Steps)) * c.Shape.RecoveryLimit
	}
	err := c.within(ctx, limit, func(ctx context.Context) error {
		if err := c.prepare(ctx); err != nil {
			return fmt.Errorf("before the fault: %w", err)
		}

		senders, err := c.startProducers(ctx)
		if err != nil {
			return fmt.Errorf("before the fault: %w", err)
		}
		if senders != nil {
			defer senders.Close()
		}

		began := time.Now()
		if err := c.playAndWatch(ctx, sc, named.Steps, pause, senders); err != nil {
			return err
		}
		err = c.verifyAndRestore(ctx, sc)
		c.lastTrial = time.Since(began)
		if err != nil || senders == nil {
			return err
		}
		return c.verifyMessages(ctx, senders)
	})

	c.recordInjections()
	rec.Exits = c.Fleet.exitsSince(rec.Began)
	rec.DiskBytes = c.Fleet.DiskUsage()
	if disturbances := rec.Disturbances(); err != nil && len(disturbances) > 0 {
		err = fmt.Errorf("%w (after an unplanned %s)", err, disturbances[0])
	}
	return rec, err
}

// prepare brings the cluster to the state from which every trial starts. It is not timed.
func (c *TestCluster) prepare(ctx context.Context) error {
	if err := c.Subject.Settle(ctx); err != nil {
		return err
	}
	if warmer, ok := c.Subject.(Warmer); ok {
		if err := warmer.WarmUp(ctx); err != nil {
			return err
		}
	}
	c.record.Settled = clock.Now()

	// The last trial's snapshots and compactions take about as long as it did. That is also the limit of
	// this wait, since heartbeats alone can keep a large cluster from ever looking idle.
	// Work on much data has long lulls, so the cluster must then be idle for longer.
	window := min(c.Shape.ForEachPartition(4*time.Microsecond), time.Second)
	if err := c.Fleet.AwaitIdle(ctx, window, c.lastTrial); err != nil {
		return err
	}

	write, err := c.Subject.Write(ctx)
	if err != nil {
		return err
	}
	c.acknowledged.write = write
	if err := c.observe(ctx); err != nil {
		return err
	}

	// A process that a step kills takes its peak of memory with it, so the peaks are read now.
	c.Fleet.meter()

	// The first comparison takes in the drift since the last trial. The second has the error of the offsets alone.
	if _, err := c.Fleet.SyncClocks(ctx); err != nil {
		return err
	}
	c.record.ClockError, err = c.Fleet.SyncClocks(ctx)
	return err
}

// playAndWatch plays the steps, beside clients if there are any, and watches until the recovery is over.
func (c *TestCluster) playAndWatch(
	ctx context.Context, sc scenario.Scenario, steps []scenario.Step, pause time.Duration, senders *producers.Producers,
) error {
	watchers, err := c.startClients(ctx, sc)
	if err != nil {
		return fmt.Errorf("before the fault: %w", err)
	}
	if watchers != nil {
		defer watchers.Close()
	}

	if err := c.playSteps(ctx, sc, steps, pause); err != nil {
		return err
	}
	if !c.record.TimedOut() {
		if err := c.awaitLiveLeaders(ctx); err != nil {
			return err
		}
	}
	c.record.Ended = clock.Now()

	// Clients cannot recover where the cluster has not.
	if watchers != nil && !c.record.TimedOut() && len(c.Fleet.Live()) > 0 {
		c.hearClients(ctx, watchers)
	}
	if err := c.awaitExits(ctx); err != nil {
		return err
	}
	if senders != nil {
		c.pauseProducers(ctx, senders)
	}
	return c.compareClocks(ctx)
}

// awaitExits waits for the processes that a step has told to end.
// After a step that timed out they may be unable to, until the cluster is restored.
func (c *TestCluster) awaitExits(ctx context.Context) error {
	if c.record.TimedOut() {
		return nil
	}
	return c.Fleet.Await(ctx, host.Gone, filter(c.Fleet.Names(), c.Fleet.ToldToEnd)...)
}

// compareClocks widens the record's clock error by the drift during the trial.
func (c *TestCluster) compareClocks(ctx context.Context) error {
	during, err := c.Fleet.SyncClocks(ctx)
	bound := &c.record.ClockError
	bound.Hosts = max(bound.Hosts, during.Hosts)
	bound.Here = max(bound.Here, during.Here)

	// A host that is lost later would take its logs with it.
	c.Fleet.FetchLogs()
	return err
}

// verifyAndRestore audits the cluster as the steps left it, if it is at rest, and then undoes the faults.
func (c *TestCluster) verifyAndRestore(ctx context.Context, sc scenario.Scenario) error {
	atRest := sc.EndsAtRest() && !c.record.TimedOut() && c.onlyWholeHostsAreCut()
	if atRest {
		audit, err := c.verify(ctx, sc)
		if err != nil {
			return err
		}
		c.record.Topics = audit.partitions()
	}

	c.record.Restoring = clock.Now()
	if err := c.Restore(ctx); err != nil {
		return fmt.Errorf("restore the cluster: %w", err)
	}
	if err := c.observe(ctx); err != nil {
		return fmt.Errorf("restore the cluster: %w", err)
	}

	// A host that was cut off comes back with its old state, which must do no harm either.
	if !atRest || sc.Emulated() {
		_, err := c.verify(ctx, sc)
		return err
	}
	return nil
}

// onlyWholeHostsAreCut says whether every host is either isolated or free of faults.
// Only then can the store and the live brokers be expected to agree.
func (c *TestCluster) onlyWholeHostsAreCut() bool {
	faults := c.Fleet.Faults()
	for _, cut := range faults.Cuts {
		if cut.From != "" && cut.To != "" {
			return false
		}
	}
	return len(faults.Losses) == 0 && len(faults.Slowed) == 0 && len(faults.Stalled) == 0
}
