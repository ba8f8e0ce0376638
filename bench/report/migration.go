package report

// This file sets Kafka on ZooKeeper beside Kafka on KRaft. What is particular to each kind of broker is in
// migration_whole.go and migration_standins.go.

import (
	"fmt"
	"slices"
)

// A move is a pair of targets that have the same kind of brokers.
type move struct{ before, after targetKey }

var (
	wholeMove   = move{before: kafkaZKWhole, after: kafkaKRaftWhole}
	standInMove = move{before: kafkaZK, after: kafkaKRaft}
)

// A migration is the groups that have both sides of a move, on one shape and under the same conditions.
type migration struct {
	move   move
	groups []*group
}

// migratedScenarios are those that an operator asks about, in the order of a table's rows.
var migratedScenarios = []string{"shutdown", "crash", "failover", "rolling"}

// pair has ZooKeeper first and KRaft second, so its difference is the time that KRaft saves.
func (m migration) pair(g *group) pair {
	return pair{first: g.cell(m.move.before), second: g.cell(m.move.after)}
}

func (m migration) shape() shape { return m.groups[0].shape }

func (m migration) cells() []*cell {
	var all []*cell
	for _, g := range m.groups {
		all = append(all, m.pair(g).first, m.pair(g).second)
	}
	return all
}

func (s *summary) migrations(mv move) []migration {
	var all []migration
	for _, g := range s.groups() {
		if g.cell(mv.before) == nil || g.cell(mv.after) == nil {
			continue
		}
		i := slices.IndexFunc(all, func(m migration) bool {
			return m.shape() == g.shape && m.groups[0].scenario.sameConditionsAs(g.scenario)
		})
		if i < 0 {
			all = append(all, migration{move: mv, groups: []*group{g}})
		} else {
			all[i].groups = append(all[i].groups, g)
		}
	}
	for _, m := range all {
		slices.SortStableFunc(m.groups, func(a, b *group) int { return rowOrder(a) - rowOrder(b) })
	}
	return all
}

// rowOrder puts any other scenario after the migratedScenarios.
func rowOrder(g *group) int {
	if i := slices.Index(migratedScenarios, g.scenario.name); i >= 0 {
		return i
	}
	return len(migratedScenarios)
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

func (f migrationFigure) row(p pair) []string {
	name := p.first.group.scenario.name + ": " + f.label
	return []string{name, f.medianText(p.first), f.medianText(p.second), f.savedText(p)}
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

// tableOf has a row for each of the figures of each group. kind says what the brokers are.
func (m migration) tableOf(kind string, figuresOf func(pair) []migrationFigure) *table {
	title := "From ZooKeeper to KRaft: " + m.shape().String()
	t := &table{title: title, rows: [][]string{{kind, "ZooKeeper", "KRaft", "saved"}}}
	for _, g := range m.groups {
		for _, f := range figuresOf(m.pair(g)) {
			t.rows = append(t.rows, f.row(m.pair(g)))
		}
	}
	return t
}

// migrationTables gives the notes that several tables in a row have in common only below the last of them.
func (s *summary) migrationTables() []*table {
	var tables []*table
	for _, m := range s.migrations(wholeMove) {
		tables = append(tables, m.wholeTable(messagesText(m.cells())))
	}
	for _, m := range s.migrations(standInMove) {
		tables = append(tables, m.standInTable())
	}
	for i := 1; i < len(tables); i++ {
		if slices.EqualFunc(tables[i-1].lines, tables[i].lines, slices.Equal) {
			tables[i-1].lines = nil
		}
	}
	return tables
}

// keyToSavings returns what the figures are, without a full stop, and a sentence about the last column.
func (m migration) keyToSavings() (figures, saved string) {
	if slices.ContainsFunc(m.groups, func(g *group) bool { return m.pair(g).hasInterval() }) {
		return "Medians and their 95% intervals", "Saved is the first less the second."
	}
	return "Medians", "What is saved can be told only from two rounds or more."
}

func (m migration) played(name string) bool {
	return slices.ContainsFunc(m.groups, func(g *group) bool { return g.scenario.name == name })
}

func (m migration) notRunText() string {
	missing := filter(migratedScenarios, func(name string) bool { return !m.played(name) })
	return textIf(len(missing) > 0, "Not run: "+andList(missing)+".")
}

// migrationAnswer is about whole clusters if it can be. It is empty unless both sides of some move have figures.
func (s *summary) migrationAnswer() answer {
	if m, found := s.largestMigration(wholeMove); found {
		return m.wholeAnswer()
	}
	if m, found := s.largestMigration(standInMove); found {
		return m.standInAnswer()
	}
	return answer{}
}

func (s *summary) largestMigration(mv move) (largest migration, found bool) {
	for _, m := range s.migrations(mv) {
		hasFigures := slices.ContainsFunc(m.groups, func(g *group) bool { return m.pair(g).hasFigures() })
		if hasFigures && (!found || m.shape().Partitions > largest.shape().Partitions) {
			largest = m
			found = true
		}
	}
	return largest, found
}

// headline says how a subject, such as "the controller's share", differs. clause words that for one pair.
func (m migration) headline(subject string, clause func(pair) string) string {
	where := plural(m.shape().Partitions, "partition")
	if settings := m.groups[0].scenario.settings; settings != "" {
		where += " (" + settings + ")"
	}

	var clauses []string
	for _, g := range m.groups {
		if m.pair(g).hasEnoughRounds() {
			clauses = append(clauses, clause(m.pair(g)))
		}
	}
	if len(clauses) == 0 {
		return fmt.Sprintf("At %s, there are too few rounds to say what KRaft saves.", where)
	}
	return fmt.Sprintf("At %s, %s on KRaft, against ZooKeeper, is %s.", where, subject, andList(clauses))
}

// saving is such as "2.80s (1.90s to 4.10s) shorter".
func (p pair) saving(of quantity) string {
	if !p.differs(of) {
		return "not significantly different"
	}
	if p.first.median(of) < p.second.median(of) {
		return differenceText(p.reversed().difference(of), duration) + " longer"
	}
	return differenceText(p.difference(of), duration) + " shorter"
}
