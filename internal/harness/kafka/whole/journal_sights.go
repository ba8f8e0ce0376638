package whole

import (
	"maps"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/trace"
)

// This file is the part of the journal that follows the brokers' Metadata.

func (b *brokerState) latest() sight { return b.sights[len(b.sights)-1] }

// sightsSince begins with the one that was the latest at that moment.
func (b *brokerState) sightsSince(moment clock.Stamp) []sight {
	first := 0
	for i, s := range b.sights {
		if s.at <= moment {
			first = i
		}
	}
	return b.sights[first:]
}

func (j *journal) noteShown(b *brokerState, s sight, c change) {
	if c.position.Compare(b.applied) > 0 && c.shownBy(s) {
		b.applied = c.position
		at := max(s.at, c.began)
		j.add(trace.Applied, trace.Event{At: at, Node: s.node, Epoch: c.position.Epoch, Position: c.position})
	}
}

// noteSight takes in what a broker's Metadata has shown.
func (j *journal) noteSight(s sight) {
	if s.newProcess != nil {
		j.brokers[s.node] = &brokerState{process: *s.newProcess, sights: []sight{s}, ledBy: map[int32]bool{}}
		return
	}
	b := j.brokers[s.node]
	cameInSync := s.inSync() && !b.latest().inSync()
	b.sights = append(b.sights, s)
	j.noteLeaders(b, s)
	j.confirmFencings(s)
	for _, c := range j.changes {
		j.noteShown(b, s, c)
	}

	if !j.runs(j.reporter) && j.runs(s.node) && s.complete {
		j.reporter = s.node
	}
	// A partition with one replica gets its leader back without a change to its ISR.
	if s.node == j.reporter && (s.changedISRs > 0 || cameInSync) {
		j.noteISRs(s)
	}
}

func (j *journal) noteLeaders(b *brokerState, s sight) {
	if changed := b.traced.Changes(maps.All(s.led)); len(changed) > 0 {
		j.add(trace.Applied, trace.Event{At: s.at, Node: s.node, Leaders: changed})
	}

	for leader := range s.led {
		if s.running[leader] {
			b.ledBy[leader] = true
		}
	}
	for leader := range b.ledBy {
		if !s.running[leader] && s.hasReplaced(leader) {
			delete(b.ledBy, leader)
			j.add(trace.Moved, trace.Event{At: s.at, Node: s.node, Broker: leader})
		}
	}
}

func (j *journal) noteISRs(s sight) {
	commit := trace.Event{At: s.at, Changed: s.changedISRs}
	if !s.inSync() {
		j.addCommit(trace.ISR, commit, nil)
		return
	}
	// Another broker may have shown full ISRs a moment earlier.
	commit.Began = s.at
	j.addCommit(trace.ISR, commit, sight.inSync)
}
