package report

// Whole clusters have real brokers and producers, so their figures are what a move gains at their size.

import (
	"fmt"
	"slices"
)

func gapFigure() migrationFigure { return migrationTime("producers' gap", longestGapOf) }

// wholeFigures leaves out a mark that a side does not have, such as the moving of leaders from a broker that led none.
func wholeFigures(p pair) []migrationFigure {
	figures := append(wholeTimes(p.first.group.scenario.name), gapFigure())
	return filter(figures, func(f migrationFigure) bool { return p.first.lacksNo(f.of) && p.second.lacksNo(f.of) })
}

func wholeTimes(scenario string) []migrationFigure {
	leadersMoved := migrationTime("leaders moved", leadersMovedOf)
	switch scenario {
	case "shutdown":
		return []migrationFigure{leadersMoved, migrationTime("released", releasedOf), migrationTime("exited", exitedOf)}
	case "crash":
		return []migrationFigure{leadersMoved}
	case "failover":
		return []migrationFigure{migrationTime("new controller", totalOf)}
	case "rolling":
		return []migrationFigure{migrationTime("in sync, each", inSyncOf)}
	}
	return []migrationFigure{migrationTime("recovered", totalOf)}
}

// wholeTable has the key to its rows below it, and then some notes.
func (m migration) wholeTable(notes ...string) *table {
	t := m.tableOf("whole clusters", wholeFigures)
	t.rows = append(t.rows, m.pair(m.groups[0]).settingRows()...)

	figures, saved := m.keyToSavings()
	t.addText(figures + ", from the fault, " + m.timersText() + ". " + saved + " " +
		m.groups[0].scenario.networkSentence())
	t.addText(m.keyToWholeRows())
	t.addText(notes...)
	t.addText(m.notRunText())
	return t
}

func (m migration) keyToWholeRows() string {
	var sentences []string
	if m.played("shutdown") {
		sentences = append(sentences, "A broker is released when it is told that it may stop.")
	}
	if m.played("failover") {
		sentences = append(sentences, "In failover the controller is killed, which on ZooKeeper is also a broker.")
	}
	if m.played("rolling") {
		sentences = append(sentences, "In rolling, each broker's turn lasts until it is back in every ISR.")
	}
	return joinSentences(append(sentences, keyToGap(m.cells()))...)
}

// wholeAnswer speaks for the producers. Without them it takes the first time of each scenario.
func (m migration) wholeAnswer() answer {
	evidence := messagesText(m.cells())
	lacksProducers := func(c *cell) bool { return !c.lacksNo(longestGapOf) }
	if !slices.ContainsFunc(m.cells(), lacksProducers) {
		ofProducers := func(p pair) string { return p.saving(longestGapOf) + " in " + p.first.group.scenario.name }
		return answer{headline: m.headline("the producers' longest gap", ofProducers), evidence: evidence}
	}

	ofCluster := func(p pair) string {
		figures := append(wholeFigures(p), migrationTime("recovered", totalOf))
		return fmt.Sprintf("%s in %s (%s)", p.saving(figures[0].of), p.first.group.scenario.name, figures[0].label)
	}
	return answer{headline: m.headline("a whole cluster's time", ofCluster), evidence: evidence}
}
