package report

import (
	"cmp"
	"fmt"
	"slices"
)

// A target is a design (its mode) on a store (its backend). This file says how much of a difference between
// targets is due to each, by comparing the pairs of targets that differ in only one of the two.

// pairOf returns a list of the one pair, or an empty list if the group lacks the figures for its ratio.
func (g *group) pairOf(first, second targetKey) []pair {
	p := pair{first: g.cellWithFigures(first), second: g.cellWithFigures(second)}
	if p.first == nil || p.second == nil || p.second.recovery.Value <= 0 {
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
	for _, p := range filter(pairs, pair.hasInterval) {
		item := fmt.Sprintf("%s/%s %s", p.first.target.name, p.second.target.name, p.ratioText(recoveryOf))
		if g.detectionMatters() {
			item += " or " + p.ratioText(totalOf) + " with detection"
		}
		items = append(items, item)
	}
	return listLine(label, items)
}

// mixedDesignsWarning is empty, or a sentence with a space before it.
func mixedDesignsWarning(groups []*group) string {
	return textIf(slices.ContainsFunc(groups, (*group).mixesDesignAndStore),
		" The rows differ in design as well as in store; add zk:log or etcd:log to tell the two apart.")
}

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

// designOutweighsStore reports whether a log gains on batched writes, on each store and even at the low end of its
// interval, by more than the fastest store with a log gains on the slowest.
func (g *group) designOutweighsStore() bool {
	byDesign := g.batchedAgainstLog()
	byStore := g.logsOnDifferentStores()
	if len(byDesign) == 0 || len(byStore) == 0 {
		return false
	}
	for _, p := range slices.Concat(byDesign, byStore) {
		if !p.hasEnoughRounds() || !p.hasRatio(recoveryOf) {
			return false
		}
	}

	storeRatio := g.slowestAgainstFastestLog().ratio(recoveryOf).Value
	for _, p := range byDesign {
		if p.ratio(recoveryOf).Low <= storeRatio {
			return false
		}
	}
	return true
}

func (g *group) slowestAgainstFastestLog() pair {
	var logs []*cell
	for _, p := range g.logsOnDifferentStores() {
		logs = append(logs, p.first, p.second)
	}
	byRecovery := func(a, b *cell) int { return cmp.Compare(a.recovery.Value, b.recovery.Value) }
	slices.SortStableFunc(logs, byRecovery)
	return pair{first: logs[len(logs)-1], second: logs[0]}
}

// designAnswer is empty unless design counts for more than store in some group.
func (s *summary) designAnswer() answer {
	shown := filter(s.groups(), (*group).designOutweighsStore)
	if len(shown) == 0 {
		return answer{}
	}

	var byDesign, byStore []pair
	for _, g := range shown {
		byDesign = append(byDesign, g.batchedAgainstLog()...)
		byStore = append(byStore, g.slowestAgainstFastestLog())
	}
	leastGain := slices.MinFunc(byDesign, byRatioOfRecovery)
	widestGap := slices.MaxFunc(byStore, byRatioOfRecovery)
	subject := "A log"
	if len(shown) < len(s.groups()) {
		// The other groups may have a smaller gain, or a wider gap.
		subject = "There, a log"
	}
	return answer{
		headline: "In " + s.describeRecoveryIn(shown) + ", design counts for more than store.",
		evidence: fmt.Sprintf("%s gains at least %s on batched writes, and stores with a log differ by at most %s.",
			subject, leastGain.ratioText(recoveryOf), widestGap.ratioText(recoveryOf)),
	}
}

// describeRecoveryIn names some of the report's groups as briefly as it can.
func (s *summary) describeRecoveryIn(some []*group) string {
	const mostNames = 4
	all := s.groups()
	if len(some) == len(all) {
		return "recovery"
	}

	var names []string
	for _, g := range some {
		names = appendNew(names, g.scenario.name)
	}
	ofThoseNames := filter(all, func(g *group) bool { return slices.Contains(names, g.scenario.name) })
	if len(ofThoseNames) == len(some) && len(names) <= mostNames {
		return "recovery from " + andList(names)
	}
	return fmt.Sprintf("%d of %d comparisons of recovery", len(some), len(all))
}
