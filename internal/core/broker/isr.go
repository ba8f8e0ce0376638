package broker

import (
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// partitionsPerRequest bounds how long one request holds up the controller's queue.
const partitionsPerRequest = 50_000

// An Expander finds the ISRs that one process's brokers should expand, as their leaders.
// There are no messages to copy, so a replica is in sync as soon as it is active.
type Expander struct {
	Incarnation uint64

	openings uint64
	// waiting says that the last scan saw an ISR, anyone's, that could grow.
	// Until there is none it scans after each change, since it may become that one's leader.
	waiting bool
}

// Requests returns what to ask of the controller. After most changes it scans nothing.
func (e *Expander) Requests(img *metadata.Image) []*api.AlterPartitionsRequest {
	if !e.waiting && e.openings == img.Openings() || img.Unsettled() {
		return nil
	}
	e.openings, e.waiting = img.Openings(), false

	s := expansion{img: img, open: map[metadata.BrokerID]*request{}}
	for t := range img.Topics() {
		if t.Tally().UnderReplicated == 0 {
			continue
		}
		for index, p := range t.Partitions() {
			isr := p.ISR
			for place, id := range p.Replicas {
				if !isr.Has(place) && img.Active(id) {
					isr |= metadata.Only(place)
				}
			}
			if isr == p.ISR {
				continue
			}
			e.waiting = true
			if leader, ok := img.Broker(p.Leader()); ok && leader.Incarnation == e.Incarnation {
				s.add(leader, t, index, p, isr)
			}
		}
	}
	return s.requests
}

// An expansion gathers one scan's requests.
type expansion struct {
	img      *metadata.Image
	requests []*api.AlterPartitionsRequest
	open     map[metadata.BrokerID]*request // by leader
}

type request struct {
	*api.AlterPartitionsRequest
	topic      *metadata.Topic // of its last element
	partitions int
}

func (s *expansion) add(leader metadata.Broker, t *metadata.Topic, index int32, p *metadata.Partition, isr metadata.Set) {
	r := s.open[leader.ID]
	if r == nil || r.partitions == partitionsPerRequest {
		r = &request{AlterPartitionsRequest: &api.AlterPartitionsRequest{Broker: leader.ID, BrokerEpoch: leader.Epoch, MemberEpochs: map[int32]int64{}}}
		s.requests, s.open[leader.ID] = append(s.requests, r.AlterPartitionsRequest), r
	}
	if r.topic != t {
		r.topic, r.Topics = t, append(r.Topics, &api.TopicISRs{TopicId: slices.Clone(t.ID[:]), Isrs: &api.Assignment{}})
	}
	r.partitions++

	asked := r.Topics[len(r.Topics)-1]
	asked.Partitions = append(asked.Partitions, index)
	asked.LeaderEpochs = append(asked.LeaderEpochs, p.LeaderEpoch)
	asked.PartitionEpochs = append(asked.PartitionEpochs, p.PartitionEpoch)
	var members [metadata.MaxReplicas]metadata.BrokerID
	asked.Isrs.Append(p.AppendBrokers(members[:0], isr)...)
	for _, id := range members[:isr.Len()] {
		if _, named := r.MemberEpochs[id]; !named {
			member, _ := s.img.Broker(id)
			r.MemberEpochs[id] = member.Epoch
		}
	}
}
