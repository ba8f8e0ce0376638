package report

import (
	"cmp"
	"fmt"
	"slices"
)

// A sweep is a list of groups that differ in one setting alone, and so can share an axis.
// This file finds the sweeps over size, over the round trip and over the failure timeout.

// A sizeSweep is groups of one scenario that differ in their size alone, by rising size.
type sizeSweep struct {
	layout string // what the groups have in common
	groups []*group
}

func (sc *scenario) sizeSweeps() []*sizeSweep {
	var sweeps []*sizeSweep
	for _, g := range sc.groups {
		layout := sc.sweepLayout(g)
		i := slices.IndexFunc(sweeps, func(sweep *sizeSweep) bool {
			largest := sweep.groups[len(sweep.groups)-1]
			return sweep.layout == layout && largest.shape.Partitions < g.shape.Partitions
		})
		if i < 0 {
			sweeps = append(sweeps, &sizeSweep{layout: layout, groups: []*group{g}})
		} else {
			sweeps[i].groups = append(sweeps[i].groups, g)
		}
	}
	return sweeps
}

// sweepLayout describes what must be equal in the groups of a sweep. The size of a topic drifts with the count
// of partitions, so it is included only where two groups could not be told apart without it.
func (sc *scenario) sweepLayout(g *group) string {
	layout := g.shape.layout()
	if g.shape.Topics > 0 && sc.variesTopicsAlone(layout) {
		layout += ", " + plural(g.shape.Partitions/g.shape.Topics, "partition") + " a topic"
	}
	return layout
}

// variesTopicsAlone reports whether two groups with a layout differ only in their count of topics.
func (sc *scenario) variesTopicsAlone(layout string) bool {
	seen := map[shape]bool{}
	for _, g := range sc.groups {
		withoutTopics := g.shape
		withoutTopics.Topics = 0
		if seen[withoutTopics] && g.shape.layout() == layout {
			return true
		}
		seen[withoutTopics] = true
	}
	return false
}

// A roundTripSweep is two or more groups that differ in their network's round trip alone, by rising round trip.
type roundTripSweep []*group

func (g *group) rtt() float64 { return g.scenario.network.delays.RTTMS }

func (s *summary) roundTripSweeps() []roundTripSweep {
	var sweeps []roundTripSweep
	for _, g := range s.groups() {
		if g.scenario.network.isLoopback() {
			continue
		}
		i := slices.IndexFunc(sweeps, func(sweep roundTripSweep) bool { return sweep.accepts(g) })
		if i < 0 {
			sweeps = append(sweeps, roundTripSweep{g})
		} else {
			sweeps[i] = append(sweeps[i], g)
		}
	}

	for _, sweep := range sweeps {
		slices.SortFunc(sweep, func(a, b *group) int { return cmp.Compare(a.rtt(), b.rtt()) })
	}
	return filter(sweeps, func(sweep roundTripSweep) bool { return len(sweep) >= 2 })
}

// accepts reports whether a group differs from each of the sweep's in its round trip, and in nothing else.
func (sweep roundTripSweep) accepts(g *group) bool {
	for _, member := range sweep {
		if member.rtt() == g.rtt() {
			return false
		}
	}
	first := sweep[0]
	return sameTestAndSetup(first, g) && first.scenario.settingsExceptRTT == g.scenario.settingsExceptRTT
}

// sameTestAndSetup reports whether two groups played the same scenario, on the same shape, in runs that are alike.
func sameTestAndSetup(a, b *group) bool {
	return a.scenario.name == b.scenario.name && a.shape == b.shape && a.scenario.setup == b.scenario.setup
}

func (s *summary) roundTripFindings() []string {
	var findings []string
	for _, sweep := range s.roundTripSweeps() {
		findings = append(findings, sweep.finding())
	}
	return withoutEmpty(findings)
}

// finding counts the round trips in each target's recovery, from how much that grew with the round trip.
// It gives no count without enough rounds, or where the two intervals overlap.
func (sweep roundTripSweep) finding() string {
	near := sweep[0]
	far := sweep[len(sweep)-1]

	var items []string
	for _, from := range filter(near.cells, (*cell).hasFigures) {
		to := far.cellWithFigures(from.target.key)
		if to == nil {
			continue
		}
		items = append(items, roundTripsText(from, to)+" on "+from.target.name)
	}
	if len(items) == 0 {
		return ""
	}

	const sentence = "From a round trip of %s to one of %s, " +
		"the median recovery in %s at %s grows by this many round trips: %s."
	return fmt.Sprintf(sentence,
		exactDuration(near.rtt()), exactDuration(far.rtt()), near.scenario.name, near.size, andList(items))
}

func roundTripsText(near, far *cell) string {
	p := pair{first: far, second: near}
	if !p.hasEnoughRounds() || far.recovery.Low <= near.recovery.High {
		return "no clear number"
	}
	growth := p.difference(recoveryOf)
	added := far.group.rtt() - near.group.rtt()
	return fmt.Sprintf("%s (%s)", threeDigits(growth.Value/added), threeDigitsRange(growth.Low/added, growth.High/added))
}

// timeoutFindings says how the totals grow from a run's shortest failure timeout to its longest.
func (s *summary) timeoutFindings() []string {
	var findings []string
	for _, g := range s.groups() {
		sweep := s.timeoutSweep(g)
		if len(sweep) >= 2 && sweep[0] == g {
			findings = append(findings, timeoutFinding(g, sweep[len(sweep)-1]))
		}
	}
	return withoutEmpty(findings)
}

// timeoutSweep returns the groups that differ from g in their failure timeout alone, by rising timeout.
func (s *summary) timeoutSweep(g *group) []*group {
	sweep := filter(s.groups(), func(other *group) bool {
		sameNetwork := other.scenario.network == g.scenario.network
		hasOneTimeout := other.scenario.timeoutMS > 0
		return other.scenario.timeoutVaries && hasOneTimeout && sameTestAndSetup(g, other) && sameNetwork
	})
	slices.SortFunc(sweep, func(a, b *group) int { return cmp.Compare(a.scenario.timeoutMS, b.scenario.timeoutMS) })
	return sweep
}

func timeoutFinding(short, long *group) string {
	var items []string
	for _, from := range short.byRecovery.order {
		if to := long.cellWithFigures(from.target.key); to != nil {
			items = append(items, fmt.Sprintf("from %s to %s on %s",
				from.timeText(totalOf), to.timeText(totalOf), from.target.name))
		}
	}
	if len(items) == 0 {
		return ""
	}

	sc := short.scenario
	where := short.size
	if !sc.network.isLoopback() {
		where += " on " + sc.network.label()
	}
	return fmt.Sprintf("From a failure timeout of %s to one of %s, the median total in %s at %s goes %s.",
		exactDuration(sc.timeoutMS), exactDuration(long.scenario.timeoutMS), sc.name, where, andList(items))
}
