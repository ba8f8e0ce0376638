package rules

import (
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// GrowTopics adds partitions to topics.
func (d *Decision) GrowTopics(req *api.GrowTopicsRequest) []*api.Result {
	placer := NewPlacer(d.img.Brokers())
	topics, results := resolveTopics(d.img, req.Topics)

	var accepted []addition
	for i, t := range topics {
		if t == nil {
			continue
		}
		growth := req.Topics[i]
		if req.Ticket.GetRetry() && growth.Partitions == t.Count {
			continue // An earlier attempt has had its effect.
		}

		// Kafka also counts the replicas that a move is removing, and so gives the new partitions too many.
		first, _ := t.Partition(0)
		a := addition{topic: t.TopicRecord, replicas: first.Factor(), assignment: growth.Assignment}
		a.topic.Extent = growth.Partitions

		results[i] = d.checkGrowth(a, placer)
		if results[i] == nil {
			accepted = append(accepted, a)
		}
	}

	if refusal := d.checkLimits(accepted); refusal != nil {
		return refuseAll(refusal, len(results))
	}
	if !req.ValidateOnly {
		d.addPartitions(accepted, placer)
	}
	return results
}

func (d *Decision) checkGrowth(a addition, placer *Placer) *api.Result {
	switch {
	case a.count() <= 0:
		return api.Refuse(api.InvalidPartitions, "topic %s has %d partitions, so the new total must be higher, not %d",
			a.topic.Name, a.topic.Count, a.topic.Extent)
	case a.assignment == nil:
		return placer.Check(a.replicas)
	case a.assignment.Len() != a.count():
		return api.Refuse(api.InvalidReplicaAssignment,
			"%d partitions are added, but the assignment has %d", a.count(), a.assignment.Len())
	default:
		return d.checkAssignment(a.assignment, a.replicas)
	}
}

// An addition is the partitions that a request adds to one topic, which may be new.
type addition struct {
	topic      metadata.TopicRecord // has the old Count and the new Extent
	replicas   int
	assignment *api.Assignment // is nil if the controller is to place the partitions
}

func (a addition) count() int { return int(a.topic.Extent) - int(a.topic.Count) }

// checkLimits refuses a request that is too large, before anything is allocated for it.
func (d *Decision) checkLimits(additions []addition) *api.Result {
	var added, largestTopic int
	for _, a := range additions {
		added += a.count()
		largestTopic = max(largestTopic, int(a.topic.Extent))
	}
	total := d.img.Tally().Partitions + added

	switch {
	case added > d.policy.MaxPartitionsPerRequest:
		return api.Refuse(api.PolicyViolation,
			"the request adds %d partitions, and controller.max_partitions_per_request is %d",
			added, d.policy.MaxPartitionsPerRequest)
	case added > 0 && total > d.policy.MaxPartitions:
		return api.Refuse(api.PolicyViolation,
			"the cluster would have %d partitions, and controller.max_partitions is %d",
			total, d.policy.MaxPartitions)
	case largestTopic > metadata.MaxTopicPartitions:
		return api.Refuse(api.PolicyViolation, "a topic may have at most %d partitions", metadata.MaxTopicPartitions)
	}
	return nil
}

// addPartitions writes new partitions. They stay hidden until all have landed, so that clients never see only some.
func (d *Decision) addPartitions(additions []addition, placer *Placer) {
	// Each topic's record makes room for them.
	for _, a := range additions {
		d.batch.SetTopic(a.topic)
	}
	d.batch.Barrier()

	for _, a := range additions {
		lists := a.assignment.All()
		if a.assignment == nil {
			lists = placer.Place(a.topic.ID, a.topic.Count, a.topic.Extent, a.replicas)
		}
		for i, replicas := range lists {
			d.addPartition(&a.topic.ID, a.topic.Count+int32(i), replicas)
		}
	}
	d.batch.Barrier()

	// Each topic's record shows them.
	for _, a := range additions {
		a.topic.Count = a.topic.Extent
		d.batch.SetTopic(a.topic)
	}
}

// addPartition writes a new partition. Its active replicas are its ISR, and the first of them leads.
func (d *Decision) addPartition(topic *metadata.TopicID, index int32, replicas []metadata.BrokerID) {
	p := metadata.Partition{Replicas: replicas}
	for place, id := range replicas {
		if d.img.Active(id) {
			p.ISR |= metadata.Only(place)
		}
	}
	p.LeaderPlace = d.firstAcceptable(&p, p.ISR)
	d.batch.SetPartition(topic, index, &p)
}
