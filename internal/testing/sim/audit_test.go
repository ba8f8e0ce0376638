package sim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/testing/memstore"
)

// An invariant is something that must hold in every schedule.
type invariant string

const (
	readable      invariant = "whatever lands can be read"
	nothingLost   invariant = "no acknowledged change is lost"
	oneEffect     invariant = "a retry has one effect"
	oneController invariant = "a deposed controller is not heeded"
	epochsRise    invariant = "no epoch falls"
	onlyCommitted invariant = "brokers see only what is committed and not hidden"
	soundLeaders  invariant = "leaders and ISRs are of active brokers"
	cleanRelease  invariant = "a released broker leads nothing"
	convergence   invariant = "all brokers end with the store's image and full ISRs"
)

type violation struct {
	broken invariant
	detail string
}

func (v *violation) String() string { return fmt.Sprintf("broken: %s: %s", v.broken, v.detail) }

// An audit reads the store for itself after every commit, and checks the nodes against that.
type audit struct {
	store *memstore.Store
	mode  memstore.Mode
	// truth is what the store held when it was last observed.
	truth *metadata.State
	// violation is the first that was found, or nil.
	violation *violation

	// The rest is what the audit remembers of earlier observations.
	fingerprints    map[backend.Position]string
	lastCommit      backend.Position
	lastBrokerEpoch int64
	brokerEpochs    map[metadata.BrokerID]int64
	partitions      map[partitionKey]leadership
	// gone says of each topic that was ever visible whether it has been deleted.
	gone map[metadata.TopicID]bool
}

type partitionKey struct {
	topic metadata.TopicID
	index int32
}

type leadership struct{ leader, leaderEpoch, partitionEpoch int32 }

func newAudit(store *memstore.Store, mode memstore.Mode) *audit {
	return &audit{
		store:        store,
		mode:         mode,
		truth:        metadata.NewState(0),
		fingerprints: map[backend.Position]string{},
		brokerEpochs: map[metadata.BrokerID]int64{},
		partitions:   map[partitionKey]leadership{},
		gone:         map[metadata.TopicID]bool{},
	}
}

func (a *audit) fail(broken invariant, format string, args ...any) {
	if a.violation == nil {
		a.violation = &violation{broken, fmt.Sprintf(format, args...)}
	}
}

// checkUsable fails for an error that would stop a node. A fault explains any other.
func (a *audit) checkUsable(err error) {
	if errors.Is(err, backend.ErrUnusable) {
		a.fail(readable, "%v", err)
	}
}

// image returns what the store held when it was last observed.
func (a *audit) image() *metadata.Image { return imageOf(a.truth) }

// fingerprint is equal for states with equal images.
func fingerprint(s *metadata.State) string {
	_, chunks := s.Snapshot()
	return string(bytes.Join(chunks, nil))
}

// observe takes in whatever has landed. Each commit is one chunk, so no position is passed over.
func (a *audit) observe() {
	a.checkUsable(a.store.Read(a.truth))
	if a.mode == memstore.Log {
		a.fingerprints[a.truth.Position()] = fingerprint(a.truth)
	}

	img := a.image()
	a.checkBrokerEpochs(img)
	a.checkDeletedTopicsStayGone(img)
	settled := !img.Unsettled()
	for t := range img.Topics() {
		for index, p := range t.Partitions() {
			a.checkPartitionEpochs(t, index, p)
			a.checkLeader(img, t, index, p)
			if settled {
				a.checkISR(img, t, index, p)
			}
		}
	}
}

// acknowledged notes that the store, as last observed, is what a position stands for.
func (a *audit) acknowledged(at backend.Position) {
	if at.Compare(a.lastCommit) <= 0 {
		a.fail(epochsRise, "a commit at %v follows one at %v", at, a.lastCommit)
	}
	a.lastCommit = at
	a.fingerprints[at] = fingerprint(a.truth)
}

func (a *audit) checkBrokerEpochs(img *metadata.Image) {
	last := img.Cluster().LastBrokerEpoch
	if last < a.lastBrokerEpoch {
		a.fail(epochsRise, "the last broker epoch fell from %d to %d", a.lastBrokerEpoch, last)
	}
	a.lastBrokerEpoch = last

	for _, b := range img.Brokers() {
		was := a.brokerEpochs[b.ID]
		if b.Epoch < was || b.Epoch > last {
			a.fail(epochsRise, "broker %d has epoch %d after %d, and the counter is at %d", b.ID, b.Epoch, was, last)
		}
		a.brokerEpochs[b.ID] = b.Epoch
	}
}

