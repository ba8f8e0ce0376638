package broker

import (
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// partitionsPerRequest bounds how long one request holds up the controller's queue.
const partitionsPerRequest = 50_000

// An Expander finds the ISRs that one process's brokers should expand, as their leaders.
// There are no messages to copy, so a replica is in sync as soon as it is active.
type Expander struct {
	Incarnation uint64

	// answeredAt is the position of the controller's last reply.
	answeredAt backend.Position
	// scannedVersion is the image's ExpansionVersion at the last scan.
	scannedVersion uint64
	// someCouldGrow says that the last scan saw an ISR that could grow, whoever led it. Until there is
	// none, every change calls for a scan, since it may make a broker of this process that ISR's leader.
	someCouldGrow bool
}

// Requests returns what to ask of the controller, given the image at a position. After most changes it scans nothing.
func (e *Expander) Requests(img *metadata.Image, at backend.Position) []*api.AlterPartitionsRequest {
	if at.Compare(e.answeredAt) < 0 {
		return nil // The image lacks what the last requests have changed, so a scan would repeat them.
	}
	nothingNew := !e.someCouldGrow && e.scannedVersion == img.ExpansionVersion()
	if nothingNew || img.Unsettled() {
		return nil
	}

	e.scannedVersion = img.ExpansionVersion()
	e.someCouldGrow = false
	builder := requestBuilder{img: img, open: map[metadata.BrokerID]*openRequest{}}
	for t := range img.Topics() {
		if t.Tally().UnderReplicated > 0 {
			e.scan(img, t, &builder)
		}
	}
	return builder.requests
}

// Answered takes the controller's reply to one of the requests.
func (e *Expander) Answered(reply *api.AlterPartitionsReply) { e.answeredAt = reply.Position.Value() }

func (e *Expander) scan(img *metadata.Image, t *metadata.Topic, builder *requestBuilder) {
	for index, p := range t.Partitions() {
		isr := expandedISR(img, p)
		if isr == p.ISR {
			continue
		}
		e.someCouldGrow = true

		leader, ok := img.Broker(p.Leader())
		if ok && leader.Incarnation == e.Incarnation {
			builder.add(builder.requestOf(leader), t, index, p, isr)
		}
	}
}

// expandedISR returns the ISR of p together with every other replica that is active.
func expandedISR(img *metadata.Image, p *metadata.Partition) metadata.Set {
	isr := p.ISR
	for place, id := range p.Replicas {
		if !isr.Has(place) && img.Active(id) {
			isr |= metadata.Only(place)
		}
	}
	return isr
}

// A requestBuilder gathers the requests of one scan.
type requestBuilder struct {
	img      *metadata.Image
	requests []*api.AlterPartitionsRequest
	open     map[metadata.BrokerID]*openRequest // by leader
}

// An openRequest is a request to which partitions are being added.
type openRequest struct {
	message    *api.AlterPartitionsRequest
	lastTopic  *metadata.Topic
	partitions int
}

// requestOf returns a request of a leader that has room for another partition.
func (b *requestBuilder) requestOf(leader metadata.Broker) *openRequest {
	if r := b.open[leader.ID]; r != nil && r.partitions < partitionsPerRequest {
		return r
	}

	message := &api.AlterPartitionsRequest{Broker: leader.ID, BrokerEpoch: leader.Epoch, MemberEpochs: map[int32]int64{}}
	b.requests = append(b.requests, message)
	b.open[leader.ID] = &openRequest{message: message}
	return b.open[leader.ID]
}

// add asks in r for a partition to have a new ISR.
func (b *requestBuilder) add(r *openRequest, t *metadata.Topic, index int32, p *metadata.Partition, isr metadata.Set) {
	if r.lastTopic != t {
		r.lastTopic = t
		topic := &api.TopicISRs{TopicId: slices.Clone(t.ID[:]), Isrs: &api.Assignment{}}
		r.message.Topics = append(r.message.Topics, topic)
	}
	r.partitions++

	var buffer [metadata.MaxReplicas]metadata.BrokerID
	members := p.AppendBrokers(buffer[:0], isr)

	asked := r.message.Topics[len(r.message.Topics)-1]
	asked.Partitions = append(asked.Partitions, index)
	asked.LeaderEpochs = append(asked.LeaderEpochs, p.LeaderEpoch)
	asked.PartitionEpochs = append(asked.PartitionEpochs, p.PartitionEpoch)
	asked.Isrs.Append(members...)

	// By these epochs the controller refuses a member that has restarted since this view.
	for _, id := range members {
		if _, given := r.message.MemberEpochs[id]; !given {
			member, _ := b.img.Broker(id)
			r.message.MemberEpochs[id] = member.Epoch
		}
	}
}
