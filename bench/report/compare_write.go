package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kctl/kctl/internal/stats"
)

// Write renders the comparison as [Table], [Markdown], [CSV] or [JSON].
func (c Comparison) Write(w io.Writer, f Format) error {
	switch f {
	case Table:
		return writeText(w, c.document().terminal())
	case Markdown:
		return writeText(w, c.document().markdown())
	case CSV:
		return c.writeCSV(w)
	case JSON:
		return writeJSON(w, c.asJSON())
	}
	return fmt.Errorf("a comparison has no format %q; use one of %s", f, []Format{Table, Markdown, CSV, JSON})
}

func (c Comparison) document() document {
	key := fmt.Sprintf("Figures are the median %s with its 95%% interval, in which each round's cluster counts once. "+
		"A change takes %d rounds on each side, and is significant if its interval leaves out 0. "+
		"That interval allows for the number of rows: chance makes some row slower in one comparison in %.0f.",
		c.metric.noun, stats.FewestForInterval, 1/stats.FalseAlarms)

	d := document{warnings: c.warnings, notes: append([]string{key}, c.notes...)}
	for _, changes := range c.changesByGroup() {
		d.tables = append(d.tables, changesTable(changes))
	}
	return d
}

// changesByGroup gathers the changes that belong in one table.
func (c Comparison) changesByGroup() [][]change {
	var groups [][]change
	for _, ch := range c.changes {
		i := slices.IndexFunc(groups, func(changes []change) bool {
			return groupsCorrespond(ch.after.group, changes[0].after.group)
		})
		if i < 0 {
			groups = append(groups, []change{ch})
		} else {
			groups[i] = append(groups[i], ch)
		}
	}
	return groups
}

func changesTable(changes []change) *table {
	g := changes[0].after.group
	t := &table{
		title: g.title(),
		rows:  [][]string{{"target", "old", "new", "change", "interval", "verdict"}},
	}
	var oldCells, newCells []*cell
	for _, ch := range changes {
		t.rows = append(t.rows, ch.row())
		oldCells = append(oldCells, ch.before)
		newCells = append(newCells, ch.after)
	}

	t.addText("Old: " + describeEvidence(oldCells) + ". New: " + describeEvidence(newCells) + ".")
	t.addText("Rows: " + describeTargets(slices.Concat(oldCells, newCells)))
	t.addText(g.scenario.networkSentence())
	t.addText(prefixed("Old run: ", incidentLines(oldCells))...)
	t.addText(prefixed("New run: ", incidentLines(newCells))...)
	return t
}

func (ch change) row() []string {
	return []string{
		ch.after.target.name, ch.metric.sideText(ch.before), ch.metric.sideText(ch.after),
		ch.fractionText(), ch.fractionIntervalText(), string(ch.status),
	}
}

// sideText is one run's median with its interval.
func (m metricSpec) sideText(c *cell) string {
	switch {
	case c.hasFigures():
		return c.estimateText(m.of, m.format, m.formatRange)
	case len(c.trials) > 0:
		return c.whyNoFigures()
	}
	return markNone
}

// In the JSON of a comparison, a figure that does not exist is null, so that it cannot be read as 0.
type comparisonJSON struct {
	Format   int          `json:"format"`
	Metric   Metric       `json:"metric"`
	Changes  []changeJSON `json:"changes"`
	Warnings []string     `json:"warnings"`
}

type changeJSON struct {
	Scenario string `json:"scenario"`
	Target   string `json:"target"`
	Backend  string `json:"backend"`
	Mode     string `json:"mode"`
	Settings string `json:"settings,omitempty"`
	// The shape is embedded so that its fields stand among the others in JSON.
	shape
	Old sideJSON `json:"old"`
	New sideJSON `json:"new"`

	// These are of the metric.
	Change     *float64 `json:"change"`
	ChangeLow  *float64 `json:"change_low"`
	ChangeHigh *float64 `json:"change_high"`
	P          *float64 `json:"p"`
	Verdict    status   `json:"verdict"`
}

