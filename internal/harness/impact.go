package harness

import (
	"cmp"
	"slices"

	"github.com/kctl/kctl/internal/core/metadata"
)

// worstTopics is how many a trial names.
const worstTopics = 5

// A Hit counts the partitions of one topic that a fault harmed.
type Hit struct {
	Topic                            string
	Leaderless, Offline, UnderMinISR int
}

// assess reads from an audit what the loss of brokers has done to each topic.
func (t *trial) assess(a *Audit) {
	cfg := t.Shape.Config
	for _, topic := range t.Shape.Topology.Topics {
		hit, least := Hit{Topic: topic.Name}, cmp.Or(topic.MinISR, cfg.Bench.MinISR)
		if cfg.IsSet("bench.min_insync_replicas") {
			least = cfg.Bench.MinISR
		}
		if a.Topics[topic.Name] == nil { // which the verifier reports
			continue
		}
		for _, p := range a.Topics[topic.Name] {
			offline := p.Leader == metadata.NoLeader
			if offline {
				hit.Offline++
			}
			// Like Kafka, it asks for no more than the partition has replicas.
			if offline || len(p.ISR) < min(least, len(p.Replicas)) {
				hit.UnderMinISR++
			}
			if offline || slices.Contains(t.fenced, p.Replicas[0]) {
				hit.Leaderless++
			}
		}
		t.Offline, t.UnderMinISR = t.Offline+hit.Offline, t.UnderMinISR+hit.UnderMinISR
		if hit.Leaderless+hit.UnderMinISR > 0 {
			t.Worst = append(t.Worst, hit)
		}
	}
	slices.SortStableFunc(t.Worst, func(a, b Hit) int {
		return cmp.Or(b.Offline-a.Offline, b.UnderMinISR-a.UnderMinISR, b.Leaderless-a.Leaderless)
	})
	t.Worst = slices.Clone(t.Worst[:min(len(t.Worst), worstTopics)])
}
