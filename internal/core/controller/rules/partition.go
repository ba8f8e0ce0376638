package rules

import (
	"slices"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicconfig"
)

// change takes one partition from its old state toward next, in which the caller has set the ISR and the
// replicas that it wants. It completes next with a leader and new epochs, and writes it.
// If that would change nothing, it writes nothing and returns false.
func (d *Decision) change(t *metadata.Topic, index int32, old, next *metadata.Partition, kind election) bool {
	if next.Moving() && moveIsComplete(next) {
		kept := next.Brokers(next.All() &^ next.Removing)
		*next = withReplicas(next, kept)
	}

	d.elect(next, kind)
	if next.ISR == 0 {
		// The last member stays in the ISR, as the only replica that can lead again without losing messages.
		next.ISR = old.ISR
	}

	sameReplicas := next.Move == old.Move && slices.Equal(next.Replicas, old.Replicas)
	if sameReplicas && next.Leadership == old.Leadership {
		return false
	}

	next.PartitionEpoch++
	if next.Leader() != old.Leader() || (!sameReplicas && losesReplica(old, next)) {
		next.LeaderEpoch++
	}

	if sameReplicas {
		d.batch.SetLeadership(&t.ID, index, &next.Leadership)
	} else {
		d.batch.SetPartition(&t.ID, index, next)
	}
	return true
}

// An election is a way to choose a partition's leader.
type election int

const (
	ordinary  election = iota // keeps the leader if it can, and otherwise takes another member of the ISR
	preferred                 // goes back to the first replica if it can, and is otherwise ordinary
	unclean                   // is ordinary, but would rather lose messages than leave the partition without a leader
)

// usualElection is the kind that a topic gets when a broker comes or goes.
func (d *Decision) usualElection(t *metadata.Topic) election {
	allowed := d.policy.UncleanElection
	if value, ok := t.Configs[topicconfig.UncleanElection]; ok {
		allowed = topicconfig.IsTrue(value)
	}
	if allowed {
		return unclean
	}
	return ordinary
}

// elect chooses the leader of p, which may be none.
func (d *Decision) elect(p *metadata.Partition, kind election) {
	if kind == preferred && p.ISR.Has(0) && d.acceptable(p.Replicas[0]) {
		p.LeaderPlace = 0
		return
	}

	// A leader that is still in the ISR is active, since a broker leaves its ISRs when it stops being active.
	if p.ISR.Has(int(p.LeaderPlace)) {
		return
	}

	p.LeaderPlace = d.firstAcceptable(p, p.ISR)
	if p.LeaderPlace != metadata.NoLeader || kind != unclean {
		return
	}

	// No member of the ISR can lead, so any other replica will do. It then is the whole ISR.
	p.LeaderPlace = d.firstAcceptable(p, p.All())
	if p.LeaderPlace != metadata.NoLeader {
		p.ISR = metadata.Only(int(p.LeaderPlace))
	}
}

// firstAcceptable returns the place of the first of some replicas that may lead, or NoLeader.
// Replica order, not ISR order, keeps leadership on the preferred replica.
func (d *Decision) firstAcceptable(p *metadata.Partition, among metadata.Set) int8 {
	for place, id := range p.Replicas {
		if among.Has(place) && d.acceptable(id) {
			return int8(place)
		}
	}
	return metadata.NoLeader
}

// acceptable says whether a broker will be active once this decision is committed.
func (d *Decision) acceptable(id metadata.BrokerID) bool {
	return id != d.leaving && (id == d.returning || d.img.Active(id))
}

// moveIsComplete says whether the replicas that a reassignment adds are in sync. One that lowers the
// replication factor waits for every target replica, since it would otherwise shrink the ISR.
func moveIsComplete(p *metadata.Partition) bool {
	awaited := p.Adding
	if p.Adding.Len() < p.Removing.Len() {
		awaited = p.All() &^ p.Removing
	}
	return awaited&^p.ISR == 0
}

// losesReplica says whether some replica of old is missing from next.
func losesReplica(old, next *metadata.Partition) bool {
	for _, id := range old.Replicas {
		if next.Place(id) < 0 {
			return true
		}
	}
	return false
}

// withReplicas returns p with another replica list and no reassignment.
// The brokers that stay keep their membership of the ISR, and the leader stays the leader.
func withReplicas(p *metadata.Partition, replicas []metadata.BrokerID) metadata.Partition {
	next := metadata.Partition{Replicas: replicas, Leadership: p.Leadership}
	next.LeaderPlace = int8(next.Place(p.Leader()))

	next.ISR = 0
	for place, id := range replicas {
		if p.ISR.Has(p.Place(id)) {
			next.ISR |= metadata.Only(place)
		}
	}
	return next
}
