package report

// With stand-in brokers, the times are only the controller's share of a fault. What real brokers add would change a
// ratio between the two sides beyond recognition. So a report gives their difference, and never a ratio.

import "slices"

// hasNoRatio reports whether two cells are real Kafka, with stand-in brokers in at least one of them.
func hasNoRatio(a, b *cell) bool {
	areKafka := a != b && a.isRealKafka() && b.isRealKafka()
	return areKafka && (a.hasStandIns() || b.hasStandIns())
}

// standInFigures lists the rows that a pair gets. The first row stands for it in the finding.
func standInFigures(p pair) []migrationFigure {
	figures := standInTimes(p.first.group.scenario.name)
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

// standInTimes names the times of a scenario as an operator of Kafka would.
func standInTimes(scenario string) []migrationFigure {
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

func (m migration) standInTable() *table {
	t := m.tableOf("the controller's share, with stand-in brokers", standInFigures)
	t.rows = append(t.rows, m.pair(m.groups[0]).settingRows()...)

	figures, saved := m.keyToSavings()
	t.addText(figures + ", with detection " + m.timersText() + ". " + saved +
		" There is no ratio, since it would not hold for whole clusters. " + m.groups[0].scenario.networkSentence())
	t.addText(m.standInCaveats()...)
	t.addText(m.notRunText())
	return t
}

func (m migration) standInCaveats() []string {
	notes := []string{
		"This is not what a migration gains: kctl migration measures that. Left out: all that real brokers do, such as " +
			"switching replicas and flushing, recovering and copying logs; their start; and clients' retries.",
	}
	if slices.ContainsFunc(m.groups, func(g *group) bool { return losesController(g.scenario.name) }) {
		notes = append(notes,
			"Also left out: the partitions that lose their leader with a ZooKeeper controller, which is also a broker.")
	}
	if m.played("rolling") {
		notes = append(notes, "KRaft registers a broker again only once its old session has expired. "+
			"One that is slow to restart waits less than these do.")
	}
	return notes
}

func (m migration) standInAnswer() answer {
	clause := func(p pair) string {
		scenario := p.first.group.scenario.name
		saving := p.saving(standInFigures(p)[0].of)
		if scenario == "rolling" {
			return saving + " for a broker's leaving in rolling"
		}
		return saving + " in " + scenario
	}
	return answer{headline: m.headline("the controller's share", clause)}
}
