package rules

import (
	"cmp"
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// Reassign starts, redirects or cancels the moves of partitions.
func (d *Decision) Reassign(req *api.ReassignRequest) []*api.Result {
	if req.Exclusive && d.img.Tally().Reassigning > 0 {
		return slices.Repeat([]*api.Result{d.moveInProgress()}, len(req.Moves))
	}
	results := make([]*api.Result, len(req.Moves))
	seen := map[partitionKey]bool{}
	for i, move := range req.Moves {
		key := partitionKey{move.Topic, move.Partition}
		t, p, ok := d.partition(key)
		switch {
		case seen[key]:
			results[i] = api.Refuse(api.InvalidRequest, "partition %d of topic %s is named twice", key.index, key.topic)
		case t == nil:
			results[i] = unknownTopic(key.topic)
		case !ok:
			results[i] = api.Refuse(api.UnknownTopicOrPartition, "topic %s has no partition %d", key.topic, key.index)
		case move.Cancel:
			results[i] = d.cancelMove(t, key.index, &p)
		case req.KeepReplicationFactor && len(move.Replicas) != p.Factor():
			results[i] = cmp.Or(CheckReplicas(d.img, move.Replicas), api.Refuse(api.InvalidReplicationFactor,
				"the move would change the replication factor from %d to %d", p.Factor(), len(move.Replicas)))
		default:
			results[i] = d.startMove(t, key.index, &p, move.Replicas)
		}
		seen[key] = true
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

func (d *Decision) startMove(t *metadata.Topic, index int32, p *metadata.Partition, target []metadata.BrokerID) *api.Result {
	if refusal := CheckReplicas(d.img, target); refusal != nil {
		return refusal
	}
	removing := slices.DeleteFunc(slices.Clone(p.Replicas), func(id metadata.BrokerID) bool { return slices.Contains(target, id) })
	slices.Sort(removing)
	if len(target)+len(removing) > metadata.MaxReplicas {
		return api.Refuse(api.InvalidReplicaAssignment, "during the move the partition would have more than %d replicas", metadata.MaxReplicas)
	}

	next := relist(p, slices.Concat(target, removing))
	next.Removing = next.All() &^ metadata.FirstN(len(target))
	var stillAdding metadata.Set
	for place, id := range target {
		if old := p.Place(id); old < 0 {
			next.Adding |= metadata.Only(place)
		} else if p.Adding.Has(old) {
			stillAdding |= metadata.Only(place)
		}
	}
	// As in Kafka, a redirection that adds brokers forgets which ones the first move was adding.
	if next.Adding == 0 {
		next.Adding = stillAdding
	}
	d.change(t, index, p, &next, ordinary)
	return nil
}

func (d *Decision) cancelMove(t *metadata.Topic, index int32, p *metadata.Partition) *api.Result {
	if !p.Moving() {
		return api.Refuse(api.NoReassignmentInProgress, "partition %d of topic %s is not being reassigned", index, t.Name)
	}
	next := relist(p, p.Brokers(p.All()&^p.Adding))
	if next.ISR == 0 {
		if d.usualElection(t) != unclean || len(next.Replicas) == 0 {
			return api.Refuse(api.InvalidReplicaAssignment, "only added replicas are in sync, so cancelling needs an unclean election, which topic %s does not allow", t.Name)
		}
		next.ISR = metadata.Only(0)
	}
	d.change(t, index, p, &next, d.usualElection(t))
	return nil
}

// CheckReplicas tests one explicit replica list.
func CheckReplicas(img *metadata.Image, replicas []metadata.BrokerID) *api.Result {
	if len(replicas) == 0 || len(replicas) > metadata.MaxReplicas {
		return api.Refuse(api.InvalidReplicaAssignment, "a partition needs 1 to %d replicas, not %d", metadata.MaxReplicas, len(replicas))
	}
	for place, id := range replicas {
		if !img.Active(id) {
			if _, ok := img.Broker(id); !ok {
				return api.Refuse(api.InvalidReplicaAssignment, "broker %d is not registered", id)
			}
		}
		if slices.Contains(replicas[:place], id) {
			return api.Refuse(api.InvalidReplicaAssignment, "broker %d is named twice for one partition", id)
		}
	}
	return nil
}
