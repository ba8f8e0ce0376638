package report

// This file is the first screen: the answer, and only what could make it wrong. The rest is in full.go.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/bench"
)

func (s *summary) briefDocument() document {
	d := document{tables: s.migrationTables(), finding: s.overallFinding(), warnings: s.warnings}
	if len(s.groups()) == 0 {
		d.notes = []string{s.answer().headline}
		return d
	}

	scale := newBarScale(s.cells())
	for _, g := range s.groups() {
		d.tables = append(d.tables, g.briefTable(scale))
	}
	d.notes = slices.Concat(s.roundTripFindings(), s.timeoutFindings(), s.propertiesNotes(), s.briefNotes())
	return d
}

// briefTable has each target's recovery with its bar. The whole outage stands beside it where that differs.
func (g *group) briefTable(scale barScale) *table {
	headings := []string{"target", "recovery", barShade + " " + spreadHeading(g.cells), scale.heading()}
	if g.detectionMatters() {
		headings = append(headings, "with detection")
	}

	t := &table{title: g.title(), rows: [][]string{headings}}
	for _, c := range g.cells {
		t.rows = append(t.rows, c.briefRow(scale)[:len(headings)])
	}
	t.addText("Result: " + bareVerdict(g))
	if unsteady := namesOf(filter(g.cells, (*cell).roundsDisagree)); len(unsteady) > 0 {
		t.addText("Rounds disagree twofold or more on " + andList(unsteady) + ".")
	}
	t.addText(g.electionCaveat())
	t.addLines(g.timeoutsLine(), g.clockErrorLine())
	t.addLines(g.harmLines()...)
	t.addLines(g.topicsLine())
	t.addText(keyToHarm(g.cells)...)
	t.addText(g.briefIncidents()...)
	return t
}

func (c *cell) briefRow(scale barScale) []string {
	if !c.hasFigures() {
		return []string{c.target.name, c.whyNoFigures(), "", "", ""}
	}
	return []string{
		c.target.name, duration(c.recovery.Value), c.spreadText(recoveryOf), scale.bar(c.recovery), c.timeText(totalOf),
	}
}

// briefIncidents gives each failure in full, and only counts the trials that were disturbed or flagged.
func (g *group) briefIncidents() []string {
	var lines []string
	for _, c := range g.cells {
		for _, failure := range c.incidents("Failed", failureOf) {
			lines = append(lines, failure.String())
		}
	}

	counts := presentLines(
		g.linePerTarget("Disturbed by an unplanned election or expiry, and in no median", disturbedText),
		g.linePerTarget("Flagged, yet counted (--verbose says why)", flaggedText),
	)
	for _, l := range counts {
		lines = append(lines, l.String())
	}
	return lines
}

func disturbedText(c *cell) string {
	runAgain := filter(c.trials, func(t bench.Trial) bool { return t.Replaces != nil })
	return ifSet(len(runAgain)+len(c.recovered)-len(c.counted), trialsText)
}

func flaggedText(c *cell) string { return ifSet(len(filter(c.counted, isFlagged)), trialsText) }

func trialsText(n int) string { return "in " + plural(n, "trial") }

// briefNotes say what the figures rest on, and what they are not.
func (s *summary) briefNotes() []string {
	cells := s.cells()
	method := fmt.Sprintf("%s Network: %s. Bars are on a log scale.", s.certainty(), strings.Join(s.networks(), "; "))
	return []string{
		method + textIf(slices.ContainsFunc(cells, (*cell).hasInterval), " Brackets hold 95% intervals."),
		s.briefTargets() + mixedDesignsWarning(s.groups()) + " " + leftOutOfBrokers(cells) + " More: --verbose.",
	}
}

// briefTargets is describeTargets, but for how each of kctl's targets keeps its metadata.
func (s *summary) briefTargets() string {
	cells := s.cells()
	wholes := namesOf(filter(cells, (*cell).isWhole))
	standIns := namesOf(filter(cells, (*cell).hasStandIns))
	own := filter(cells, func(c *cell) bool { return !c.isRealKafka() })

	var sentences []string
	switch {
	case len(own) == len(cells):
		sentences = []string{"Every row is kctl's own controller, not Kafka's; the targets kafka and kafka:zk are Kafka's."}
	case len(own)+len(wholes) == 0:
		sentences = []string{"Every row is Kafka's real controller, with stand-in brokers: the times are its share."}
	case len(own)+len(standIns) == 0:
		sentences = []string{"Every row is a whole Kafka cluster, with real brokers."}
	default:
		sentences = withoutEmpty([]string{
			textIf(len(wholes) > 0, "Whole Kafka clusters, with real brokers, run in "+andList(wholes)+"."),
			textIf(len(standIns) > 0, "Kafka's real controller runs in "+andList(standIns)+
				", with stand-in brokers: the times are its share."),
			textIf(len(own) > 0, "The other rows are kctl's own controller, not Kafka's."),
		})
	}

	for _, c := range own {
		if c.about.External {
			sentences = appendNew(sentences, "On "+c.target.name+" it has "+c.describeDesign()+".")
			sentences = appendNew(sentences, filter(c.caveatsOfStore(""), s.hasNotWarnedOf)...)
		}
	}
	// Only where a reader could take kctl's own liveness for the store's does it need saying here.
	if slices.ContainsFunc(own, func(c *cell) bool { return c.about.Liveness == backend.RenewedLiveness }) {
		sentences = append(sentences, livenessCaveat(own))
	}
	sentences = withoutEmpty(append(sentences, noElectionCaveat(own)))
	return strings.Join(sentences, " ")
}

func (s *summary) hasNotWarnedOf(text string) bool {
	return !slices.ContainsFunc(s.warnings, func(warning string) bool { return strings.HasSuffix(warning, text) })
}
