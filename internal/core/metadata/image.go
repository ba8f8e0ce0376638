package metadata

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/kctl/kctl/internal/core/topicname"
)

// An Image is the metadata at one position. Only applying records changes it; see [State] for its lock.
type Image struct {
	cluster Cluster
	brokers map[BrokerID]Broker
	active  map[BrokerID]struct{}

	topics  []*Topic // includes the hidden ones
	byID    map[TopicID]*Topic
	byName  map[string]*Topic  // holds the visible topics, by topicname.Fold
	pending map[TopicID]*Topic // holds the topics that are being created, grown or deleted
	tally   Tally
	leaders leaderCounts

	tombstones    map[int64]Tombstone // is keyed by Seq modulo MaxTombstones
	deleted       map[TopicID]int64   // holds the Seq of each id's latest tombstone
	lastTombstone int64

	expansionVersion uint64
}

// NewImage returns the image of a cluster that has no records.
func NewImage() *Image {
	return &Image{
		brokers:    map[BrokerID]Broker{},
		active:     map[BrokerID]struct{}{},
		byID:       map[TopicID]*Topic{},
		byName:     map[string]*Topic{},
		pending:    map[TopicID]*Topic{},
		tombstones: map[int64]Tombstone{},
		deleted:    map[TopicID]int64{},
	}
}

// Cluster returns the cluster's record.
func (img *Image) Cluster() Cluster { return img.cluster }

// Broker returns a registration.
func (img *Image) Broker(id BrokerID) (Broker, bool) {
	b, ok := img.brokers[id]
	return b, ok
}

// Brokers returns every registration, by rising id.
func (img *Image) Brokers() []Broker {
	brokers := make([]Broker, 0, len(img.brokers))
	for _, id := range slices.Sorted(maps.Keys(img.brokers)) {
		brokers = append(brokers, img.brokers[id])
	}
	return brokers
}

// Registered says whether a broker has a registration.
func (img *Image) Registered(id BrokerID) bool {
	_, ok := img.brokers[id]
	return ok
}

// Active says whether a broker is registered and active.
func (img *Image) Active(id BrokerID) bool {
	_, ok := img.active[id]
	return ok
}

// Colliding returns the visible topic that has this name, or one that collides with it, or nil.
func (img *Image) Colliding(name string) *Topic { return img.byName[topicname.Fold(name)] }

// Topic returns the visible topic with a name, or nil.
func (img *Image) Topic(name string) *Topic {
	if t := img.Colliding(name); t != nil && t.Name == name {
		return t
	}
	return nil
}

// TopicByID returns the visible topic with an id, or nil.
func (img *Image) TopicByID(id TopicID) *Topic {
	if t := img.byID[id]; t != nil && t.Count > 0 {
		return t
	}
	return nil
}

// Topics yields the visible topics, in an order that depends on how the image was built.
func (img *Image) Topics() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for _, t := range img.topics {
			if t.Count > 0 && !yield(t) {
				return
			}
		}
	}
}

// TopicsByName returns the visible topics, sorted.
func (img *Image) TopicsByName() []*Topic {
	return slices.SortedFunc(img.Topics(), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// TopicCount returns the number of visible topics.
func (img *Image) TopicCount() int { return len(img.byName) }

// Tally counts all visible partitions.
func (img *Image) Tally() Tally { return img.tally }

// PendingTopics returns the topics that are being created, grown or deleted.
func (img *Image) PendingTopics() []*Topic { return sortedByID(maps.Values(img.pending)) }

func sortedByID(topics iter.Seq[*Topic]) []*Topic {
	return slices.SortedFunc(topics, func(a, b *Topic) int { return a.ID.compare(b.ID) })
}

// Unsettled says whether any operation of several writes is under way.
func (img *Image) Unsettled() bool {
	for _, b := range img.brokers {
		if b.Pending != Settled {
			return true
		}
	}
	return len(img.pending) > 0
}

// Deleted says whether an id has a tombstone. For a topic, that means that its deletion has begun.
func (img *Image) Deleted(id TopicID) bool {
	_, ok := img.deleted[id]
	return ok
}

// DeletedLast says whether an id has the newest tombstone.
func (img *Image) DeletedLast(id TopicID) bool {
	return img.Deleted(id) && img.deleted[id] == img.lastTombstone
}

// LastTombstone returns the highest Seq of any tombstone.
func (img *Image) LastTombstone() int64 { return img.lastTombstone }

// checkFollows returns an error if no records could have led from old to img, as far as it can tell.
func (img *Image) checkFollows(old *Image) error {
	registrations, oldRegistrations := img.cluster.LastBrokerEpoch, old.cluster.LastBrokerEpoch
	switch {
	case registrations < oldRegistrations:
		return fmt.Errorf("it knows of %d registrations, not %d", registrations, oldRegistrations)
	case img.lastTombstone < old.lastTombstone:
		return fmt.Errorf("it knows of %d deletions and other changes, not %d", img.lastTombstone, old.lastTombstone)
	case img.lastTombstone > old.lastTombstone:
		return nil // Any topic may have been deleted since.
	}

	// A deletion writes its tombstones before it hides its topics. Without a new tombstone, a topic can be gone
	// only if old was taken between those two steps, and then it shows a topic that has a tombstone.
	var lost error
	for t := range old.Topics() {
		if old.Deleted(t.ID) {
			return nil
		}
		if lost == nil && img.TopicByID(t.ID) == nil {
			lost = fmt.Errorf("topic %s is gone, and was never deleted", t.Name)
		}
	}
	return lost
}

// ExpansionVersion changes whenever a replica may have become able to join an ISR, so that leaders know
// when to look. It is local to one [State], and no part of the metadata.
func (img *Image) ExpansionVersion() uint64 { return img.expansionVersion }

// A Load is what one broker holds.
type Load struct{ Leaderships, Replicas int }

// Loads scans the image for what each broker holds.
func (img *Image) Loads() map[BrokerID]Load {
	loads := map[BrokerID]Load{}
	for t := range img.Topics() {
		for _, p := range t.Partitions() {
			for place, id := range p.Replicas {
				load := loads[id]
				load.Replicas++
				if place == int(p.LeaderPlace) {
					load.Leaderships++
				}
				loads[id] = load
			}
		}
	}
	return loads
}