func (a *audit) checkPartitionEpochs(t *metadata.Topic, index int32, p *metadata.Partition) {
	key := partitionKey{t.ID, index}
	now := leadership{leader: p.Leader(), leaderEpoch: p.LeaderEpoch, partitionEpoch: p.PartitionEpoch}
	if was, known := a.partitions[key]; known && !now.mayFollow(was) {
		a.fail(epochsRise, "%s/%d went from %+v to %+v", t.Name, index, was, now)
	}
	a.partitions[key] = now
}

// mayFollow says whether any change has raised the partition epoch, and any new leader the leader epoch.
func (l leadership) mayFollow(was leadership) bool {
	switch {
	case l == was:
		return true
	case l.partitionEpoch <= was.partitionEpoch:
		return false
	case l.leader != was.leader:
		return l.leaderEpoch > was.leaderEpoch
	default:
		return l.leaderEpoch >= was.leaderEpoch
	}
}

// checkDeletedTopicsStayGone fails if a late request brings a deleted topic back.
func (a *audit) checkDeletedTopicsStayGone(img *metadata.Image) {
	for t := range img.Topics() {
		if a.gone[t.ID] {
			a.fail(oneEffect, "topic %s is back after its deletion", t.Name)
		}
		a.gone[t.ID] = false
	}
	for id := range a.gone {
		a.gone[id] = img.TopicByID(id) == nil
	}
}

// checkLeader checks what holds even in the middle of an operation.
func (a *audit) checkLeader(img *metadata.Image, t *metadata.Topic, index int32, p *metadata.Partition) {
	if p.Leader() == metadata.NoLeader {
		return
	}
	if leader, ok := img.Broker(p.Leader()); !ok || leader.Fenced {
		a.fail(soundLeaders, "%s/%d is led by broker %d, which is fenced or unknown", t.Name, index, p.Leader())
	}
}

// checkISR checks what holds between operations. If the partition has a leader, all of its ISR is active.
// If it has none, its ISR is only the last member, which is not.
func (a *audit) checkISR(img *metadata.Image, t *metadata.Topic, index int32, p *metadata.Partition) {
	hasLeader := p.Leader() != metadata.NoLeader
	for place, id := range p.Replicas {
		if p.ISR.Has(place) && img.Active(id) != hasLeader {
			a.fail(soundLeaders, "%s/%d has leader %d and ISR %v, and broker %d active is %t",
				t.Name, index, p.Leader(), p.Brokers(p.ISR), id, img.Active(id))
		}
	}
}

func (a *audit) checkTakeover(loaded *metadata.State) {
	if fingerprint(loaded) != fingerprint(a.truth) {
		a.fail(nothingLost, "a new controller differs from the store")
	}
	if a.image().Unsettled() {
		a.fail(convergence, "a new controller left an operation half done")
	}
}

// checkMove checks that the store has a reassignment that was just acknowledged.
func (a *audit) checkMove(move *api.Move) {
	var p metadata.Partition
	if t := a.image().Topic(move.Topic); t != nil {
		p, _ = t.Partition(move.Partition)
	}
	target := p.Brokers(p.All() &^ p.Removing)
	if !slices.Equal(target, move.Replicas) {
		a.fail(nothingLost, "%v was acknowledged, but the store's target is %v", move, target)
	}
}

// checkView checks a broker's view after an update.
func (a *audit) checkView(m backend.Member, view *metadata.State, before backend.Position) {
	at := view.Position()
	if at.Compare(before) < 0 {
		a.fail(epochsRise, "broker %v went back from %v to %v", m, before, at)
	}
	if fingerprint(view) != a.fingerprints[at] {
		a.fail(onlyCommitted, "broker %v has an image at %v that the store never held", m, at)
	}

	img := imageOf(view)
	for _, t := range img.PendingTopics() {
		_, showsHiddenPartition := t.Partition(t.Count)
		showsHiddenTopic := t.Count == 0 && (img.Topic(t.Name) == t || img.TopicByID(t.ID) != nil)
		if showsHiddenPartition || showsHiddenTopic {
			a.fail(onlyCommitted, "broker %v shows what is hidden of topic %s", m, t.Name)
		}
	}
}

func (a *audit) checkLeadsNothing(id metadata.BrokerID, state *metadata.State, whose string) {
	if n := imageOf(state).Loads()[id].Leaderships; n > 0 {
		a.fail(cleanRelease, "broker %d may stop, but according to %s it leads %d partitions", id, whose, n)
	}
}

// checkPeersKnow is for a broker that had to drain. As in Kafka, a broker that is fenced already, or
// that leads nothing when it asks, waits for nobody.
func (a *audit) checkPeersKnow(id metadata.BrokerID, peers []*brokerProcess) {
	for _, peer := range peers {
		b, _ := a.image().Broker(peer.member.ID)
		if b.Member() == peer.member && b.Active() {
			a.checkLeadsNothing(id, peer.view.State, fmt.Sprint("broker ", b.ID))
		}
	}
}
