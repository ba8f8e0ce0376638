package rules

import (
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// AlterPartitions changes ISRs as their leader asks. It returns a code for each partition, or
// refuses the whole request. The leader learns the new epochs as every broker does, from its view.
func (d *Decision) AlterPartitions(req *api.AlterPartitionsRequest) *api.AlterPartitionsReply {
	_, refusal := d.sender(req.Broker, req.BrokerEpoch)
	if refusal == nil && !wellFormed(req) {
		refusal = api.Refuse(api.InvalidRequest, "the request's lists do not match, or name a partition twice or out of order")
	}
	reply := &api.AlterPartitionsReply{Result: refusal}
	if refusal != nil {
		return reply
	}

	eligible := map[metadata.BrokerID]bool{}
	for _, b := range d.img.Brokers() {
		epoch, named := req.MemberEpochs[b.ID]
		eligible[b.ID] = b.Active() && (!named || epoch == b.Epoch)
	}
	for _, asked := range req.Topics {
		id, _ := metadata.ParseTopicID(asked.TopicId)
		t := d.img.TopicByID(id)
		for i, isr := range asked.Isrs.All() {
			code := int32(api.UnknownTopicID)
			if t != nil {
				code = d.alterISR(t, proposal{req.Broker, asked.Partitions[i], asked.LeaderEpochs[i], asked.PartitionEpochs[i], isr}, eligible)
			}
			reply.Codes = append(reply.Codes, code)
		}
	}
	return reply
}

func wellFormed(req *api.AlterPartitionsRequest) bool {
	seen := map[string]bool{}
	for _, t := range req.Topics {
		n := len(t.Partitions)
		if seen[string(t.TopicId)] || len(t.LeaderEpochs) != n || len(t.PartitionEpochs) != n || t.Isrs.Len() != n || !t.Isrs.Valid() {
			return false
		}
		seen[string(t.TopicId)] = true
		for i := 1; i < n; i++ {
			if t.Partitions[i] <= t.Partitions[i-1] {
				return false
			}
		}
	}
	return true
}

type proposal struct {
	sender                      metadata.BrokerID
	index                       int32
	leaderEpoch, partitionEpoch int32
	isr                         []metadata.BrokerID
}

func (d *Decision) alterISR(t *metadata.Topic, asked proposal, eligible map[metadata.BrokerID]bool) int32 {
	p, ok := t.Partition(asked.index)
	switch {
	case !ok:
		return api.UnknownTopicOrPartition
	case asked.leaderEpoch > p.LeaderEpoch || asked.partitionEpoch > p.PartitionEpoch:
		return api.NotController // the broker has heard from a later controller
	case asked.leaderEpoch < p.LeaderEpoch:
		return api.FencedLeaderEpoch
	case asked.sender != p.Leader():
		return api.InvalidRequest
	case asked.partitionEpoch < p.PartitionEpoch:
		return api.InvalidUpdateVersion
	}

	next := p
	next.ISR = 0
	for _, id := range asked.isr {
		place := p.Place(id)
		if place < 0 || next.ISR.Has(place) {
			return api.InvalidRequest
		}
		next.ISR |= metadata.Only(place)
	}
	if !next.ISR.Has(int(p.LeaderPlace)) {
		return api.InvalidRequest
	}
	for _, id := range asked.isr {
		if !eligible[id] {
			return api.IneligibleReplica
		}
	}
	if d.change(t, asked.index, &p, &next, ordinary); next.Leader() != asked.sender {
		return api.NewLeaderElected
	}
	return 0
}
