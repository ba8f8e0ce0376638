package measure

import (
	"cmp"
	"slices"

	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/trace"
)

// Impact is what the loss of brokers did to the topics.
type Impact struct {
	// Offline counts the partitions that were left without a leader.
	Offline int
	// UnderMinISR counts the partitions that were left unable to take a write with acks=all.
	UnderMinISR int
	// Worst has every topic that was harmed, with the most leaderless partitions first.
	Worst []TopicImpact
}

// A TopicImpact counts the partitions of one topic.
type TopicImpact struct {
	Topic       string
	Leaderless  int
	Offline     int
	UnderMinISR int
}

// ImpactOf reads the partitions as the steps left them. minISR gives a topic's min.insync.replicas.
func ImpactOf(r *record.Record, minISR func(topology.Topic) int) Impact {
	var impact Impact
	lost := lostWithoutNotice(r)
	down := leftDown(r)
	for _, topic := range r.Cluster.Topology.Topics {
		var harm TopicImpact
		if partitions, audited := r.Topics[topic.Name]; audited {
			harm = impactByAudit(topic.Name, partitions, lost, minISR(topic))
		} else {
			harm = impactByAssignment(topic, lost, down, minISR(topic))
		}
		impact.Offline += harm.Offline
		impact.UnderMinISR += harm.UnderMinISR
		if harm.Leaderless+harm.UnderMinISR > 0 {
			impact.Worst = append(impact.Worst, harm)
		}
	}
	if r.Topics == nil {
		// There was no audit while the faults were in force, but the brokers' views tell this much.
		impact.Offline = LeaderlessOf(r).Remaining
	}

	slices.SortStableFunc(impact.Worst, func(a, b TopicImpact) int {
		return cmp.Or(b.Leaderless-a.Leaderless, b.Offline-a.Offline, b.UnderMinISR-a.UnderMinISR)
	})
	return impact
}

// lostWithoutNotice returns the brokers that still led their partitions when they first went down.
func lostWithoutNotice(r *record.Record) map[int32]bool {
	lost := map[int32]bool{}
	for _, outage := range r.Outages() {
		if _, known := lost[outage.Broker]; !known {
			lost[outage.Broker] = outage.Fault.Action != scenario.Stop
		}
	}
	return lost
}

// leftDown returns the brokers that were still down when the steps had ended.
func leftDown(r *record.Record) map[int32]bool {
	down := map[int32]bool{}
	for _, outage := range r.Outages() {
		undoneBySteps := outage.Undone != 0 && (r.Restoring == 0 || outage.Undone < r.Restoring)
		if !undoneBySteps {
			down[outage.Broker] = true
		}
	}
	return down
}

// impactByAssignment is for a topic that was not audited while the faults were in force.
// A replica that is down cannot acknowledge a write, whether or not it has left the ISR yet.
func impactByAssignment(topic topology.Topic, lost, down map[int32]bool, minISR int) TopicImpact {
	harm := TopicImpact{Topic: topic.Name}
	for _, replicas := range topic.Assignment.All() {
		if lost[replicas[0]] {
			harm.Leaderless++
		}
		live := 0
		for _, broker := range replicas {
			if !down[broker] {
				live++
			}
		}
		if live < min(minISR, len(replicas)) {
			harm.UnderMinISR++
		}
	}
	return harm
}

func impactByAudit(topic string, partitions []record.Partition, lost map[int32]bool, minISR int) TopicImpact {
	harm := TopicImpact{Topic: topic}
	for _, p := range partitions {
		offline := p.Leader == trace.NoLeader
		if offline {
			harm.Offline++
		}
		// Kafka asks for no more in-sync replicas than the partition has replicas.
		if offline || int(p.InSync) < min(minISR, int(p.Replicas)) {
			harm.UnderMinISR++
		}
		if offline || lost[p.Preferred] {
			harm.Leaderless++
		}
	}
	return harm
}
