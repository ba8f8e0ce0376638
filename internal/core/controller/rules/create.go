package rules

import (
	"cmp"
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicname"
)

// An addition is partitions that have passed every test, and are yet to be placed and written.
type addition struct {
	topic      metadata.TopicRecord // with the old Count and the new Extent
	replicas   int
	assignment *api.Assignment // or nil to place them
}

// CreateTopics creates each topic that is valid.
func (d *Decision) CreateTopics(req *api.CreateTopicsRequest) []*api.Result {
	names, ids := map[string]int{}, map[string]int{}
	for _, t := range req.Topics {
		names[t.Name]++
		ids[string(t.Id)]++
	}
	placer := NewPlacer(d.img.Brokers())
	taken := map[string]string{}
	results := make([]*api.Result, len(req.Topics))
	var additions []addition
	for i, t := range req.Topics {
		id, ok := metadata.ParseTopicID(t.Id)
		same := d.img.TopicByID(id)
		switch {
		case names[t.Name] > 1:
			results[i] = api.Refuse(api.InvalidRequest, "topic %s is named twice", t.Name)
		case !ok || ids[string(t.Id)] > 1 || same != nil && same.Name != t.Name:
			results[i] = api.Refuse(api.InvalidRequest, "topic %s needs an id of its own", t.Name)
		case same != nil || d.img.Deleted(id):
			// A retry: the first attempt has had its effect.
		default:
			a := addition{topic: metadata.TopicRecord{ID: id, Name: t.Name, Configs: t.Configs}}
			results[i] = cmp.Or(d.checkName(t.Name, taken), checkConfigs(t.Configs), d.checkShape(t, placer, &a))
			if results[i] == nil {
				additions, taken[topicname.Fold(t.Name)] = append(additions, a), t.Name
			}
		}
	}
	return d.add(additions, placer, req.ValidateOnly, results)
}

func (d *Decision) checkName(name string, taken map[string]string) *api.Result {
	if err := topicname.Check(name); err != nil {
		return api.Refuse(api.InvalidTopic, "%v", err)
	}
	other := taken[topicname.Fold(name)]
	if t := d.img.Colliding(name); t != nil {
		other = t.Name
	}
	switch {
	case name == topicname.Reserved:
		return api.Refuse(api.InvalidRequest, "topic name %s is reserved", name)
	case other == name:
		return api.Refuse(api.TopicAlreadyExists, "topic %s already exists", name)
	case other != "":
		return api.Refuse(api.InvalidTopic, "topic name %s collides with %s, since '.' and '_' count as the same", name, other)
	}
	return nil
}

// checkShape fills in a new topic's size.
func (d *Decision) checkShape(t *api.NewTopic, placer *Placer, a *addition) *api.Result {
	if t.Assignment.Len() > 0 {
		if t.Partitions != -1 || t.Replicas != -1 {
			return api.Refuse(api.InvalidRequest, "give an assignment, or counts of partitions and replicas, but not both")
		}
		a.topic.Extent, a.assignment = int32(t.Assignment.Len()), t.Assignment
		if t.Uneven {
			return d.checkAssignment(t.Assignment, anySize)
		}
		return d.checkAssignment(t.Assignment, t.Assignment.Sizes[0])
	}
	switch {
	case t.Replicas == 0 || t.Replicas < -1:
		return api.Refuse(api.InvalidReplicationFactor, "the replication factor must be at least 1, not %d", t.Replicas)
	case t.Partitions == 0 || t.Partitions < -1:
		return api.Refuse(api.InvalidPartitions, "the number of partitions must be at least 1, not %d", t.Partitions)
	}
	a.topic.Extent, a.replicas = max(t.Partitions, 1), int(max(t.Replicas, 1))
	return placer.Check(a.replicas)
}

const anySize = -1

func (d *Decision) checkAssignment(assignment *api.Assignment, size int32) *api.Result {
	if !assignment.Valid() {
		return api.Refuse(api.InvalidRequest, "the assignment's sizes do not match its brokers")
	}
	for _, replicas := range assignment.All() {
		if refusal := CheckReplicas(d.img, replicas); refusal != nil {
			return refusal
		}
		if size != anySize && len(replicas) != int(size) {
			return api.Refuse(api.InvalidReplicaAssignment, "every partition needs %d replicas, and %v has %d", size, replicas, len(replicas))
		}
		if !slices.ContainsFunc(replicas, d.img.Active) {
			return api.Refuse(api.InvalidReplicaAssignment, "none of the brokers %v is active", replicas)
		}
	}
	return nil
}

// GrowTopics adds partitions to topics.
func (d *Decision) GrowTopics(req *api.GrowTopicsRequest) []*api.Result {
	placer := NewPlacer(d.img.Brokers())
	topics, results := resolveTopics(d.img, req.Topics)
	var additions []addition
	for i, growth := range req.Topics {
		t := topics[i]
		if t == nil || req.Ticket.GetRetry() && growth.Partitions == t.Count {
			continue
		}
		// Kafka also counts the replicas that a move is removing, and so gives the new partitions too many.
		first, _ := t.Partition(0)
		a := addition{topic: t.TopicRecord, replicas: first.Factor()}
		a.topic.Extent = growth.Partitions
		switch added := int(growth.Partitions) - int(t.Count); {
		case added <= 0:
			results[i] = api.Refuse(api.InvalidPartitions, "topic %s has %d partitions, so the new total must be higher, not %d", t.Name, t.Count, growth.Partitions)
		case growth.Assignment == nil:
			results[i] = placer.Check(a.replicas)
		case growth.Assignment.Len() != added:
			results[i] = api.Refuse(api.InvalidReplicaAssignment, "%d partitions are added, but the assignment has %d", added, growth.Assignment.Len())
		default:
			a.assignment, results[i] = growth.Assignment, d.checkAssignment(growth.Assignment, int32(a.replicas))
		}
		if results[i] == nil {
			additions = append(additions, a)
		}
	}
	return d.add(additions, placer, req.ValidateOnly, results)
}

// add hides the new partitions until all are written, so that a part of the batch is never seen.
func (d *Decision) add(additions []addition, placer *Placer, validateOnly bool, results []*api.Result) []*api.Result {
	if refusal := d.checkLimits(additions); refusal != nil {
		return slices.Repeat([]*api.Result{refusal}, len(results))
	}
	if validateOnly {
		return results
	}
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
	for _, a := range additions {
		a.topic.Count = a.topic.Extent
		d.batch.SetTopic(a.topic)
	}
	return results
}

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

func (d *Decision) checkLimits(additions []addition) *api.Result {
	added, largest := 0, 0
	for _, a := range additions {
		added, largest = added+int(a.topic.Extent-a.topic.Count), max(largest, int(a.topic.Extent))
	}
	switch total := d.img.Tally().Partitions + added; {
	case added > d.policy.MaxPartitionsPerRequest:
		return api.Refuse(api.PolicyViolation, "the request adds %d partitions, and controller.max_partitions_per_request is %d", added, d.policy.MaxPartitionsPerRequest)
	case added > 0 && total > d.policy.MaxPartitions:
		return api.Refuse(api.PolicyViolation, "the cluster would have %d partitions, and controller.max_partitions is %d", total, d.policy.MaxPartitions)
	case largest > metadata.MaxTopicPartitions:
		return api.Refuse(api.PolicyViolation, "a topic may have at most %d partitions", metadata.MaxTopicPartitions)
	}
	return nil
}
