package whole

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/wait"
)

// Audit implements harness.Subject.
//
// Real brokers go on changing ISRs after the last milestone, and on ZooKeeper a stopped broker's registration outlives
// its release. So it looks again while the result is unsound, and returns that only if it lasts.
func (c *cluster) Audit(ctx context.Context) (*harness.Audit, error) {
	const lag = 30 * time.Second
	deadline := time.Now().Add(lag + 2*c.settings.report.FailureTimeout)
	for {
		audit, err := c.auditOnce(ctx)
		if err != nil {
			return nil, err
		}
		sound := audit.Check(c.fleet.Live()) == nil
		if sound || time.Now().After(deadline) {
			return audit, nil
		}
		if !wait.For(ctx, 10*pollInterval) {
			return nil, context.Cause(ctx)
		}
	}
}

func (c *cluster) auditOnce(ctx context.Context) (*harness.Audit, error) {
	digests := map[string]string{}
	for _, broker := range c.fleet.Live() {
		seen, err := c.readView(ctx, broker)
		if err != nil {
			return nil, fmt.Errorf("broker %s: %w", broker.Name, err)
		}
		digests[broker.Name] = seen.digest()
	}
	im, err := c.store.image(ctx)
	if err != nil {
		return nil, err
	}

	audit := control.Audit(im, digests)
	audit.Digest = viewOf(im).digest()
	delete(audit.Topics, probeTopic)
	return audit, nil
}

// readView asks a broker for all its Metadata, apart from its watcher.
func (c *cluster) readView(ctx context.Context, broker harness.Member) (view, error) {
	seen := view{topics: map[string][]partition{}}
	conn, err := connect(ctx, c.fleet, broker)
	if err != nil {
		return seen, err
	}
	defer conn.Close()
	reply, err := askMetadata(ctx, conn, nil)
	if err != nil {
		return seen, err
	}
	seen.merge(reply)
	return seen, nil
}

// viewOf returns what a broker with an image would say.
func viewOf(im *metalog.Image) view {
	v := view{topics: map[string][]partition{}}
	for _, topic := range im.Topics {
		for _, p := range topic.All() {
			isr := slices.Sorted(slices.Values(p.ISR))
			v.topics[topic.Name] = append(v.topics[topic.Name], partition{leader: p.Leader, replicas: p.Replicas, isr: isr})
		}
	}
	return v
}

func (v view) digest() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(v.topics)) {
		if name != probeTopic {
			fmt.Fprintln(hash, name, v.topics[name])
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
