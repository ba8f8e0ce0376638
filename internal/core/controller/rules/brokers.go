package rules

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// maxFieldBytes bounds each text of a registration, so that its record fits a chunk.
const maxFieldBytes = 1024

// Register gives a new incarnation of a broker a new epoch. The broker starts fenced.
func (d *Decision) Register(req *api.RegisterRequest) *api.RegisterReply {
	if refusal := d.checkRegistration(req); refusal != nil {
		return &api.RegisterReply{Result: refusal}
	}

	old, known := d.img.Broker(req.Broker)
	if known && old.Incarnation == req.Incarnation {
		return &api.RegisterReply{BrokerEpoch: old.Epoch}
	}
	if known && old.Active() {
		// An incarnation that did not stop cleanly must be fenced, and out of its ISRs, before the next starts.
		refusal := api.Refuse(api.DuplicateBrokerRegistration, "another run of broker %d is still live", req.Broker)
		return &api.RegisterReply{Result: refusal}
	}

	// The counter lands before the registration, so that no epoch is ever given out twice.
	cluster := d.img.Cluster()
	cluster.LastBrokerEpoch++
	d.batch.SetCluster(cluster)
	d.batch.Barrier()

	d.batch.SetBroker(metadata.Broker{
		ID:          req.Broker,
		Epoch:       cluster.LastBrokerEpoch,
		Incarnation: req.Incarnation,
		Addr:        req.Addr,
		KafkaAddr:   req.KafkaAddr,
		Rack:        req.Rack,
		Fenced:      true,
	})
	return &api.RegisterReply{BrokerEpoch: cluster.LastBrokerEpoch}
}

func (d *Decision) checkRegistration(req *api.RegisterRequest) *api.Result {
	if ours := d.img.Cluster().ID; req.ClusterId != ours {
		return api.Refuse(api.InconsistentClusterID, "this is cluster %q, not %q", ours, req.ClusterId)
	}
	longestField := max(len(req.Addr), len(req.KafkaAddr), len(req.Rack))
	if req.Broker < 0 || longestField > maxFieldBytes {
		return api.Refuse(api.InvalidRequest,
			"a broker needs an id of 0 or more, and addresses and a rack of at most %d bytes", maxFieldBytes)
	}
	return nil
}

// Contact is what the active controller knows of a broker from its own memory, apart from the image.
type Contact struct {
	// Alive says that the broker has a session.
	Alive bool
	// PeersCaughtUp says that every active broker has applied the records that began this one's controlled shutdown.
	PeersCaughtUp bool
}

// Heartbeat unfences a live broker, or takes one a step through its controlled shutdown.
func (d *Decision) Heartbeat(req *api.HeartbeatRequest, contact Contact) *api.HeartbeatReply {
	b, refusal := d.sender(req.Broker, req.BrokerEpoch)
	if refusal != nil {
		return &api.HeartbeatReply{Result: refusal}
	}

	if req.WantShutdown {
		mayStop := d.controlledShutdown(b, contact)
		return &api.HeartbeatReply{ShouldShutdown: mayStop}
	}

	if b.Fenced && !b.Draining && contact.Alive {
		d.unfence(b)
	}
	return &api.HeartbeatReply{}
}

// controlledShutdown takes the next step for a broker that wants to shut down, and says whether it may stop now.
// The broker asks again until it may. Whenever it may, it is left both fenced and draining,
// since a late heartbeat does not unfence a draining broker.
func (d *Decision) controlledShutdown(b metadata.Broker, contact Contact) (mayStop bool) {
	switch {
	case b.Active() && d.leadsAny(b.ID):
		// The first request: other brokers take over its partitions, and it keeps running until they know.
		d.drain(b)
		return false

	case b.Active():
		// The broker leads nothing, so there are no new leaders that its peers must hear of.
		b.Draining = true
		d.fence(b)
		return true

	case !b.Fenced && !contact.PeersCaughtUp:
		// The broker is draining, and some peer may still take it for a leader.
		return false

	case b.Fenced && b.Draining:
		// The broker has been told to stop before, and has missed the reply.
		return true

	default:
		// The broker has drained and its peers know, or it was fenced before it asked.
		// Either way it has left its ISRs, so only its own record changes.
		b.Fenced = true
		b.Draining = true
		d.batch.SetBroker(b)
		return true
	}
}

// sender returns the registration that a request comes from, which must be the current one.
func (d *Decision) sender(id metadata.BrokerID, epoch int64) (metadata.Broker, *api.Result) {
	b, ok := d.img.Broker(id)
	if !ok || b.Epoch != epoch {
		return b, api.Refuse(api.StaleBrokerEpoch, "broker %d is not registered with epoch %d", id, epoch)
	}
	return b, nil
}

// Expire fences a broker whose session has ended. The session of any but the registered incarnation does not count.
func (d *Decision) Expire(m backend.Member) {
	b, ok := d.img.Broker(m.ID)
	if !ok || b.Member() != m {
		return
	}
	if b.Fenced {
		d.procedure.expireFenced(d, b)
		return
	}
	d.fence(b)
}

// Unregister takes a broker out of its ISRs and forgets it. Replica lists keep its id.
func (d *Decision) Unregister(id metadata.BrokerID) *api.Result {
	b, ok := d.img.Broker(id)
	if !ok {
		return api.Refuse(api.BrokerIDNotRegistered, "broker %d is not registered", id)
	}
	d.unregister(b)
	return nil
}
