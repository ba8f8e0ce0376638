package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A Metric is the figure that a comparison is of. Its value is its name on the command line.
type Metric string

// The metrics.
const (
	Recovery   Metric = "recovery"   // the time after detection
	Total      Metric = "total"      // the whole outage
	Leaderless Metric = "leaderless" // partition-seconds without a live leader
)

// A gauge takes and shows a metric.
type gauge struct {
	Metric
	noun   string
	of     quantity
	format func(float64) string
	span   func(lo, hi float64) string
}

func gauges() []gauge {
	return []gauge{
		{Recovery, "recovery", recoveryOf, duration, durationSpan},
		{Total, "total", totalOf, duration, durationSpan},
		{Leaderless, "partition-seconds without a leader", leaderlessOf, threeDigits, func(lo, hi float64) string { return threeDigits(lo) + "-" + threeDigits(hi) }},
	}
}

// A Comparison is the change in a metric, cell by cell, from one run to another.
type Comparison struct {
	gauge           gauge
	changes         []change
	warnings, notes []string
	cutShort        bool   // the new run did not finish
	moved           string // says that the runs share no network, if so
}

// A change is one cell in both runs. A run that lacks it has a cell with no trials.
type change struct {
	gauge
	before, after *cell
	p             float64
	status        status
}

// A status is a change's verdict, as tables, CSV and JSON spell it.
type status string

const (
	statusSlower  status = "slower"
	statusFaster  status = "faster"
	statusSame    status = "not significant"
	statusTooFew  status = "too few trials"
	statusStuck   status = "not always recovered"
	statusOnlyOld status = "only in old"
	statusOnlyNew status = "only in new"
)

// Compare matches the cells of two runs, by recovery. A change is significant if both sides have at least
// 6 verified trials and the Mann-Whitney U test gives p < 0.05.
func Compare(before, after *bench.Results) Comparison { return gauges()[0].compare(before, after) }

// CompareBy is [Compare] by any metric.
func CompareBy(metric Metric, before, after *bench.Results) (Comparison, error) {
	for _, g := range gauges() {
		if g.Metric == metric {
			return g.compare(before, after), nil
		}
	}
	return Comparison{}, fmt.Errorf("unknown metric %q; use one of %s", metric, []Metric{Recovery, Total, Leaderless})
}

