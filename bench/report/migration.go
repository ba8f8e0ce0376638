package report

import (
	"fmt"
	"math"
	"slices"
)

// A migration is the groups that have both of Kafka's controllers, on one shape and under the same settings.
//
// Their brokers are stand-ins, so the times are only the controller's share of a fault. What real brokers add
// would change a ratio between the two beyond recognition. So a report gives their difference, and never a ratio.
type migration []*group

// areKafkasControllers reports whether one cell is Kafka on ZooKeeper and the other is Kafka on KRaft.
func areKafkasControllers(a, b *cell) bool { return a != b && a.isRealKafka() && b.isRealKafka() }

// kafkaPair has ZooKeeper first and KRaft second, so its difference is the time that KRaft saves.
func (g *group) kafkaPair() pair { return pair{first: g.cell(kafkaZK), second: g.cell(kafkaKRaft)} }

func (s *summary) migrations() []migration {
	var all []migration
	for _, g := range s.groups() {
		if g.cell(kafkaZK) == nil || g.cell(kafkaKRaft) == nil {
			continue
		}
		i := slices.IndexFunc(all, func(m migration) bool {
			return m[0].shape == g.shape && m[0].scenario.sameConditionsAs(g.scenario)
		})
		if i < 0 {
			all = append(all, migration{g})
		} else {
			all[i] = append(all[i], g)
		}
	}
	return all
}

// A migrationFigure is what one row of a migration's table shows.
type migrationFigure struct {
	label  string
	of     quantity
	format func(float64) string
}

// migrationFigures lists the rows that a group gets. The first row stands for the group in the finding.
func (g *group) migrationFigures() []migrationFigure {
	figures := migrationTimes(g.scenario.name)

	p := g.kafkaPair()
	if p.first.median(partitionSecondsOf) > 0 || p.second.median(partitionSecondsOf) > 0 {
		leaderless := migrationFigure{"partition-seconds without a leader", partitionSecondsOf, wholeNumber}
		figures = append(figures, leaderless)
	}
	return figures
}

// migrationTimes names the times of a scenario as an operator of Kafka would.
func migrationTimes(scenario string) []migrationFigure {
	switch scenario {
	case "shutdown":
		return []migrationFigure{{"until the controller lets the broker go", totalOf, duration}}
	case "crash":
		return []migrationFigure{{"until brokers have the new leaders", totalOf, duration}}
	case "failover":
		return []migrationFigure{{"until brokers hear the new controller", totalOf, duration}}
	case "rolling":
		return []migrationFigure{
			{"a broker's leaving", leavingOf, duration},
			{"its wait to be registered", registeringOf, duration},
			{"its rejoining", rejoiningOf, duration},
		}
	}
	return []migrationFigure{{"detection and recovery", totalOf, duration}}
}

func (f migrationFigure) row(g *group) []string {
	p := g.kafkaPair()
	return []string{
		g.scenario.name + ": " + f.label,
		f.medianText(p.first), p.first.trialCount(),
		f.medianText(p.second), p.second.trialCount(),
		f.savedText(p),
	}
}

func (f migrationFigure) medianText(c *cell) string {
	if !c.hasFigures() {
		return c.whyNoFigures()
	}
	return f.format(c.median(f.of))
}

func (f migrationFigure) savedText(p pair) string {
	if !p.hasFigures() {
		return markNone
	}
	saved := p.difference(f.of)
	text := f.format(math.Abs(saved))
	if saved < 0 && text != "0" {
		text = "-" + text
	}
	return p.marked(text, f.of)
}

// marksATie reports whether a difference in the migration's table is marked as not significant.
func (m migration) marksATie() bool {
	for _, g := range m {
		for _, f := range g.migrationFigures() {
			if g.kafkaPair().isTied(f.of) {
				return true
			}
		}
	}
	return false
}

func (m migration) table() *table {
	t := &table{
		title: "From ZooKeeper to KRaft: " + m[0].shape.String(),
		rows:  [][]string{{"the controller's share, with stand-in brokers", "ZooKeeper", "n", "KRaft", "n", "saved"}},
	}
	for _, g := range m {
		for _, f := range g.migrationFigures() {
			t.rows = append(t.rows, f.row(g))
		}
	}
	t.addText(m.methodText())
	t.addText(m.caveats()...)
	return t
}

func (m migration) methodText() string {
	p := m[0].kafkaPair()
	var timeouts []string
	for _, c := range []*cell{p.first, p.second} {
		timeouts = appendNew(timeouts, exactDuration(c.trials[0].FailureTimeoutMS))
	}
	return "Medians, with detection at a failure timeout of " + andList(timeouts) + " on both sides; " +
		"Kafka's stock timeouts differ. Saved is the first less the second. " + m[0].scenario.networkSentence()
}

func (m migration) caveats() []string {
	notes := []string{
		"This is not what a migration gains. Left out: all that real brokers do, such as switching replicas " +
			"and flushing, recovering and copying logs; their start; clients' retries; and the migration itself.",
	}

	var played []string
	for _, g := range m {
		played = append(played, g.scenario.name)
	}
	if slices.ContainsFunc(played, losesController) {
		notes = append(notes,
			"Also left out: the partitions that lose their leader with a ZooKeeper controller, which is also a broker.")
	}
	if slices.Contains(played, "rolling") {
		notes = append(notes, "KRaft registers a broker again only once its old session has expired. "+
			"One that is slow to restart waits less than these do.")
	}

	wanted := []string{"shutdown", "crash", "failover", "rolling"}
	missing := filter(wanted, func(name string) bool { return !slices.Contains(played, name) })
	if len(missing) > 0 {
		notes = append(notes, "Not run: "+andList(missing)+".")
	}
	return notes
}

// migrationFinding is about the largest cluster that has figures from both of Kafka's controllers.
// It is empty if there is no such cluster.
func (s *summary) migrationFinding() string {
	var largest migration
	partitions := 0
	for _, m := range s.migrations() {
		if len(m.savings()) > 0 && m[0].shape.Partitions > partitions {
			largest = m
			partitions = m[0].shape.Partitions
		}
	}
	if largest == nil {
		return ""
	}

	where := plural(partitions, "partition")
	if settings := largest[0].scenario.settings; settings != "" {
		where += " (" + settings + ")"
	}
	return fmt.Sprintf("At %s, the controller's share on KRaft, against ZooKeeper, is %s.",
		where, andList(largest.savings()))
}

// savings has a clause for each group in which both controllers have figures.
func (m migration) savings() []string {
	var clauses []string
	for _, g := range m {
		if g.kafkaPair().hasFigures() {
			clauses = append(clauses, g.saving())
		}
	}
	return clauses
}

// saving is a clause of the finding, such as "2.80s shorter in shutdown".
func (g *group) saving() string {
	p := g.kafkaPair()
	of := g.migrationFigures()[0].of
	where := " in " + g.scenario.name
	if g.scenario.name == "rolling" {
		where = " for a broker's leaving in rolling"
	}
	if p.isTied(of) {
		return "not significantly different" + where
	}

	saved := p.difference(of)
	text := duration(saved) + " shorter" + where
	if saved < 0 {
		text = duration(-saved) + " longer" + where
	}
	if !p.hasEnoughTrials() {
		text += " (too few trials to tell)"
	}
	return text
}
