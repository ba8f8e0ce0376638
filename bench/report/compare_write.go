package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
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

func (ch change) percent() string {
	switch f, ok := ch.fraction(); {
	case !ok || f >= 1e6:
		return markNone
	case f >= 9:
		return threeDigits(1+f) + "x"
	default:
		return fmt.Sprintf("%+.1f%%", 100*f)
	}
}

func (ch change) pText() string {
	if !ch.tested() {
		return markNone
	}
	return fmt.Sprintf("%.3f", ch.p)
}

func (ch change) figures() []string {
	row := []string{ch.after.target.name}
	for _, c := range []*cell{ch.before, ch.after} {
		median, e := markNone, c.estimate(ch.of)
		if c.measured() {
			median = ch.format(e.median)
		} else if len(c.trials) > 0 {
			median = c.lack()
		}
		row = append(row, median, c.spread(e, ch.span), c.tally())
	}
	return append(row, ch.percent(), ch.pText(), string(ch.status))
}

func (c Comparison) document() document {
	d := document{warnings: c.warnings, notes: append([]string{fmt.Sprintf(
		"Figures are the median %s of n verified trials, with its 95%% interval (under %d trials, the range). "+
			"A change is significant if both sides have %[2]d trials and p < %g.", c.gauge.noun, enoughTrials, alpha)}, c.notes...)}
	for rest := c.changes; len(rest) > 0; {
		g := rest[0].after.group
		t := &table{title: g.title(), rows: [][]string{{"target", "old", "interval", "n", "new", "interval", "n", "change", "p", "verdict"}}}
		var before, after []*cell
		rest = slices.DeleteFunc(slices.Clone(rest), func(ch change) bool {
			here := sameGroup(ch.after.group, g)
			if here {
				t.rows, before, after = append(t.rows, ch.figures()), append(before, ch.before), append(after, ch.after)
			}
			return here
		})
		t.say("Rows: "+whatRows(slices.Concat(before, after)), g.scenario.where())
		t.say(prefixed("Old run: ", brief(incidents(before)))...)
		t.say(prefixed("New run: ", brief(incidents(after)))...)
		d.tables = append(d.tables, t)
	}
	return d
}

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
	shape
	Old     sideJSON `json:"old"`
	New     sideJSON `json:"new"`
	Change  *float64 `json:"change"`
	P       *float64 `json:"p"`
	Verdict status   `json:"verdict"`
}

type sideJSON struct {
	Verified   int      `json:"verified"`
	Failed     int      `json:"failed"`
	Stuck      int      `json:"not_recovered,omitempty"`
	RecoveryMS *float64 `json:"recovery_ms"`
	LowMS      *float64 `json:"low_ms"`
	HighMS     *float64 `json:"high_ms"`
	// These are of the metric, as are the change, p and the verdict. The three above are always of recovery.
	Median *float64 `json:"median"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
}

// known returns nil for a figure that does not exist, which must not be read as 0.
func known(v float64, ok bool) *float64 {
	if !ok {
		return nil
	}
	return &v
}

func (ch change) asJSON() changeJSON {
	side := func(c *cell) sideJSON {
		e, m, ok := c.recovery, c.estimate(ch.of), c.measured()
		return sideJSON{
			len(c.verified), c.failed(), len(c.stuck), known(e.median, ok), known(e.lo, ok), known(e.hi, ok), known(m.median, ok), known(m.lo, ok), known(m.hi, ok),
		}
	}
	g, t := ch.after.group, ch.after.target
	return changeJSON{
		Scenario: g.scenario.name, Settings: g.scenario.settings, Target: t.name, Backend: t.key.backend, Mode: t.key.mode, shape: g.shape,
		Old: side(ch.before), New: side(ch.after),
		Change: known(ch.fraction()), P: known(ch.p, ch.tested()), Verdict: ch.status,
	}
}

func (c Comparison) asJSON() comparisonJSON {
	out := comparisonJSON{Format: 1, Metric: c.gauge.Metric, Changes: []changeJSON{}, Warnings: append([]string{}, c.warnings...)}
	for _, ch := range c.changes {
		out.Changes = append(out.Changes, ch.asJSON())
	}
	return out
}

func (c Comparison) writeCSV(w io.Writer) error {
	number := func(v *float64) string { return ifSet(v, func(v *float64) string { return csvNumber(*v) }) }
	side := func(s sideJSON) []string {
		return []string{strconv.Itoa(s.Verified), strconv.Itoa(s.Failed), number(s.RecoveryMS), number(s.LowMS), number(s.HighMS)}
	}
	rows := [][]string{append(csvKeyColumns(),
		"old_verified", "old_failed", "old_recovery_ms", "old_low_ms", "old_high_ms",
		"new_verified", "new_failed", "new_recovery_ms", "new_low_ms", "new_high_ms", "change", "p", "verdict", "warnings", "settings",
		"metric", "old_median", "new_median")}
	warnings := csvText(strings.Join(c.warnings, "; "))
	for _, ch := range c.changes {
		j := ch.asJSON()
		rows = append(rows, slices.Concat(csvKey(ch.after), side(j.Old), side(j.New),
			[]string{number(j.Change), number(j.P), string(j.Verdict), warnings, csvText(j.Settings), string(ch.Metric), number(j.Old.Median), number(j.New.Median)}))
		warnings = ""
	}
	return csv.NewWriter(w).WriteAll(rows)
}
