package rules

import "github.com/kctl/kctl/internal/core/metadata"

// InWaves is a decision that does the work of Kafka's old ZooKeeper controller, request for request, so that
// the classic mode costs what that controller cost. It ends with the same metadata as a plain decision.
// That controller differs in two ways:
//
//   - When a broker leaves, it commits the new leaders in a first wave, and shrinks the other ISRs in a second.
//   - It reads a partition from the store before it changes it, and sometimes without changing it.
type InWaves struct {
	decision   *Decision
	unfinished bool
	// rereadAllOf is the broker all of whose partitions are read, changed or not. It is usually noBroker.
	rereadAllOf metadata.BrokerID
}

// DecideInWaves runs a rule on an image as the ZooKeeper controller would.
func DecideInWaves(img *metadata.Image, policy Policy, rule Rule) *InWaves {
	w := &InWaves{decision: Decide(img, policy), rereadAllOf: noBroker}
	w.decision.procedure = w
	rule(w.decision)
	return w
}

// Batch returns the records of this wave.
func (w *InWaves) Batch() *metadata.Batch { return w.decision.batch }

// Unfinished says that the batch is only a first wave.
// Once it is committed, [Decision.Settle] finds the operation pending and decides the second.
func (w *InWaves) Unfinished() bool { return w.unfinished }

// Rereads returns the keys of the partitions that are read before the batch is written.
// The image must not have changed since the decision.
func (w *InWaves) Rereads() []string {
	var keys []string
	if w.rereadAllOf == noBroker {
		for topic, index := range w.Batch().ExistingPartitions() {
			keys = append(keys, metadata.PartitionKey(topic, index))
		}
		return keys
	}

	for t := range w.decision.img.Topics() {
		for index, p := range t.Partitions() {
			if p.Place(w.rereadAllOf) >= 0 {
				keys = append(keys, metadata.PartitionKey(t.ID, index))
			}
		}
	}
	return keys
}

// remove decides the first wave while the broker leads anything, and otherwise the second.
func (w *InWaves) remove(d *Decision, b metadata.Broker) {
	if d.leadsAny(b.ID) {
		moveLeadership(d, b.ID)
		w.unfinished = true
		return
	}

	// In a controlled shutdown the second wave reads only what it changes.
	// Otherwise it also reads the partitions of the first wave again.
	if b.Pending != metadata.Draining {
		w.rereadAllOf = b.ID
	}
	d.leaveISRs(b.ID)
	d.complete(b)
}

// expireFenced goes through the partitions of a broker that has shut down once more,
// since the ZooKeeper controller does not remember that the broker has left its ISRs.
func (w *InWaves) expireFenced(d *Decision, b metadata.Broker) {
	if !b.Draining {
		return
	}
	w.rereadAllOf = b.ID
	// The record is unchanged. Without it the batch would be empty, and the reads would not be made.
	d.batch.SetBroker(b)
	d.leaveISRs(b.ID)
}

// moveLeadership is leaveISRs for only the partitions that the broker leads.
func moveLeadership(d *Decision, id metadata.BrokerID) {
	d.leaving = id
	for t := range d.img.Topics() {
		kind := d.usualElection(t)
		for index, p := range t.Partitions() {
			if p.Leader() != id {
				continue
			}
			next := *p
			next.ISR &^= metadata.Only(int(p.LeaderPlace))
			d.change(t, index, p, &next, kind)
		}
	}
}
