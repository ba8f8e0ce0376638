package rules

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// maxFieldBytes bounds each text of a registration, so that its record fits a chunk.
const maxFieldBytes = 1024

// Claim is a new controller's first write: the cluster's record, as it was or for the first time.
func (d *Decision) Claim(clusterID string) *api.Result {
	cluster := d.img.Cluster()
	if cluster.ID != "" && cluster.ID != clusterID {
		return api.Refuse(api.InconsistentClusterID, "the store holds cluster %q, not %q", cluster.ID, clusterID)
	}
	cluster.ID = clusterID
	d.batch.SetCluster(cluster)
	return nil
}

// Register gives a new run of a broker a new epoch, and starts it fenced.
func (d *Decision) Register(req *api.RegisterRequest) *api.RegisterReply {
	cluster := d.img.Cluster()
	old, known := d.img.Broker(req.Broker)
	var refusal *api.Result
	switch {
	case req.ClusterId != cluster.ID:
		refusal = api.Refuse(api.InconsistentClusterID, "this is cluster %q, not %q", cluster.ID, req.ClusterId)
	case req.Broker < 0 || max(len(req.Addr), len(req.KafkaAddr), len(req.Rack)) > maxFieldBytes:
		refusal = api.Refuse(api.InvalidRequest, "a broker needs an id of 0 or more, and addresses and a rack of at most %d bytes", maxFieldBytes)
	case known && old.Incarnation == req.Incarnation:
		return &api.RegisterReply{BrokerEpoch: old.Epoch}
	case known && old.Active():
		// So a run that did not stop cleanly is always fenced, and out of its ISRs, before the next starts.
		refusal = api.Refuse(api.DuplicateBrokerRegistration, "another run of broker %d is still live", req.Broker)
	}
	if refusal != nil {
		return &api.RegisterReply{Result: refusal}
	}

	cluster.LastBrokerEpoch++
	d.batch.SetCluster(cluster)
	d.batch.Barrier()
	d.batch.SetBroker(metadata.Broker{
		ID: req.Broker, Epoch: cluster.LastBrokerEpoch, Incarnation: req.Incarnation,
		Addr: req.Addr, KafkaAddr: req.KafkaAddr, Rack: req.Rack, Fenced: true,
	})
	return &api.RegisterReply{BrokerEpoch: cluster.LastBrokerEpoch}
}

// Contact is what the active controller knows of a broker beyond the image.
type Contact struct {
	Alive bool
	// DrainSeen says that every active broker has applied this one's draining.
	DrainSeen bool
}

// Heartbeat unfences a live broker, or takes one a step through its controlled shutdown.
func (d *Decision) Heartbeat(req *api.HeartbeatRequest, contact Contact) *api.HeartbeatReply {
	b, refusal := d.sender(req.Broker, req.BrokerEpoch)
	switch {
	case refusal != nil:
		return &api.HeartbeatReply{Result: refusal}
	case !req.WantShutdown:
		if b.Fenced && !b.Draining && contact.Alive {
			d.operate(b, metadata.Unfencing)
		}
		return &api.HeartbeatReply{}
	case b.Active() && d.leadsAny(b.ID):
		d.operate(b, metadata.Draining)
		return &api.HeartbeatReply{}
	case b.Active():
		b.Draining = true
		d.operate(b, metadata.Fencing)
	case !b.Fenced && !contact.DrainSeen:
		return &api.HeartbeatReply{}
	case !b.Fenced || !b.Draining:
		// It has left its ISRs already. Draining stays set, so that a late heartbeat cannot unfence it.
		b.Fenced, b.Draining = true, true
		d.batch.SetBroker(b)
	}
	return &api.HeartbeatReply{ShouldShutdown: true}
}

// sender returns the registration that a request comes from, which must be the current one.
func (d *Decision) sender(id metadata.BrokerID, epoch int64) (metadata.Broker, *api.Result) {
	b, ok := d.img.Broker(id)
	if !ok || b.Epoch != epoch {
		return b, api.Refuse(api.StaleBrokerEpoch, "broker %d is not registered with epoch %d", id, epoch)
	}
	return b, nil
}

