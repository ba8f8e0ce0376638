// Package rules decides what the controller writes. Each rule is a pure function from an image
// and a request to records, which it adds to a batch, and a reply. They follow Kafka's KRaft controller.
package rules

import (
	"slices"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicconfig"
)

// Policy holds the settings that the rules depend on.
type Policy struct {
	UncleanElection         bool // for topics that do not say
	MaxPartitions           int
	MaxPartitionsPerRequest int
	// Waves is backend.Mode's. It changes how a result is reached, and never the result.
	Waves bool
}

// A Decision is the input and the output of one rule.
type Decision struct {
	policy Policy
	img    *metadata.Image
	batch  *metadata.Batch

	// The image does not show this decision yet, so elections are told whom it takes out or brings in.
	leaving, returning metadata.BrokerID
	unfinished         bool
}

// Decide begins a decision on an image. Call one rule on it, and then commit its batch.
func Decide(img *metadata.Image, policy Policy) *Decision {
	return &Decision{policy: policy, img: img, batch: metadata.NewBatch(img), leaving: -1, returning: -1}
}

// Batch returns the records decided on.
func (d *Decision) Batch() *metadata.Batch { return d.batch }

// Unfinished says that the batch is only a first wave. Once it is committed, Settle decides the second.
func (d *Decision) Unfinished() bool { return d.unfinished }

type election int

const (
	ordinary  election = iota // keep the leader if possible
	preferred                 // go back to the first replica if possible
	unclean                   // as ordinary, but rather lose messages than have no leader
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

func (d *Decision) acceptable(id metadata.BrokerID) bool {
	return id != d.leaving && (id == d.returning || d.img.Active(id))
}

// firstAcceptable goes by replica order, which keeps leadership on the preferred replica.
func (d *Decision) firstAcceptable(p *metadata.Partition, among metadata.Set) int8 {
	for place, id := range p.Replicas {
		if among.Has(place) && d.acceptable(id) {
			return int8(place)
		}
	}
	return metadata.NoLeader
}

func (d *Decision) elect(p *metadata.Partition, kind election) {
	if kind == preferred && p.ISR.Has(0) && d.acceptable(p.Replicas[0]) {
		p.LeaderPlace = 0
		return
	}
	// A leader is always active: the rule that ends that takes it out of the ISR.
	if p.ISR.Has(int(p.LeaderPlace)) {
		return
	}
	p.LeaderPlace = d.firstAcceptable(p, p.ISR)
	if p.LeaderPlace == metadata.NoLeader && kind == unclean {
		if p.LeaderPlace = d.firstAcceptable(p, p.All()); p.LeaderPlace != metadata.NoLeader {
			p.ISR = metadata.Only(int(p.LeaderPlace))
		}
	}
}

// change takes a partition from old toward next, which it completes with an election and new
// epochs. It writes the result and returns true, unless that would change nothing.
func (d *Decision) change(t *metadata.Topic, index int32, old, next *metadata.Partition, kind election) bool {
	if next.Moving() && moveIsComplete(next) {
		*next = relist(next, next.Brokers(next.All()&^next.Removing))
	}
	d.elect(next, kind)
	if next.ISR == 0 {
		// The last member stays, as the only one that may lead again without loss.
		next.ISR = old.ISR
	}

	sameReplicas := next.Move == old.Move && slices.Equal(next.Replicas, old.Replicas)
	if sameReplicas && next.Leadership == old.Leadership {
		return false
	}
	if next.PartitionEpoch++; d.policy.Waves {
		d.batch.Reread(t.ID, index)
	}
	if next.Leader() != old.Leader() || !sameReplicas && losesReplica(old, next) {
		next.LeaderEpoch++
	}
	if sameReplicas {
		d.batch.SetLeadership(&t.ID, index, &next.Leadership)
	} else {
		d.batch.SetPartition(&t.ID, index, next)
	}
	return true
}

// moveIsComplete says whether the added replicas are in sync. A move that lowers the replication
// factor waits for every target replica, since it would otherwise shrink the ISR.
func moveIsComplete(p *metadata.Partition) bool {
	awaited := p.Adding
	if p.Adding.Len() < p.Removing.Len() {
		awaited = p.All() &^ p.Removing
	}
	return awaited&^p.ISR == 0
}

func losesReplica(old, next *metadata.Partition) bool {
	return slices.ContainsFunc(old.Replicas, func(id metadata.BrokerID) bool { return next.Place(id) < 0 })
}

// relist returns p with other replicas and no move. Those that stay keep their part in it.
func relist(p *metadata.Partition, replicas []metadata.BrokerID) metadata.Partition {
	next := metadata.Partition{Replicas: replicas, Leadership: p.Leadership}
	next.ISR, next.LeaderPlace = 0, int8(next.Place(p.Leader()))
	for place, id := range replicas {
		if p.ISR.Has(p.Place(id)) {
			next.ISR |= metadata.Only(place)
		}
	}
	return next
}
