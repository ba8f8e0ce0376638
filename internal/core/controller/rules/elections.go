package rules

import (
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// changesPerPass keeps a periodic pass from holding up the queue.
const changesPerPass = 1000

// Elect holds the elections that an administrator asks for.
func (d *Decision) Elect(req *api.ElectRequest) []*api.TopicElections {
	kind := preferred
	if req.Unclean {
		kind = unclean
	}
	if req.All {
		return d.electAll(kind)
	}

	// A partition that is named twice has one election, and gets the same answer both times.
	// The key is the topic and not its name, so that a long name is hashed only once.
	answered := map[*metadata.Topic]map[int32]int32{}
	var results []*api.TopicElections
	for _, asked := range req.Topics {
		result := &api.TopicElections{Topic: asked.Topic, Partitions: asked.Partitions}
		results = append(results, result)

		t := d.img.Topic(asked.Topic)
		if t == nil {
			result.Codes = slices.Repeat([]int32{api.UnknownTopicOrPartition}, len(asked.Partitions))
			continue
		}
		if answered[t] == nil {
			answered[t] = map[int32]int32{}
		}
		result.Codes = d.electListed(t, asked.Partitions, kind, answered[t])
	}
	return results
}

// electListed returns a code for each of a topic's listed partitions. It holds an election in those
// that have no code in answered yet, and adds theirs.
func (d *Decision) electListed(t *metadata.Topic, indexes []int32, kind election, answered map[int32]int32) []int32 {
	codes := make([]int32, len(indexes))
	for i, index := range indexes {
		p, ok := t.Partition(index)
		if !ok {
			codes[i] = api.UnknownTopicOrPartition
			continue
		}
		if _, repeated := answered[index]; !repeated {
			answered[index] = d.electOne(t, index, &p, kind)
		}
		codes[i] = answered[index]
	}
	return codes
}

// electAll holds an election in every partition that needs one, and lists only those.
func (d *Decision) electAll(kind election) []*api.TopicElections {
	var results []*api.TopicElections
	for _, t := range d.img.TopicsByName() {
		result := &api.TopicElections{Topic: t.Name}
		for index, p := range t.Partitions() {
			if code := d.electOne(t, index, p, kind); code != api.ElectionNotNeeded {
				result.Partitions = append(result.Partitions, index)
				result.Codes = append(result.Codes, code)
			}
		}
		if len(result.Codes) > 0 {
			results = append(results, result)
		}
	}
	return results
}

// electOne holds an election in one partition, and returns Kafka's code for the outcome.
func (d *Decision) electOne(t *metadata.Topic, index int32, p *metadata.Partition, kind election) int32 {
	if !needsElection(p, kind) {
		return api.ElectionNotNeeded
	}

	next := *p
	elected := d.change(t, index, p, &next, kind)
	switch {
	case elected:
		return api.NoError
	case kind == preferred:
		return api.PreferredLeaderNotAvailable
	default:
		return api.EligibleLeadersNotAvailable
	}
}

func needsElection(p *metadata.Partition, kind election) bool {
	if kind == preferred {
		return p.LeaderPlace != 0
	}
	return p.LeaderPlace == metadata.NoLeader
}

// electInTopic holds an election in each partition of a topic that needs one, until it has changed limit of them.
func (d *Decision) electInTopic(t *metadata.Topic, kind election, limit int) (changed int) {
	for index, p := range t.Partitions() {
		if changed == limit {
			break
		}
		if d.electOne(t, index, p, kind) == api.NoError {
			changed++
		}
	}
	return changed
}

// Maintenance holds the settings of the periodic pass.
type Maintenance struct {
	// Rebalance moves leaders back to their preferred replicas.
	Rebalance bool
}

// Maintain is the periodic pass. It gives a leader to the partitions whose topic has come to allow unclean
// elections, and may rebalance leaders. It returns true if work may be left, so that another pass should follow.
func (d *Decision) Maintain(m Maintenance) (more bool) {
	left := changesPerPass
	for t := range d.img.Topics() {
		changed := 0
		if t.Tally().Offline > 0 && d.usualElection(t) == unclean {
			changed = d.electInTopic(t, unclean, left)
		}

		switch {
		case m.Rebalance && changed > 0:
			// A batch may change a partition only once, so this topic is rebalanced in the next pass.
			more = true
		case m.Rebalance && t.Tally().Imbalanced > 0:
			changed = d.electInTopic(t, preferred, left)
		}

		left -= changed
		if left == 0 {
			return true
		}
	}
	return more
}