// Expire fences a broker whose present run is dead.
func (d *Decision) Expire(m backend.Member) {
	switch b, ok := d.img.Broker(m.ID); {
	case !ok || b.Member() != m:
	case !b.Fenced:
		d.operate(b, metadata.Fencing)
	case b.Draining && d.policy.Waves:
		// Kafka's controller does not remember that the broker has left its ISRs, and looks again.
		d.batch.SetBroker(b)
		d.leaving = b.ID
		d.leaveISRs(b.ID, true)
	}
}

// Unregister takes a broker out of its ISRs and forgets it. Replica lists keep its id.
func (d *Decision) Unregister(id metadata.BrokerID) *api.Result {
	b, ok := d.img.Broker(id)
	if !ok {
		return api.Refuse(api.BrokerIDNotRegistered, "broker %d is not registered", id)
	}
	d.operate(b, metadata.Unregistering)
	return nil
}

// operate writes a marker, the changes to partitions, and the broker without the marker.
// Run again after any part of that has landed, it finishes the job.
func (d *Decision) operate(b metadata.Broker, op metadata.Operation) {
	b.Pending = op
	switch op {
	case metadata.Unfencing:
		b.Fenced = false
	case metadata.Draining:
		b.Draining = true
	}
	d.batch.SetBroker(b)
	d.batch.Barrier()

	if op == metadata.Unfencing {
		d.returning = b.ID
		d.electLeaderless()
	} else {
		d.leaving, d.unfinished = b.ID, d.policy.Waves && d.leadsAny(b.ID)
		if d.leaveISRs(b.ID, d.policy.Waves && !d.unfinished && op != metadata.Draining); d.unfinished {
			return
		}
	}

	d.batch.Barrier()
	if op == metadata.Unregistering {
		d.batch.RemoveBroker(b.ID)
		return
	}
	// The fence comes last, so that nobody ever sees a fenced leader.
	b.Pending, b.Fenced = metadata.Settled, op == metadata.Fencing
	d.batch.SetBroker(b)
}

// leaveISRs takes a broker out of every ISR, or in a first wave out of those that it leads.
// With rereadAll, its replicas that need no change are read all the same.
func (d *Decision) leaveISRs(id metadata.BrokerID, rereadAll bool) {
	var next metadata.Partition
	for t := range d.img.Topics() {
		kind := d.usualElection(t)
		for index, p := range t.Partitions() {
			place, changed := p.Place(id), false
			if p.ISR.Has(place) && (!d.unfinished || p.Leader() == id) {
				next = *p
				next.ISR &^= metadata.Only(place)
				changed = d.change(t, index, p, &next, kind)
			}
			if rereadAll && place >= 0 && !changed {
				d.batch.Reread(t.ID, index)
			}
		}
	}
}

func (d *Decision) electLeaderless() {
	for t := range d.img.Topics() {
		if t.Tally().Offline > 0 {
			d.electEach(t, d.usualElection(t), int(t.Count))
		}
	}
}

// electEach holds an election in each partition of a topic until it has changed limit of them.
func (d *Decision) electEach(t *metadata.Topic, kind election, limit int) (changed int) {
	var next metadata.Partition
	for index, p := range t.Partitions() {
		if changed == limit {
			break
		}
		if next = *p; needsElection(p, kind) && d.change(t, index, p, &next, kind) {
			changed++
		}
	}
	return changed
}

func (d *Decision) leadsAny(id metadata.BrokerID) bool {
	for t := range d.img.Topics() {
		for _, p := range t.Partitions() {
			if p.Leader() == id {
				return true
			}
		}
	}
	return false
}

// Settle deals with what an earlier controller left half done: it finishes one broker's operation,
// or else removes all hidden partitions. Call it until it writes nothing; it then scans no partition.
func (d *Decision) Settle() {
	for _, b := range d.img.Brokers() {
		if b.Pending != metadata.Settled {
			d.operate(b, b.Pending)
			return
		}
	}
	var pending []metadata.TopicRecord
	for _, t := range d.img.PendingTopics() {
		pending = append(pending, t.TopicRecord)
	}
	d.dropHidden(pending)
}
