package rules

import (
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// AlterPartitions changes ISRs as their leader asks. It returns a code for each partition, or
// refuses the whole request. The leader learns the new epochs as every broker does, from its view.
func (d *Decision) AlterPartitions(req *api.AlterPartitionsRequest) *api.AlterPartitionsReply {
	if _, refusal := d.sender(req.Broker, req.BrokerEpoch); refusal != nil {
		return &api.AlterPartitionsReply{Result: refusal}
	}
	if !wellFormed(req) {
		refusal := api.Refuse(api.InvalidRequest,
			"the request's lists do not match, or name a partition twice or out of order")
		return &api.AlterPartitionsReply{Result: refusal}
	}

	eligible := d.eligibleMembers(req.MemberEpochs)
	reply := &api.AlterPartitionsReply{}
	for _, asked := range req.Topics {
		id, _ := metadata.ParseTopicID(asked.TopicId)
		t := d.img.TopicByID(id)
		for i, isr := range asked.Isrs.All() {
			proposed := proposal{
				sender:         req.Broker,
				index:          asked.Partitions[i],
				leaderEpoch:    asked.LeaderEpochs[i],
				partitionEpoch: asked.PartitionEpochs[i],
				isr:            isr,
			}
			reply.Codes = append(reply.Codes, d.alterISR(t, proposed, eligible))
		}
	}
	return reply
}

// wellFormed says whether a request names each topic once, with lists of equal length and rising partitions.
func wellFormed(req *api.AlterPartitionsRequest) bool {
	seen := map[string]bool{}
	for _, t := range req.Topics {
		if seen[string(t.TopicId)] {
			return false
		}
		seen[string(t.TopicId)] = true

		n := len(t.Partitions)
		if len(t.LeaderEpochs) != n || len(t.PartitionEpochs) != n || t.Isrs.Len() != n || !t.Isrs.Valid() {
			return false
		}
		for i := 1; i < n; i++ {
			if t.Partitions[i] <= t.Partitions[i-1] {
				return false
			}
		}
	}
	return true
}

// eligibleMembers returns the brokers that may be in an ISR. They are active, and have not restarted
// since the leader learned their epochs. A broker whose epoch the leader does not give need only be active.
func (d *Decision) eligibleMembers(knownEpochs map[metadata.BrokerID]int64) map[metadata.BrokerID]bool {
	eligible := map[metadata.BrokerID]bool{}
	for _, b := range d.img.Brokers() {
		epoch, given := knownEpochs[b.ID]
		eligible[b.ID] = b.Active() && (!given || epoch == b.Epoch)
	}
	return eligible
}

// A proposal is the ISR that a broker asks for in one partition, and the epochs that it knows the partition by.
type proposal struct {
	sender         metadata.BrokerID
	index          int32
	leaderEpoch    int32
	partitionEpoch int32
	isr            []metadata.BrokerID
}

// alterISR makes Kafka's tests in Kafka's order, and changes the ISR if they pass. The topic is nil if it is unknown.
func (d *Decision) alterISR(t *metadata.Topic, asked proposal, eligible map[metadata.BrokerID]bool) int32 {
	if t == nil {
		return api.UnknownTopicID
	}
	p, ok := t.Partition(asked.index)
	switch {
	case !ok:
		return api.UnknownTopicOrPartition
	case asked.leaderEpoch > p.LeaderEpoch || asked.partitionEpoch > p.PartitionEpoch:
		// The broker can have these epochs only from a later controller.
		return api.NotController
	case asked.leaderEpoch < p.LeaderEpoch:
		return api.FencedLeaderEpoch
	case asked.sender != p.Leader():
		return api.InvalidRequest
	case asked.partitionEpoch < p.PartitionEpoch:
		return api.InvalidUpdateVersion
	}

	isr, ok := placesOf(&p, asked.isr)
	if !ok || !isr.Has(int(p.LeaderPlace)) {
		return api.InvalidRequest
	}
	for _, id := range asked.isr {
		if !eligible[id] {
			return api.IneligibleReplica
		}
	}

	next := p
	next.ISR = isr
	d.change(t, asked.index, &p, &next, ordinary)
	if next.Leader() != asked.sender {
		// The new ISR has completed a reassignment that removes the sender.
		return api.NewLeaderElected
	}
	return api.NoError
}

// placesOf returns the places of some brokers in p. It fails if one is no replica, or is listed twice.
func placesOf(p *metadata.Partition, brokers []metadata.BrokerID) (metadata.Set, bool) {
	var places metadata.Set
	for _, id := range brokers {
		place := p.Place(id)
		if place < 0 || places.Has(place) {
			return 0, false
		}
		places |= metadata.Only(place)
	}
	return places, true
}
