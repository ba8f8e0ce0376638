package report

// This file is the one page that `kctl migration` writes.

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kctl/kctl/bench"
)

const memoTitle = "What KRaft gains over ZooKeeper"

// A memo has the answer first. Its text has no markup.
type memo struct {
	answer   answer
	warnings []string
	tables   []*table
	sections []memoSection
	// provenance says where it was measured, and command repeats that.
	provenance, command string
}

// A memoSection is a list below a heading.
type memoSection struct {
	Heading string
	Items   []string
}

// WriteMemo renders a run of [bench.Options.Migration] as one page, in the format [Table], [Markdown] or [HTML].
func WriteMemo(w io.Writer, f Format, run *bench.Results) error {
	if run == nil || run.Manifest.Migration == nil {
		return errors.New("these are not the results of a migration")
	}
	m := summarize(run).memo(run.Manifest)
	switch f {
	case Table:
		return writeText(w, m.terminal())
	case Markdown:
		return writeText(w, m.markdown())
	case HTML:
		return m.writeHTML(w)
	}
	return fmt.Errorf("a memo has no format %q; use one of %s", f, []Format{Table, Markdown, HTML})
}

func (s *summary) memo(manifest bench.Manifest) memo {
	m := memo{
		answer:     answer{headline: "The whole clusters of the two sides have no figures to compare."},
		warnings:   s.warnings,
		provenance: provenance(manifest),
		command:    manifest.Command,
	}
	if whole, found := s.largestMigration(wholeMove); found {
		m.answer = whole.wholeAnswer()
		m.answer.evidence = joinSentences(sizeText(*manifest.Migration), m.answer.evidence)
	}
	for _, whole := range s.migrations(wholeMove) {
		m.tables = append(m.tables, whole.wholeMemoTable())
	}
	for _, standIns := range s.migrations(standInMove) {
		m.tables = append(m.tables, standIns.standInMemoTable())
	}

	m.addSection("Failures and disturbances", s.memoIncidents())
	m.addSection("Your settings", s.propertiesNotes())
	m.addSection("What would make this surer", s.waysToBeSurer(manifest))
	m.addSection("Left out", []string{"The migration itself; " + leftOutOfWhole + "."})
	return m
}

func (m *memo) addSection(heading string, items []string) {
	if len(items) > 0 {
		m.sections = append(m.sections, memoSection{Heading: heading, Items: items})
	}
}

// sizeText follows the headline, so that nobody takes its figures for those of a larger cluster.
func sizeText(sizes bench.Migration) string {
	if sizes.WholePartitions == sizes.Partitions {
		return "That is the topology's full size."
	}
	return fmt.Sprintf("That is scaled down from %s on %s, and no figure is extrapolated to that size.",
		plural(sizes.Partitions, "partition"), plural(sizes.Brokers, "broker"))
}

func (m migration) wholeMemoTable() *table {
	t := m.wholeTable()
	t.title = "Whole clusters: " + m.shape().String()
	t.addText("The evidence is " + describeEvidence(m.cells()) + ".")
	return t
}

func (m migration) standInMemoTable() *table {
	share := func(pair) []migrationFigure { return []migrationFigure{migrationTime("recovery", recoveryOf)} }
	t := m.tableOf("stand-in brokers", share)
	t.title = "The controller's share at full size: " + m.shape().String()
	t.addText("These are Kafka's real controllers, with stand-in brokers that keep no messages. " +
		"Recovery runs from when the fault is known until every broker has the new metadata, so it leaves out the " +
		"timeouts and all that real brokers do. The evidence is " + describeEvidence(m.cells()) + ".")
	return t
}

func (s *summary) memoIncidents() []string {
	var items []string
	for _, c := range s.cells() {
		for _, failure := range c.incidents("Failed", failureOf) {
			items = append(items, failure.String())
		}
		if text := unrecoveredText(c); text != "" {
			items = append(items, c.String()+" did not recover "+text+".")
		}
		if text := disturbedText(c); text != "" {
			items = append(items, c.String()+" was disturbed by an unplanned election or expiry "+text+".")
		}
		if text := flaggedText(c); text != "" {
			items = append(items, c.String()+" was flagged "+text+", yet counted. report.html says why.")
		}
	}
	return items
}

// ampleRounds makes an interval less than half as wide as three rounds do.
const ampleRounds = 6

// waysToBeSurer names only what this run has lacked.
func (s *summary) waysToBeSurer(m bench.Manifest) []string {
	onLoopback := slices.ContainsFunc(s.scenarios, func(sc *scenario) bool { return sc.network.isLoopback() })
	return withoutEmpty([]string{
		textIf(m.Topology == "", "Your topics, since these were generated: --topology FILE."),
		textIf(len(m.Properties) == 0, "Your settings, since the timeouts decide much of a crash and a failover: "+
			"--properties FILE and --kraft-properties FILE."),
		largerClustersText(*m.Migration),
		textIf(m.Rounds < ampleRounds, fmt.Sprintf("More rounds than %d, for narrower intervals: "+
			"--trials %d with a longer --budget.", m.Rounds, ampleRounds)),
		textIf(onLoopback, "Your network, since this one had no delay: --network zones, or --hosts."),
		textIf(s.releasesDiffer(), "The same release on both sides, to tell the mode from the release: --kraft-on-3.9."),
	})
}

func largerClustersText(sizes bench.Migration) string {
	switch {
	case sizes.WholePartitions == sizes.Partitions:
		return ""
	case sizes.LimitedBy == "":
		return "Larger whole clusters: raise --whole-partitions."
	case sizes.LimitedBy == bench.LimitedByBudget:
		return "Larger whole clusters, which the time limited: a longer --budget."
	}
	return "Larger whole clusters, which were limited by " + clean(sizes.LimitedBy) + ": a larger machine, or --hosts."
}

func (s *summary) releasesDiffer() bool {
	var releases []string
	for _, c := range s.cells() {
		releases = appendNew(releases, c.about.Settings["version"])
	}
	return len(releases) > 1
}
