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

// A promise is what one checker watches over.
type promise string

const (
	readable      promise = "whatever lands can be read"
	nothingLost   promise = "no acknowledged change is lost"
	oneEffect     promise = "a retry has one effect"
	oneController promise = "a deposed controller is not heeded"
	epochsRise    promise = "no epoch falls"
	onlyCommitted promise = "brokers see only what is committed and not hidden"
	soundLeaders  promise = "leaders and ISRs are of active brokers"
	cleanRelease  promise = "a released broker leads nothing"
	convergence   promise = "all brokers end with the store's image and full ISRs"
)

type violation struct {
	broken promise
	detail string
}

// An audit reads the store for itself after every commit, and holds the nodes to that.
type audit struct {
	store     *memstore.Store
	mode      memstore.Mode
	truth     *metadata.State
	violation *violation

	history      map[backend.Position]string // fingerprints
	lastCommit   backend.Position
	lastEpoch    int64
	brokerEpochs map[metadata.BrokerID]int64
	partitions   map[partitionKey]leadership
	gone         map[metadata.TopicID]bool // for each topic ever visible
}

type partitionKey struct {
	topic metadata.TopicID
	index int32
}

type leadership struct{ leader, leaderEpoch, partitionEpoch int32 }

func newAudit(store *memstore.Store, mode memstore.Mode) *audit {
	return &audit{
		store: store, mode: mode, truth: metadata.NewState(0), history: map[backend.Position]string{},
		brokerEpochs: map[metadata.BrokerID]int64{}, partitions: map[partitionKey]leadership{}, gone: map[metadata.TopicID]bool{},
	}
}

func (a *audit) fail(broken promise, format string, args ...any) {
	if a.violation == nil {
		a.violation = &violation{broken, fmt.Sprintf(format, args...)}
	}
}

// usable tells an error that would stop a node from one that a fault explains.
func (a *audit) usable(err error) {
	if errors.Is(err, backend.ErrUnusable) {
		a.fail(readable, "%v", err)
	}
}

func (a *audit) read(f func(*metadata.Image)) {
	a.truth.Read(func(img *metadata.Image, _ backend.Position) { f(img) })
}

func fingerprint(s *metadata.State) string {
	_, chunks := s.Snapshot()
	return string(bytes.Join(chunks, nil))
}

// observe takes in whatever has landed. Each commit is one chunk, so no position is passed over.
func (a *audit) observe() {
	if a.usable(a.store.Read(a.truth)); a.mode == memstore.Log {
		a.history[a.truth.Position()] = fingerprint(a.truth)
	}
	a.read(func(img *metadata.Image) {
		a.checkBrokerEpochs(img)
		a.checkNoReturn(img)
		settled := !img.Unsettled()
		for t := range img.Topics() {
			for index, p := range t.Partitions() {
				a.checkPartitionEpochs(t, index, p)
				a.checkLeader(img, settled, t, index, p)
			}
		}
	})
}

// acknowledged notes that the store, as last observed, is what a position stands for.
func (a *audit) acknowledged(at backend.Position) {
	if at.Compare(a.lastCommit) <= 0 {
		a.fail(epochsRise, "a commit at %v follows one at %v", at, a.lastCommit)
	}
	a.lastCommit, a.history[at] = at, fingerprint(a.truth)
}

func (a *audit) checkBrokerEpochs(img *metadata.Image) {
	last := img.Cluster().LastBrokerEpoch
	if last < a.lastEpoch {
		a.fail(epochsRise, "the last broker epoch fell from %d to %d", a.lastEpoch, last)
	}
	a.lastEpoch = last
	for _, b := range img.Brokers() {
		if b.Epoch < a.brokerEpochs[b.ID] || b.Epoch > last {
			a.fail(epochsRise, "broker %d has epoch %d after %d, and the counter is at %d", b.ID, b.Epoch, a.brokerEpochs[b.ID], last)
		}
		a.brokerEpochs[b.ID] = b.Epoch
	}
}