type sideJSON struct {
	Verified    int `json:"verified"`
	Failed      int `json:"failed"`
	Unrecovered int `json:"not_recovered,omitempty"`
	Rounds      int `json:"rounds"`

	// These are of recovery, whatever the metric.
	RecoveryMS *float64 `json:"recovery_ms"`
	LowMS      *float64 `json:"low_ms"`
	HighMS     *float64 `json:"high_ms"`

	// These are of the metric.
	Median *float64 `json:"median"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
}

func (c Comparison) asJSON() comparisonJSON {
	out := comparisonJSON{
		Format:   1,
		Metric:   c.metric.name,
		Changes:  []changeJSON{},
		Warnings: append([]string{}, c.warnings...),
	}
	for _, ch := range c.changes {
		out.Changes = append(out.Changes, ch.asJSON())
	}
	return out
}

func (ch change) asJSON() changeJSON {
	g := ch.after.group
	t := ch.after.target
	out := changeJSON{
		Scenario: g.scenario.name,
		Target:   t.name,
		Backend:  t.key.backend,
		Mode:     t.key.mode,
		Settings: g.scenario.settings,
		shape:    g.shape,
		Old:      ch.metric.sideAsJSON(ch.before),
		New:      ch.metric.sideAsJSON(ch.after),
		Verdict:  ch.status,
	}
	fraction, hasFraction := ch.fraction()
	if hasFraction {
		out.Change = &fraction
	}
	if ch.test != nil {
		out.P = &ch.test.P
	}
	if hasFraction && ch.test != nil {
		out.ChangeLow = new(ch.test.Ratio.Low - 1)
		out.ChangeHigh = new(ch.test.Ratio.High - 1)
	}
	return out
}

func (m metricSpec) sideAsJSON(c *cell) sideJSON {
	side := sideJSON{Verified: len(c.recovered), Failed: c.failures(), Unrecovered: len(c.unrecovered), Rounds: c.rounds}
	if !c.hasFigures() {
		return side
	}
	side.RecoveryMS = &c.recovery.Value
	side.LowMS = &c.recovery.Low
	side.HighMS = &c.recovery.High

	e := c.estimate(m.of)
	side.Median = &e.Value
	side.Low = &e.Low
	side.High = &e.High
	return side
}

func (c Comparison) writeCSV(w io.Writer) error {
	var rows [][]csvField
	warnings := c.warnings
	for _, ch := range c.changes {
		rows = append(rows, ch.csvFields(warnings))
		// The warnings are about the whole comparison, so only the first row has them.
		warnings = nil
	}
	blank := change{before: blankCell(), after: blankCell()}
	return writeRows(w, blank.csvFields(nil), rows)
}

func (ch change) csvFields(warnings []string) []csvField {
	figures := ch.asJSON()
	return slices.Concat(
		cellFields(ch.after),
		figures.Old.csvFields("old_"),
		figures.New.csvFields("new_"),
		[]csvField{
			{"change", csvOptional(figures.Change)},
			{"p", csvOptional(figures.P)},
			{"verdict", string(figures.Verdict)},
			{"warnings", csvText(strings.Join(warnings, "; "))},
			{"settings", csvText(figures.Settings)},
			{"metric", string(ch.metric.name)},
			{"old_median", csvOptional(figures.Old.Median)},
			{"new_median", csvOptional(figures.New.Median)},
			{"change_low", csvOptional(figures.ChangeLow)},
			{"change_high", csvOptional(figures.ChangeHigh)},
		},
	)
}

func (s sideJSON) csvFields(prefix string) []csvField {
	return []csvField{
		{prefix + "verified", strconv.Itoa(s.Verified)},
		{prefix + "failed", strconv.Itoa(s.Failed)},
		{prefix + "recovery_ms", csvOptional(s.RecoveryMS)},
		{prefix + "low_ms", csvOptional(s.LowMS)},
		{prefix + "high_ms", csvOptional(s.HighMS)},
	}
}

func csvOptional(v *float64) string {
	if v == nil {
		return ""
	}
	return csvNumber(*v)
}
