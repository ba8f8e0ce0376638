package whole

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/input/serverprops"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// pollInterval paces the waits that no figure depends on.
const pollInterval = 50 * time.Millisecond

// A cluster is real brokers, with ZooKeeper or KRaft's controllers. It implements harness.Subject.
type cluster struct {
	shape    harness.Shape
	settings settings
	// preferred counts the partitions that each broker leads once the cluster has settled.
	preferred map[int32]int

	fleet *harness.Fleet
	kafka *launch.Cluster
	store store
	// client reaches the active controller.
	client *wire.Client

	logs         launch.Logs
	watch        *watch
	watchers     sync.WaitGroup
	stopWatchers context.CancelFunc
	journal      *journal
	// since is a moment on both clocks, by which Kafka's wall-clock times become stamps.
	since clock.Instant

	// written is the producer id after the last block that Write got.
	written int64
	// settledAt is the journal's count of commits when the cluster last settled.
	settledAt int64
}

// Leader implements harness.Subject.
func (c *cluster) Leader(ctx context.Context, role spec.Role) (string, error) {
	return c.store.leader(ctx, role)
}

// Report implements harness.Subject.
func (c *cluster) Report() backend.Report { return c.settings.report }

// MinISR implements harness.MessageKeeper.
func (c *cluster) MinISR(topic topology.Topic) int {
	forAll := serverprops.Number(c.settings.conf.Properties, serverprops.MinISR)
	return cmp.Or(topic.MinISR, int(forAll))
}

// Close implements harness.Subject.
func (c *cluster) Close(context.Context) error {
	if c.stopWatchers != nil {
		c.stopWatchers()
	}
	c.watchers.Wait()
	if c.store != nil {
		c.store.close()
	}
	return nil
}

// Events implements harness.Subject.
func (c *cluster) Events(context.Context) ([]trace.Event, error) {
	c.readJournal()
	return c.journal.take(), c.since.CheckSteady(clock.Both())
}

// readJournal has the journal take in what has been logged and seen since the last call, in the order of the stamps.
func (c *cluster) readJournal() {
	type entry struct {
		at   clock.Stamp
		note func()
	}
	var entries []entry
	// The sights are taken first. A controller logs before it acts, so the lines that explain them are there by then.
	for _, s := range c.watch.take() {
		entries = append(entries, entry{at: s.at, note: func() { c.journal.noteSight(s) }})
	}
	c.logs.Read(func(node int32, wall time.Time, line string) {
		at := c.since.Stamp(c.fleet.Wall(node, wall))
		for _, mark := range logline.Parse(line) {
			entries = append(entries, entry{at: at, note: func() { c.journal.noteMark(node, at, mark) }})
		}
	})

	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	for _, e := range entries {
		e.note()
	}
}
