package rules

import (
	"encoding/binary"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A Placer stripes replicas over racks and brokers, as Kafka's does. It ignores existing load.
type Placer struct {
	racks    []rack // sorted by name, and never changed
	unfenced int
	usable   int // unfenced and fenced brokers together
}

type rack struct {
	unfenced rotation
	fenced   rotation
}

// A rotation hands out each of its brokers at most once for a partition, and starts one further on for the next.
type rotation struct {
	brokers   []metadata.BrokerID
	start     int
	partition int // is the number of the partition that last took a broker, counted from 1
	taken     int // is how many brokers that partition has taken
}

// take returns the next broker for a partition, or false if the partition has them all.
func (r *rotation) take(partition int) (metadata.BrokerID, bool) {
	if r.partition != partition {
		r.partition = partition
		r.start++
		r.taken = 0
	}
	if r.taken == len(r.brokers) {
		return 0, false
	}
	r.taken++
	return r.brokers[(r.start+r.taken)%len(r.brokers)], true
}

// NewPlacer returns a placer for brokers, which are given by rising id. It leaves out those that are in the
// middle of shutting down, and takes fenced ones as a last resort. The brokers without a rack form one rack.
func NewPlacer(brokers []metadata.Broker) *Placer {
	var p Placer
	racks := map[string]rack{}
	for _, b := range brokers {
		r := racks[b.Rack]
		switch {
		case b.Active():
			r.unfenced.brokers = append(r.unfenced.brokers, b.ID)
			p.unfenced++
		case b.Fenced:
			r.fenced.brokers = append(r.fenced.brokers, b.ID)
		default:
			continue
		}
		racks[b.Rack] = r
		p.usable++
	}

	for _, name := range slices.Sorted(maps.Keys(racks)) {
		p.racks = append(p.racks, racks[name])
	}
	return &p
}

// Check says why partitions of so many replicas cannot be placed, or returns nil if they can.
func (p *Placer) Check(replicas int) *api.Result {
	switch {
	case p.unfenced == 0:
		return api.Refuse(api.InvalidReplicationFactor, "no broker is active")
	case replicas > p.usable:
		return api.Refuse(api.InvalidReplicationFactor,
			"%d replicas need as many brokers, and there are %d", replicas, p.usable)
	case replicas > metadata.MaxReplicas:
		return api.Refuse(api.InvalidReplicationFactor, "a partition may have at most %d replicas", metadata.MaxReplicas)
	}
	return nil
}

// Place yields a replica list for each partition from one index up to another, and numbers the lists from 0.
// It reuses one slice for all of them. The topic's id seeds it, so that every controller places a topic alike.
func (p *Placer) Place(topic metadata.TopicID, from, to int32, replicas int) iter.Seq2[int, []metadata.BrokerID] {
	return func(yield func(int, []metadata.BrokerID) bool) {
		high := binary.BigEndian.Uint64(topic[:8])
		low := binary.BigEndian.Uint64(topic[8:])
		random := rand.New(rand.NewPCG(high, low+uint64(from)))

		// The range is far wider than any rotation, so that each of its brokers is about as likely to come first.
		racks := slices.Clone(p.racks)
		for i := range racks {
			racks[i].unfenced.start = random.IntN(p.usable * 1024)
			racks[i].fenced.start = random.IntN(p.usable * 1024)
		}
		firstRack := random.IntN(len(racks))

		list := make([]metadata.BrokerID, 0, replicas)
		for i := range int(to - from) {
			// Without a shuffle after each round of the brokers, the same ones would always follow each other.
			if i > 0 && i%p.unfenced == 0 && p.unfenced > 1 {
				if i == p.unfenced {
					unshare(racks)
				}
				shuffle(racks, random)
			}
			if !yield(i, stripe(racks, firstRack+i, i+1, list)) {
				return
			}
		}
	}
}

// stripe fills list to its capacity: first an unfenced broker, then one from each rack in turn.
func stripe(racks []rack, firstRack, partition int, list []metadata.BrokerID) []metadata.BrokerID {
	leaderRack := firstRack
	for len(racks[leaderRack%len(racks)].unfenced.brokers) == 0 {
		leaderRack++
	}
	leader, _ := racks[leaderRack%len(racks)].unfenced.take(partition)
	list = append(list, leader)

	for visit := firstRack; len(list) < cap(list); visit++ {
		if visit == leaderRack {
			continue
		}
		r := &racks[visit%len(racks)]
		id, ok := r.unfenced.take(partition)
		if !ok {
			id, ok = r.fenced.take(partition)
		}
		if ok {
			list = append(list, id)
		}
	}
	return list
}

// unshare gives the racks their own lists of brokers, so that a shuffle leaves the placer's alone.
// It is put off until the first shuffle, since a small topic never has one.
func unshare(racks []rack) {
	for i := range racks {
		racks[i].unfenced.brokers = slices.Clone(racks[i].unfenced.brokers)
		racks[i].fenced.brokers = slices.Clone(racks[i].fenced.brokers)
	}
}

// shuffle reorders the racks, and the brokers in each.
func shuffle(racks []rack, random *rand.Rand) {
	shuffleSlice(racks, random)
	for i := range racks {
		shuffleSlice(racks[i].unfenced.brokers, random)
		shuffleSlice(racks[i].fenced.brokers, random)
	}
}

func shuffleSlice[E rack | metadata.BrokerID](s []E, random *rand.Rand) {
	random.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}
