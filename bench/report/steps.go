package report

import (
	"fmt"
	"slices"
)

// The targets that the report knows the meaning of.
var (
	kafkaZK, kafkaKRaft = targetKey{"kafka", "zk"}, targetKey{"kafka", "kraft"}
	zkClassic           = targetKey{"zk", "classic"}
)

func (c *cell) ours() bool { return c.target.key.backend != "kafka" }

// cellOf returns nil unless the target has figures.
func (g *group) cellOf(key targetKey) *cell {
	if c := g.anyCellOf(key); c != nil && c.measured() {
		return c
	}
	return nil
}

// A step is two cells of a group that differ in one thing.
type step struct{ from, to *cell }

func (s step) ratio(of quantity) float64 { return s.from.median(of) / s.to.median(of) }

func (s step) enough() bool { return s.from.enough() && s.to.enough() }

// marked is the ratio, with the mark of one that proves nothing.
func (s step) marked(of quantity) string {
	if s.from.median(of) == 0 || s.to.median(of) == 0 {
		return markNone
	}
	return s.mark(factor(s.ratio(of))+"x", of)
}

// mark adds to the text of a difference the mark of one that proves nothing.
func (s step) mark(text string, of quantity) string {
	switch {
	case !s.enough():
		return text + markTooFew
	case pValue(s.from, s.to, of) >= alpha:
		return markTied + text
	}
	return text
}

// steps returns those of some pairs that the group has.
func (g *group) steps(pairs ...[2]targetKey) (steps []step) {
	for _, pair := range pairs {
		if s := (step{g.cellOf(pair[0]), g.cellOf(pair[1])}); s.from != nil && s.to != nil && s.to.recovery.median > 0 {
			steps = append(steps, s)
		}
	}
	return steps
}

func (g *group) betweenModes(from, to string) []step {
	return g.steps([2]targetKey{{"zk", from}, {"zk", to}}, [2]targetKey{{"etcd", from}, {"etcd", to}})
}

func (g *group) betweenLogs() []step {
	zk, etcd, raft := targetKey{"zk", "log"}, targetKey{"etcd", "log"}, targetKey{"raft", "log"}
	if g.cellOf(raft) == nil {
		return g.steps([2]targetKey{zk, etcd})
	}
	return g.steps([2]targetKey{zk, raft}, [2]targetKey{etcd, raft}, [2]targetKey{{"kraft", "log"}, raft})
}

// attribution says how much of the differences in a group is design and how much is store, and how near the model is to Kafka.
func (g *group) attribution() (lines [][]string) {
	list := func(label string, steps []step) {
		var items []string
		for _, s := range steps {
			item := fmt.Sprintf("%s/%s %s", s.from.target.name, s.to.target.name, s.marked(recoveryOf))
			if g.detects() {
				item += " (totals " + s.marked(totalOf) + ")"
			}
			items = append(items, item)
		}
		lines = append(lines, labelled(label, items)...)
	}
	list("Design, on the same store", append(g.betweenModes("classic", "batched"), g.betweenModes("batched", "log")...))
	keyed := g.steps([2]targetKey{zkClassic, {"etcd", "classic"}}, [2]targetKey{{"zk", "batched"}, {"etcd", "batched"}})
	list("Store, with the same design", append(keyed, g.betweenLogs()...))
	list("Real against kctl's model", g.steps([2]targetKey{kafkaZK, zkClassic}, [2]targetKey{kafkaKRaft, {"raft", "log"}},
		[2]targetKey{kafkaKRaft, {"kraft", "log"}}))
	return lines
}

// detects says whether detection is over a tenth of some target's total, so that ratios of recovery alone would mislead.
func (g *group) detects() bool {
	return slices.ContainsFunc(g.cells, func(c *cell) bool { return 10*c.median(detectOf) > c.median(totalOf) })
}

// confounded says that raft leads rows which all differ from it in design as well as in store.
func (g *group) confounded() bool {
	r := g.ranking
	return r.outcome == won && r.order[0].target.key == targetKey{"raft", "log"} && g.betweenLogs() == nil &&
		slices.ContainsFunc(r.order, func(c *cell) bool { return c.ours() && c.target.key.mode != "log" })
}

const confoundedText = " The rows differ in design as well as in store; add zk:log or etcd:log to tell the two apart."

// designOrStore is the finding of a run that can tell the two apart in every comparison, or else empty.
func (s *summary) designOrStore() string {
	var design, store, designTotals, storeTotals []float64
	mostlyDesign := true
	for _, g := range s.groups() {
		byDesign, byStore := g.betweenModes("batched", "log"), g.betweenLogs()
		if byDesign == nil || byStore == nil || slices.ContainsFunc(append(byDesign, byStore...), func(s step) bool { return !s.enough() }) {
			return ""
		}
		spreadOf := func(of quantity) float64 {
			var logs []float64
			for _, s := range byStore {
				logs = append(logs, s.from.median(of), s.to.median(of))
			}
			return slices.Max(logs) / slices.Min(logs)
		}
		spread := spreadOf(recoveryOf)
		for _, s := range byDesign {
			design, designTotals = append(design, s.ratio(recoveryOf)), append(designTotals, s.ratio(totalOf))
			mostlyDesign = mostlyDesign && s.ratio(recoveryOf) > spread && pValue(s.from, s.to, recoveryOf) < alpha
		}
		store, storeTotals = append(store, spread), append(storeTotals, spreadOf(totalOf))
	}
	if design == nil {
		return ""
	}
	text := fmt.Sprintf("On the same store, batched writes take %s times as long to recover as a log. With that log, the slowest store takes %s times as long as the fastest.",
		span(design), span(store))
	if slices.ContainsFunc(s.groups(), (*group).detects) {
		text += fmt.Sprintf(" With detection, the first is %s times and the second %s.", span(designTotals), span(storeTotals))
	}
	if mostlyDesign {
		return "In recovery, design counts for more than store. " + text
	}
	return text
}

func span(ratios []float64) string {
	lo, hi := factor(slices.Min(ratios)), factor(slices.Max(ratios))
	if lo == hi {
		return lo
	}
	return lo + " to " + hi
}
