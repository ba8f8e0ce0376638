package report

import (
	"fmt"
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
	// formatRange is for a median's interval.
	formatRange rangeFormat
}

func migrationTime(label string, of quantity) migrationFigure {
	return migrationFigure{label: label, of: of, format: duration, formatRange: durationRange}
}

// migrationFigures lists the rows that a group gets. The first row stands for the group in the finding.
func (g *group) migrationFigures() []migrationFigure {
	figures := migrationTimes(g.scenario.name)

	p := g.kafkaPair()
	if p.first.median(partitionSecondsOf) > 0 || p.second.median(partitionSecondsOf) > 0 {
		figures = append(figures, migrationFigure{
			label:       "leaderless partition-seconds",
			of:          partitionSecondsOf,
			format:      wholeNumber,
			formatRange: wholeNumberRange,
		})
	}
	return figures
}

// migrationTimes names the times of a scenario as an operator of Kafka would.
func migrationTimes(scenario string) []migrationFigure {
	switch scenario {
	case "shutdown":
		return []migrationFigure{migrationTime("until the controller lets the broker go", totalOf)}
	case "crash":
		return []migrationFigure{migrationTime("until brokers have the new leaders", totalOf)}
	case "failover":
		return []migrationFigure{migrationTime("until brokers hear the new controller", totalOf)}
	case "rolling":
		return []migrationFigure{
			migrationTime("a broker's leaving", leavingOf),
			migrationTime("its wait to be registered", registeringOf),
			migrationTime("its rejoining", rejoiningOf),
		}
	}
	return []migrationFigure{migrationTime("detection and recovery", totalOf)}
}

func (f migrationFigure) row(g *group) []string {
	p := g.kafkaPair()
	return []string{g.scenario.name + ": " + f.label, f.medianText(p.first), f.medianText(p.second), f.savedText(p)}
}

func (f migrationFigure) medianText(c *cell) string {
	if !c.hasFigures() {
		return c.whyNoFigures()
	}
	return c.estimateText(f.of, f.format, f.formatRange)
}

// savedText gives no figure without an interval.
func (f migrationFigure) savedText(p pair) string {
	if !p.hasInterval() {
		return markNone
	}
	return differenceText(p.difference(f.of), f.format)
}

// migrationTables gives the notes that several tables in a row have in common only below the last of them.
func (s *summary) migrationTables() []*table {
	var tables []*table
	for _, m := range s.migrations() {
		tables = append(tables, m.table())
	}
	for i := 1; i < len(tables); i++ {
		if slices.EqualFunc(tables[i-1].lines, tables[i].lines, slices.Equal) {
			tables[i-1].lines = nil
		}
	}
	return tables
}

func (m migration) table() *table {
	t := &table{
		title: "From ZooKeeper to KRaft: " + m[0].shape.String(),
		rows:  [][]string{{"the controller's share, with stand-in brokers", "ZooKeeper", "KRaft", "saved"}},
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
	figures := "Medians"
	saved := "What is saved can be told only from two rounds or more. "
	if slices.ContainsFunc(m, func(g *group) bool { return g.kafkaPair().hasInterval() }) {
		figures += " and their 95% intervals"
		saved = "Saved is the first less the second. "
	}
	return figures + ", with detection at a failure timeout of " + andList(timeouts) +
		" on both sides; Kafka's stock timeouts differ. " + saved +
		"There is no ratio, since it would not hold for whole clusters. " + m[0].scenario.networkSentence()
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

// migrationAnswer is about the largest cluster that has figures from both of Kafka's controllers.
// It is empty if there is no such cluster.
func (s *summary) migrationAnswer() answer {
	var largest migration
	partitions := 0
	for _, m := range s.migrations() {
		if slices.ContainsFunc(m, (*group).hasBothKafkas) && m[0].shape.Partitions > partitions {
			largest = m
			partitions = m[0].shape.Partitions
		}
	}
	if largest == nil {
		return answer{}
	}

	where := plural(partitions, "partition")
	if settings := largest[0].scenario.settings; settings != "" {
		where += " (" + settings + ")"
	}

	var clauses []string
	for _, g := range largest {
		if g.kafkaPair().hasEnoughRounds() {
			clauses = append(clauses, g.saving())
		}
	}
	if len(clauses) == 0 {
		return answer{headline: fmt.Sprintf("At %s, there are too few rounds to say what KRaft saves.", where)}
	}
	const sentence = "At %s, the controller's share on KRaft, against ZooKeeper, is %s."
	return answer{headline: fmt.Sprintf(sentence, where, andList(clauses))}
}

func (g *group) hasBothKafkas() bool { return g.kafkaPair().hasFigures() }

// saving is a clause of the finding, such as "2.80s (1.90s to 4.10s) shorter in shutdown".
func (g *group) saving() string {
	p := g.kafkaPair()
	of := g.migrationFigures()[0].of
	where := " in " + g.scenario.name
	if g.scenario.name == "rolling" {
		where = " for a broker's leaving in rolling"
	}
	if !p.differs(of) {
		return "not significantly different" + where
	}
	if p.first.median(of) < p.second.median(of) {
		return differenceText(p.reversed().difference(of), duration) + " longer" + where
	}
	return differenceText(p.difference(of), duration) + " shorter" + where
}
