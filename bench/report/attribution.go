package report

import (
	"fmt"
	"slices"
)

// A target is a design (its mode) on a store (its backend). This file says how much of a difference between
// targets is due to each, by comparing the pairs of targets that differ in only one of the two.

// pairOf returns a list of the one pair, or an empty list if the group lacks the figures for its ratio.
func (g *group) pairOf(first, second targetKey) []pair {
	p := pair{first: g.cellWithFigures(first), second: g.cellWithFigures(second)}
	if p.first == nil || p.second == nil || p.second.recovery.median <= 0 {
		return nil
	}
	return []pair{p}
}

// batchedAgainstLog pairs batched writes with a log on the same store.
func (g *group) batchedAgainstLog() []pair {
	return slices.Concat(g.pairOf(zkBatched, zkLog), g.pairOf(etcdBatched, etcdLog))
}

// logsOnDifferentStores pairs each store's log with raft's, or ZooKeeper's with etcd's if raft has no figures.
func (g *group) logsOnDifferentStores() []pair {
	if g.cellWithFigures(raftLog) == nil {
		return g.pairOf(zkLog, etcdLog)
	}
	return slices.Concat(g.pairOf(zkLog, raftLog), g.pairOf(etcdLog, raftLog), g.pairOf(kraftLog, raftLog))
}

func (g *group) designPairs() []pair {
	return slices.Concat(g.pairOf(zkClassic, zkBatched), g.pairOf(etcdClassic, etcdBatched), g.batchedAgainstLog())
}

func (g *group) storePairs() []pair {
	return slices.Concat(g.pairOf(zkClassic, etcdClassic), g.pairOf(zkBatched, etcdBatched), g.logsOnDifferentStores())
}

// modelPairs pairs each of Kafka's controllers with kctl's models of it.
func (g *group) modelPairs() []pair {
	return slices.Concat(g.pairOf(kafkaZK, zkClassic), g.pairOf(kafkaKRaft, raftLog), g.pairOf(kafkaKRaft, kraftLog))
}

func (g *group) attributionLines() []line {
	return []line{
		g.ratiosLine("Design, on the same store", g.designPairs()),
		g.ratiosLine("Store, with the same design", g.storePairs()),
		g.ratiosLine("Real against kctl's model", g.modelPairs()),
	}
}

func (g *group) ratiosLine(label string, pairs []pair) line {
	var items []string
	for _, p := range pairs {
		item := fmt.Sprintf("%s/%s %s", p.first.target.name, p.second.target.name, p.ratioText(recoveryOf))
		if g.detectionMatters() {
			item += " (totals " + p.ratioText(totalOf) + ")"
		}
		items = append(items, item)
	}
	return listLine(label, items)
}

// attributionMarksATie reports whether a ratio in the attribution lines is marked as not significant.
func (g *group) attributionMarksATie() bool {
	shown := []quantity{recoveryOf}
	if g.detectionMatters() {
		shown = append(shown, totalOf)
	}
	for _, p := range slices.Concat(g.designPairs(), g.storePairs(), g.modelPairs()) {
		for _, of := range shown {
			if p.hasRatio(of) && p.isTied(of) {
				return true
			}
		}
	}
	return false
}

const mixesDesignAndStoreText = " The rows differ in design as well as in store; " +
	"add zk:log or etcd:log to tell the two apart."

// mixesDesignAndStore reports whether raft wins against targets that all differ from it in design as well as in
// store. A reader might then credit the store with what the design does.
func (g *group) mixesDesignAndStore() bool {
	r := g.byRecovery
	raftWins := r.outcome == won && r.lowest().target.key == raftLog
	if !raftWins || len(g.logsOnDifferentStores()) > 0 {
		return false
	}
	return slices.ContainsFunc(r.order, func(c *cell) bool { return !c.isRealKafka() && c.target.key.mode != "log" })
}

// canTellDesignFromStore reports whether the group has pairs of both kinds, all with enough trials.
func (g *group) canTellDesignFromStore() bool {
	byDesign := g.batchedAgainstLog()
	byStore := g.logsOnDifferentStores()
	for _, p := range slices.Concat(byDesign, byStore) {
		if !p.hasEnoughTrials() {
			return false
		}
	}
	return len(byDesign) > 0 && len(byStore) > 0
}

// designOrStoreFinding weighs the design against the store. It is empty unless every group can tell them apart.
func (s *summary) designOrStoreFinding() string {
	groups := s.groups()
	usable := filter(groups, (*group).canTellDesignFromStore)
	if len(groups) == 0 || len(usable) < len(groups) {
		return ""
	}

	text := fmt.Sprintf("On the same store, batched writes take %s times as long to recover as a log. "+
		"With that log, the slowest store takes %s times as long as the fastest.",
		designEffect(groups, recoveryOf), storeEffect(groups, recoveryOf))
	if slices.ContainsFunc(groups, (*group).detectionMatters) {
		text += fmt.Sprintf(" With detection, the first is %s times and the second %s.",
			designEffect(groups, totalOf), storeEffect(groups, totalOf))
	}
	if designOutweighsStore(groups) {
		return "In recovery, design counts for more than store. " + text
	}
	return text
}

func designEffect(groups []*group, of quantity) string {
	var ratios []float64
	for _, g := range groups {
		for _, p := range g.batchedAgainstLog() {
			ratios = append(ratios, p.ratio(of))
		}
	}
	return factorRange(ratios)
}

func storeEffect(groups []*group, of quantity) string {
	var ratios []float64
	for _, g := range groups {
		ratios = append(ratios, g.slowestOverFastestLog(of))
	}
	return factorRange(ratios)
}

func (g *group) slowestOverFastestLog(of quantity) float64 {
	var medians []float64
	for _, p := range g.logsOnDifferentStores() {
		medians = append(medians, p.first.median(of), p.second.median(of))
	}
	return slices.Max(medians) / slices.Min(medians)
}

// designOutweighsStore reports whether, in every group, a log gains significantly on batched writes, and by more
// than the fastest store gains on the slowest.
func designOutweighsStore(groups []*group) bool {
	for _, g := range groups {
		storeRatio := g.slowestOverFastestLog(recoveryOf)
		for _, p := range g.batchedAgainstLog() {
			if p.ratio(recoveryOf) <= storeRatio || p.isTied(recoveryOf) {
				return false
			}
		}
	}
	return true
}
