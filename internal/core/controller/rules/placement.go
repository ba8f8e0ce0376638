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
	racks            []rack // sorted, and never changed
	unfenced, usable int
}

type rack struct{ unfenced, fenced rotation }

// A rotation deals each of its brokers at most once to a partition, and starts one further on for the next.
type rotation struct {
	brokers   []metadata.BrokerID
	start     int
	dealt     int
	partition int // that it last dealt to
}

func (r *rotation) deal(partition int) (metadata.BrokerID, bool) {
	if r.partition != partition {
		r.partition, r.start, r.dealt = partition, r.start+1, 0
	}
	if r.dealt == len(r.brokers) {
		return 0, false
	}
	r.dealt++
	return r.brokers[(r.start+r.dealt)%len(r.brokers)], true
}

// NewPlacer places on brokers, given by rising id, that are not in the middle of shutting down.
// Fenced ones are a last resort, and those without a rack form one together.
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

// Check says why partitions of so many replicas cannot be placed.
func (p *Placer) Check(replicas int) *api.Result {
	switch {
	case p.unfenced == 0:
		return api.Refuse(api.InvalidReplicationFactor, "no broker is active")
	case replicas > p.usable:
		return api.Refuse(api.InvalidReplicationFactor, "%d replicas need as many brokers, and there are %d", replicas, p.usable)
	case replicas > metadata.MaxReplicas:
		return api.Refuse(api.InvalidReplicationFactor, "a partition may have at most %d replicas", metadata.MaxReplicas)
	}
	return nil
}

// Place yields a reused replica list for each partition from one index up to another, counting
// from 0. The topic's id seeds it, so that every controller places a topic alike.
func (p *Placer) Place(topic metadata.TopicID, from, to int32, replicas int) iter.Seq2[int, []metadata.BrokerID] {
	return func(yield func(int, []metadata.BrokerID) bool) {
		random := rand.New(rand.NewPCG(binary.BigEndian.Uint64(topic[:8]), binary.BigEndian.Uint64(topic[8:])+uint64(from)))
		racks := slices.Clone(p.racks)
		for i := range racks {
			racks[i].unfenced.start, racks[i].fenced.start = random.IntN(p.usable<<10), random.IntN(p.usable<<10)
		}
		firstRack := random.IntN(len(racks))
		list := make([]metadata.BrokerID, 0, replicas)
		for i := range int(to - from) {
			// Without this, the same brokers would always follow each other.
			if i > 0 && i%p.unfenced == 0 && p.unfenced > 1 {
				shuffle(racks, random, i == p.unfenced)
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
	leader, _ := racks[leaderRack%len(racks)].unfenced.deal(partition)
	list = append(list, leader)
	for visit := firstRack; len(list) < cap(list); visit++ {
		if visit == leaderRack {
			continue
		}
		r := &racks[visit%len(racks)]
		id, ok := r.unfenced.deal(partition)
		if !ok {
			id, ok = r.fenced.deal(partition)
		}
		if ok {
			list = append(list, id)
		}
	}
	return list
}

// shuffle reorders the racks and their brokers, which it must copy the first time.
func shuffle(racks []rack, random *rand.Rand, first bool) {
	random.Shuffle(len(racks), func(i, j int) { racks[i], racks[j] = racks[j], racks[i] })
	for i := range racks {
		for _, r := range [...]*rotation{&racks[i].unfenced, &racks[i].fenced} {
			if first {
				r.brokers = slices.Clone(r.brokers)
			}
			random.Shuffle(len(r.brokers), func(i, j int) { r.brokers[i], r.brokers[j] = r.brokers[j], r.brokers[i] })
		}
	}
}
