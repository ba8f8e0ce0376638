package rules

import (
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// Reassign starts, redirects or cancels the moves of partitions.
func (d *Decision) Reassign(req *api.ReassignRequest) []*api.Result {
	if req.Exclusive && d.img.Tally().Reassigning > 0 {
		return refuseAll(d.moveInProgress(), len(req.Moves))
	}

	type partitionName struct {
		topic string
		index int32
	}
	seen := map[partitionName]bool{}
	results := make([]*api.Result, len(req.Moves))
	for i, move := range req.Moves {
		name := partitionName{move.Topic, move.Partition}
		if seen[name] {
			results[i] = api.Refuse(api.InvalidRequest, "partition %d of topic %s is named twice", name.index, name.topic)
			continue
		}
		seen[name] = true
		results[i] = d.reassignOne(req, move)
	}
	return results
}

// moveInProgress returns a refusal that names the first partition that is moving.
func (d *Decision) moveInProgress() *api.Result {
	for _, t := range d.img.TopicsByName() {
		for index, p := range t.Partitions() {
			if p.Moving() {
				return api.Refuse(api.ReassignmentInProgress, "%s/%d is being reassigned", t.Name, index)
			}
		}
	}
	return nil
}

func (d *Decision) reassignOne(req *api.ReassignRequest, move *api.Move) *api.Result {
	t := d.img.Topic(move.Topic)
	if t == nil {
		return unknownTopic(move.Topic)
	}
	p, ok := t.Partition(move.Partition)
	if !ok {
		return api.Refuse(api.UnknownTopicOrPartition, "topic %s has no partition %d", move.Topic, move.Partition)
	}
	if move.Cancel {
		return d.cancelMove(t, move.Partition, &p)
	}

	if refusal := CheckReplicas(d.img, move.Replicas); refusal != nil {
		return refusal
	}
	if req.KeepReplicationFactor && len(move.Replicas) != p.Factor() {
		return api.Refuse(api.InvalidReplicationFactor,
			"the move would change the replication factor from %d to %d", p.Factor(), len(move.Replicas))
	}
	return d.startMove(t, move.Partition, &p, move.Replicas)
}

// startMove gives a partition the target replicas, followed by those that it keeps until the move is complete.
func (d *Decision) startMove(t *metadata.Topic, index int32, p *metadata.Partition, target []int32) *api.Result {
	var removing []metadata.BrokerID
	for _, id := range p.Replicas {
		if !slices.Contains(target, id) {
			removing = append(removing, id)
		}
	}
	slices.Sort(removing)
	if len(target)+len(removing) > metadata.MaxReplicas {
		return api.Refuse(api.InvalidReplicaAssignment,
			"during the move the partition would have more than %d replicas", metadata.MaxReplicas)
	}

	next := withReplicas(p, slices.Concat(target, removing))
	next.Removing = next.All() &^ metadata.FirstN(len(target))
	next.Adding = addedPlaces(p, target)
	d.change(t, index, p, &next, ordinary)
	return nil
}

// addedPlaces returns the places in target of the replicas that a move of p is to add.
func addedPlaces(p *metadata.Partition, target []metadata.BrokerID) metadata.Set {
	var added, stillAdding metadata.Set
	for place, id := range target {
		oldPlace := p.Place(id)
		switch {
		case oldPlace < 0:
			added |= metadata.Only(place)
		case p.Adding.Has(oldPlace):
			stillAdding |= metadata.Only(place)
		}
	}

	// As in Kafka, a redirection that adds brokers forgets which ones the first move was adding.
	if added != 0 {
		return added
	}
	return stillAdding
}

// cancelMove drops the replicas that a move has added.
func (d *Decision) cancelMove(t *metadata.Topic, index int32, p *metadata.Partition) *api.Result {
	if !p.Moving() {
		return api.Refuse(api.NoReassignmentInProgress, "partition %d of topic %s is not being reassigned", index, t.Name)
	}

	kind := d.usualElection(t)
	next := withReplicas(p, p.Brokers(p.All()&^p.Adding))
	if next.ISR == 0 {
		if kind != unclean || len(next.Replicas) == 0 {
			return api.Refuse(api.InvalidReplicaAssignment, "only added replicas are in sync, "+
				"so cancelling needs an unclean election, which topic %s does not allow", t.Name)
		}
		next.ISR = metadata.Only(0)
	}
	d.change(t, index, p, &next, kind)
	return nil
}