func (a *audit) checkPartitionEpochs(t *metadata.Topic, index int32, p *metadata.Partition) {
	key, now := partitionKey{t.ID, index}, leadership{p.Leader(), p.LeaderEpoch, p.PartitionEpoch}
	was, known := a.partitions[key]
	if known && now != was && (now.partitionEpoch <= was.partitionEpoch || now.leaderEpoch < was.leaderEpoch ||
		now.leader != was.leader && now.leaderEpoch == was.leaderEpoch) {
		a.fail(epochsRise, "%s/%d went from %+v to %+v", t.Name, index, was, now)
	}
	a.partitions[key] = now
}

// checkNoReturn fails if a late request brings a deleted topic back.
func (a *audit) checkNoReturn(img *metadata.Image) {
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

func (a *audit) checkLeader(img *metadata.Image, settled bool, t *metadata.Topic, index int32, p *metadata.Partition) {
	if leader, ok := img.Broker(p.Leader()); p.Leader() != metadata.NoLeader && (!ok || leader.Fenced) {
		a.fail(soundLeaders, "%s/%d is led by broker %d, which is fenced or unknown", t.Name, index, p.Leader())
	}
	// Without a leader the ISR is its last member, which is away. With one, all of it is active.
	for place, id := range p.Replicas {
		if settled && p.ISR.Has(place) && img.Active(id) != (p.Leader() != metadata.NoLeader) {
			a.fail(soundLeaders, "%s/%d has leader %d and ISR %v, and broker %d active is %t", t.Name, index, p.Leader(), p.Brokers(p.ISR), id, img.Active(id))
		}
	}
}

func (a *audit) checkTakeover(loaded *metadata.State) {
	if fingerprint(loaded) != fingerprint(a.truth) {
		a.fail(nothingLost, "a new controller differs from the store")
	}
	a.read(func(img *metadata.Image) {
		if img.Unsettled() {
			a.fail(convergence, "a new controller left an operation half done")
		}
	})
}

func (a *audit) checkMove(move *api.Move) {
	a.read(func(img *metadata.Image) {
		var p metadata.Partition
		if t := img.Topic(move.Topic); t != nil {
			p, _ = t.Partition(move.Partition)
		}
		if target := p.Brokers(p.All() &^ p.Removing); !slices.Equal(target, move.Replicas) {
			a.fail(nothingLost, "%v was acknowledged, but the store's target is %v", move, target)
		}
	})
}

func (a *audit) checkView(m backend.Member, view *metadata.State, before backend.Position) {
	at := view.Position()
	if at.Compare(before) < 0 {
		a.fail(epochsRise, "broker %v went back from %v to %v", m, before, at)
	}
	if fingerprint(view) != a.history[at] {
		a.fail(onlyCommitted, "broker %v has an image at %v that the store never held", m, at)
	}
	view.Read(func(img *metadata.Image, _ backend.Position) {
		for _, t := range img.PendingTopics() {
			_, extra := t.Partition(t.Count)
			if extra || t.Count == 0 && (img.Topic(t.Name) == t || img.TopicByID(t.ID) != nil) {
				a.fail(onlyCommitted, "broker %v shows what is hidden of topic %s", m, t.Name)
			}
		}
	})
}

func (a *audit) checkLeadsNothing(id metadata.BrokerID, state *metadata.State, whose string) {
	state.Read(func(img *metadata.Image, _ backend.Position) {
		if n := img.Loads()[id].Leaderships; n > 0 {
			a.fail(cleanRelease, "broker %d may stop, but according to %s it leads %d partitions", id, whose, n)
		}
	})
}

// checkPeersKnow is for a broker that had to drain. As in Kafka, one that is fenced already, or
// that leads nothing when it asks, waits for nobody.
func (a *audit) checkPeersKnow(id metadata.BrokerID, peers []*brokerRun) {
	a.read(func(img *metadata.Image) {
		for _, peer := range peers {
			if b, _ := img.Broker(peer.member.ID); b.Member() == peer.member && b.Active() {
				a.checkLeadsNothing(id, peer.view.State, fmt.Sprint("broker ", b.ID))
			}
		}
	})
}
