package rules

import "github.com/kctl/kctl/internal/core/metadata"

// An operation on a broker may change millions of partitions, and no store commits that many records at once.
// So each operation is three groups of records, which land in order:
//
//  1. the broker, with the operation marked as pending;
//  2. the changes to partitions;
//  3. the broker, with nothing pending.
//
// A new controller that finds an operation pending carries it out again, which finishes the job.

// drain begins a controlled shutdown. The broker leaves its ISRs and gives up its leadership, but stays unfenced.
func (d *Decision) drain(b metadata.Broker) {
	b.Draining = true
	b.Pending = metadata.Draining
	d.carryOut(b)
}

// fence takes a broker out of its ISRs. Only the last record marks it fenced, so that nobody sees a fenced leader.
func (d *Decision) fence(b metadata.Broker) {
	b.Pending = metadata.Fencing
	d.carryOut(b)
}

// unfence lets a broker lead again. The first record marks it unfenced, so that nobody sees a fenced leader.
// The broker is not put back into ISRs: their leaders ask for that with AlterPartitions.
func (d *Decision) unfence(b metadata.Broker) {
	b.Fenced = false
	b.Pending = metadata.Unfencing
	d.carryOut(b)
}

// unregister takes a broker out of its ISRs, and then removes its registration.
func (d *Decision) unregister(b metadata.Broker) {
	b.Pending = metadata.Unregistering
	d.carryOut(b)
}

// carryOut writes the operation that is pending on b.
func (d *Decision) carryOut(b metadata.Broker) {
	d.batch.SetBroker(b)
	d.batch.Barrier()

	if b.Pending == metadata.Unfencing {
		d.returning = b.ID
		d.electLeaderless()
		d.complete(b)
		return
	}
	d.procedure.remove(d, b)
}

// A procedure is the way in which the controller works through a broker's departure.
// Every procedure ends with the same metadata. The plain one is oneBatch.
type procedure interface {
	// remove writes the rest of an operation that takes a broker out of service.
	remove(d *Decision, b metadata.Broker)
	// expireFenced deals with the end of the session of a broker that is fenced already.
	expireFenced(d *Decision, b metadata.Broker)
}

// oneBatch decides a whole departure at once, as Kafka's KRaft controller does.
type oneBatch struct{}

func (oneBatch) remove(d *Decision, b metadata.Broker) {
	d.leaveISRs(b.ID)
	d.complete(b)
}

// expireFenced has nothing to do, since a fenced broker has left its ISRs.
func (oneBatch) expireFenced(*Decision, metadata.Broker) {}

// complete writes the last record of the operation that is pending on b.
func (d *Decision) complete(b metadata.Broker) {
	d.batch.Barrier()
	if b.Pending == metadata.Unregistering {
		d.batch.RemoveBroker(b.ID)
		return
	}

	b.Fenced = b.Pending == metadata.Fencing
	b.Pending = metadata.Settled
	d.batch.SetBroker(b)
}

// leaveISRs takes a broker out of every ISR, and elects another leader wherever it leads.
func (d *Decision) leaveISRs(id metadata.BrokerID) {
	d.leaving = id
	for t := range d.img.Topics() {
		kind := d.usualElection(t)
		for index, p := range t.Partitions() {
			place := p.Place(id)
			if !p.ISR.Has(place) {
				continue
			}
			next := *p
			next.ISR &^= metadata.Only(place)
			d.change(t, index, p, &next, kind)
		}
	}
}

// electLeaderless holds an election in every partition that has no leader.
func (d *Decision) electLeaderless() {
	for t := range d.img.Topics() {
		if t.Tally().Offline > 0 {
			d.electInTopic(t, d.usualElection(t), int(t.Count))
		}
	}
}

// leadsAny says whether a broker leads any partition.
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
