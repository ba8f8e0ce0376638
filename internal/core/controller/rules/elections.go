package rules

import (
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// changesPerPass keeps an automatic pass from holding up the queue.
const changesPerPass = 1000

type partitionKey struct {
	topic string
	index int32
}

// Elect holds the elections that an administrator asks for.
func (d *Decision) Elect(req *api.ElectRequest) []*api.TopicElections {
	kind := preferred
	if req.Unclean {
		kind = unclean
	}
	if req.All {
		return d.electAll(kind)
	}
	var results []*api.TopicElections
	done := map[*metadata.Topic]map[int32]int32{} // the codes so far; a long name is looked up only once
	for _, asked := range req.Topics {
		result := &api.TopicElections{Topic: asked.Topic, Partitions: asked.Partitions}
		result.Codes = slices.Repeat([]int32{api.UnknownTopicOrPartition}, len(asked.Partitions))
		t := d.img.Topic(asked.Topic)
		if done[t] == nil {
			done[t] = map[int32]int32{}
		}
		for i := 0; t != nil && i < len(asked.Partitions); i++ {
			index := asked.Partitions[i]
			if p, ok := t.Partition(index); ok {
				if _, again := done[t][index]; !again {
					done[t][index] = d.electOne(t, index, &p, kind)
				}
				result.Codes[i] = done[t][index]
			}
		}
		results = append(results, result)
	}
	return results
}

func (d *Decision) partition(key partitionKey) (t *metadata.Topic, p metadata.Partition, ok bool) {
	if t = d.img.Topic(key.topic); t != nil {
		p, ok = t.Partition(key.index)
	}
	return t, p, ok
}

func (d *Decision) electAll(kind election) []*api.TopicElections {
	var results []*api.TopicElections
	for _, t := range d.img.TopicsByName() {
		result := &api.TopicElections{Topic: t.Name}
		for index, p := range t.Partitions() {
			if code := d.electOne(t, index, p, kind); code != api.ElectionNotNeeded {
				result.Partitions, result.Codes = append(result.Partitions, index), append(result.Codes, code)
			}
		}
		if len(result.Codes) > 0 {
			results = append(results, result)
		}
	}
	return results
}

func needsElection(p *metadata.Partition, kind election) bool {
	return p.LeaderPlace == metadata.NoLeader || kind == preferred && p.LeaderPlace != 0
}

func (d *Decision) electOne(t *metadata.Topic, index int32, p *metadata.Partition, kind election) int32 {
	next := *p
	switch {
	case !needsElection(p, kind):
		return api.ElectionNotNeeded
	case d.change(t, index, p, &next, kind):
		return 0
	case kind == preferred:
		return api.PreferredLeaderNotAvailable
	}
	return api.EligibleLeadersNotAvailable
}

// Maintain is the periodic pass. It gives a leader to partitions whose topic has come to allow
// unclean elections, and if told to rebalance, moves leaders back to their preferred replicas.
// It returns true if it stopped early, so that another pass should follow.
func (d *Decision) Maintain(rebalance bool) (more bool) {
	left := changesPerPass
	for t := range d.img.Topics() {
		changed := 0
		if t.Tally().Offline > 0 && d.usualElection(t) == unclean {
			changed = d.electEach(t, unclean, left)
			more = more || changed > 0 && rebalance
		}
		if changed == 0 && rebalance && t.Tally().Imbalanced > 0 {
			changed = d.electEach(t, preferred, left)
		}
		if left -= changed; left == 0 {
			return true
		}
	}
	return more
}
