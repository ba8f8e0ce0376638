package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A target is a design (its mode) on a store (its backend). This file says how much of a difference between
// targets is due to each, by comparing the pairs of targets that differ in only one of the two.

// pairOf returns a list of the one pair, or an empty list if the group lacks the figures for its ratio.
func (g *group) pairOf(first, second targetKey) []pair {
	p := pair{first: g.rankedCell(first), second: g.rankedCell(second)}
	if p.first == nil || p.second == nil || p.second.recovery.Value <= 0 {
		return nil
	}
	return []pair{p}
}

// inMode returns the ranked cells of kctl's own controller in one design, in the targets' order.
func (g *group) inMode(mode string) []*cell {
	return filter(g.cells, func(c *cell) bool {
		return c.target.key.mode == mode && !c.isRealKafka() && g.rankedCell(c.target.key) != nil
	})
}

// onTheSameStore pairs one design with another, on each store that has both.
func (g *group) onTheSameStore(firstMode, secondMode string) []pair {
	var pairs []pair
	for _, c := range g.inMode(firstMode) {
		pairs = append(pairs, g.pairOf(c.target.key, targetKey{c.target.key.backend, secondMode})...)
	}
	return pairs
}

// onDifferentStores pairs each store of one design with the one that recovers fastest in that design.
func (g *group) onDifferentStores(mode string) []pair {
	cells := g.inMode(mode)
	if len(cells) < 2 {
		return nil
	}
	fastest := slices.MinFunc(cells, byMedianRecovery)
	var pairs []pair
	for _, c := range cells {
		if c != fastest {
			pairs = append(pairs, g.pairOf(c.target.key, fastest.target.key)...)
		}
	}
	return pairs
}

func byMedianRecovery(a, b *cell) int { return cmp.Compare(a.recovery.Value, b.recovery.Value) }

func (g *group) batchedAgainstLog() []pair { return g.onTheSameStore(batchedMode, logMode) }

func (g *group) logsOnDifferentStores() []pair { return g.onDifferentStores(logMode) }

func (g *group) designPairs() []pair {
	return slices.Concat(g.onTheSameStore(classicMode, batchedMode), g.batchedAgainstLog())
}

func (g *group) storePairs() []pair {
	return slices.Concat(g.onDifferentStores(classicMode), g.onDifferentStores(batchedMode), g.logsOnDifferentStores())
}

// modelPairs pairs each of Kafka's controllers with kctl's models of it.
func (g *group) modelPairs() []pair {
	var pairs []pair
	for _, c := range g.cells {
		switch c.about.ModelOf {
		case backend.KafkaOnZooKeeper:
			pairs = append(pairs, g.pairOf(kafkaZK, c.target.key)...)
		case backend.KafkaOnKRaft:
			pairs = append(pairs, g.pairOf(kafkaKRaft, c.target.key)...)
		}
	}
	return pairs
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
	var missing []string
	for _, g := range groups {
		missing = appendNew(missing, g.logsThatWouldTell()...)
	}
	return textIf(len(missing) > 0,
		" The rows differ in design as well as in store; add "+strings.Join(missing, " or ")+" to tell the two apart.")
}

// logsThatWouldTell is empty unless a log wins against targets that all differ from it in design as well as in
// store. A reader might then credit the store with what the design does. It names the logs on those other stores.
func (g *group) logsThatWouldTell() []string {
	r := g.byRecovery
	logs := g.inMode(logMode)
	if r.outcome != won || len(logs) != 1 || logs[0] != r.lowest() {
		return nil
	}
	var missing []string
	for _, c := range slices.Concat(g.inMode(classicMode), g.inMode(batchedMode)) {
		log := targetKey{c.target.key.backend, logMode}
		if log == r.lowest().target.key {
			return nil
		}
		missing = appendNew(missing, clean(log.String()))
	}
	return missing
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
	logs := g.inMode(logMode)
	return pair{first: slices.MaxFunc(logs, byMedianRecovery), second: slices.MinFunc(logs, byMedianRecovery)}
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