func (g gauge) compare(before, after *bench.Results) Comparison {
	from, to := summarize(before), summarize(after)
	c := Comparison{gauge: g, cutShort: to.cutShort()}
	for _, a := range from.runs {
		for _, b := range to.runs {
			if corresponds(a.setup, b.setup) {
				all := append(differences(a.Manifest, b.Manifest), drift(slowest(a.Manifest), slowest(b.Manifest))...)
				c.warnings = appendNew(c.warnings, explain("the runs", all)...)
			}
			if sameTrials(a, b) {
				c.warnings = appendNew(c.warnings, "the old and the new run have the very same trials")
			}
		}
	}
	if old, now := from.networks(), to.networks(); len(old) > 0 && len(now) > 0 && !slices.ContainsFunc(old, func(n string) bool { return slices.Contains(now, n) }) {
		c.moved = fmt.Sprintf("the runs are on different networks (%s against %s), and a change of network is no regression; "+
			"`kctl report OLD NEW` shows both", strings.Join(old, "; "), strings.Join(now, "; "))
		c.warnings = append(c.warnings, c.moved)
	}
	c.notes = slices.Concat(prefixed("Old run: ", from.calm()), prefixed("New run: ", to.calm()),
		caveats(append(from.cells(), to.cells()...)))
	c.warnings = slices.Concat(c.warnings, prefixed("old run: ", from.warnings), prefixed("new run: ", to.warnings))

	unmatched := to.cells()
	for _, old := range from.cells() {
		i := slices.IndexFunc(unmatched, func(o *cell) bool { return sameGroup(o.group, old.group) && o.target.key == old.target.key })
		if i < 0 {
			c.changes = append(c.changes, change{gauge: g, before: old, after: absent(old), status: statusOnlyOld})
			continue
		}
		c.changes = append(c.changes, g.judge(old, unmatched[i]))
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	for _, added := range unmatched {
		c.changes = append(c.changes, change{gauge: g, before: absent(added), after: added, status: statusOnlyNew})
	}
	return c
}

// corresponds pairs the setups of two results. Where either merges unlike runs, only like is paired with like.
func corresponds(a, b *setup) bool {
	return slices.Equal(a.label, b.label) || len(differences(a.manifest, b.manifest)) == 0
}

func sameGroup(a, b *group) bool {
	x, y := a.scenario, b.scenario
	merged := len(x.setup.label)+len(y.setup.label) > 0
	alike := x.settings == y.settings || merged && corresponds(x.setup, y.setup)
	if x.onAxis || y.onAxis {
		alike = x.timeoutMS == y.timeoutMS && (alike || !merged)
	}
	return x.name == y.name && x.network == y.network && a.shape == b.shape && alike
}

func absent(like *cell) *cell {
	return &cell{group: like.group, target: like.target, about: like.about}
}

func (g gauge) judge(before, after *cell) change {
	ch := change{gauge: g, before: before, after: after, status: statusTooFew}
	if ch.tested() {
		ch.p = pValue(before, after, g.of)
	}
	switch direction := cmp.Compare(after.median(g.of), before.median(g.of)); {
	case len(before.stuck)+len(after.stuck) > 0:
		ch.status = statusStuck
	case !ch.tested():
	case ch.p >= alpha || direction == 0:
		ch.status = statusSame
	case direction > 0:
		ch.status = statusSlower
	default:
		ch.status = statusFaster
	}
	return ch
}

// tested reports whether the change has a p-value.
func (ch change) tested() bool { return ch.before.enough() && ch.after.enough() }

// fraction is the change in the median, as a fraction of the old.
func (ch change) fraction() (f float64, ok bool) {
	if ch.before.median(ch.of) == 0 || !ch.after.measured() {
		return 0, false
	}
	return ch.after.median(ch.of)/ch.before.median(ch.of) - 1, true
}

// Warnings says where the runs differ in a way that moves figures, and what each run warned of. Write includes them.
func (c Comparison) Warnings() []string { return slices.Clone(c.warnings) }

// Slower describes each cell whose metric is significantly higher, and by more than fraction
// (0.2 for 20%). Unjudged describes all that could hide such a cell: too few trials, failed trials,
// a cell that the new run lacks, a new run that did not finish, or runs with nothing in common.
// A gate has passed only if both are empty.
func (c Comparison) Slower(fraction float64) (slower, unjudged []string) {
	if !slices.ContainsFunc(c.changes, func(ch change) bool { return ch.status != statusOnlyOld && ch.status != statusOnlyNew }) {
		return nil, []string{cmp.Or(c.moved, "the runs have no scenario, size, target and settings in common")}
	}
	if c.gauge.Metric == Leaderless && !slices.ContainsFunc(c.changes, func(ch change) bool { return ch.before.highest(ch.of)+ch.after.highest(ch.of) > 0 }) {
		unjudged = append(unjudged, "no trial left a partition without a leader; run a scenario that does, such as crash")
	}
	if c.cutShort {
		unjudged = append(unjudged, "the new run did not finish")
	}
	for _, ch := range c.changes {
		before, after := ch.before, ch.after
		if ch.status == statusSlower && after.median(ch.of) > before.median(ch.of)*(1+fraction) {
			slower = append(slower, fmt.Sprintf("%s: %s went from %s to %s (%s, p=%s)",
				after, ch.noun, ch.format(before.median(ch.of)), ch.format(after.median(ch.of)), ch.percent(), ch.pText()))
		}
		switch {
		case ch.status == statusOnlyOld:
			unjudged = append(unjudged, fmt.Sprintf("%s: the new run lacks it", before))
		case after.failed() > 0:
			unjudged = append(unjudged, fmt.Sprintf("%s: %s failed in the new run", after, plural(after.failed(), "trial")))
		case before.failed() > 0:
			unjudged = append(unjudged, fmt.Sprintf("%s: %s failed in the old run", after, plural(before.failed(), "trial")))
		case ch.status == statusStuck && before.enough() && len(before.stuck) == 0 && !after.measured():
			slower = append(slower, fmt.Sprintf("%s: it recovered in every old trial, and in no new one", after))
		case ch.status == statusStuck && before.measured():
			unjudged = append(unjudged, fmt.Sprintf("%s: %d old and %d new trials did not recover", after, len(before.stuck), len(after.stuck)))
		case ch.status == statusTooFew:
			unjudged = append(unjudged, fmt.Sprintf("%s: %d old and %d new trials are too few; run both with --trials %d or more",
				after, len(before.verified), len(after.verified), enoughTrials))
		}
	}
	return slower, unjudged
}
