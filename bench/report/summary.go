package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A summary is the trials of some runs, sorted into a tree: each scenario has a group for each shape of
// cluster, and each group has a cell for each target.
//
// Every name and warning in a summary has been through clean, so it is safe to print.
type summary struct {
	runs      []*run
	setups    []*setup
	targets   []*target   // in the manifests' order, then the trials'
	scenarios []*scenario // in the order in which they first ran
	warnings  []string
}

// summarize sorts every trial into its cell, and then ranks the cells of each group.
func summarize(files ...*bench.Results) *summary {
	s := &summary{}
	var runs []*run
	for _, file := range files {
		runs = append(runs, splitIntoRuns(file)...)
	}
	for _, r := range s.withoutCopies(runs) {
		s.addRun(r)
	}

	for i, r := range s.runs {
		s.warnOfUnplanned(i+1, r)
		s.addTargets(r)
		s.addTrials(i+1, r)
	}

	s.tellNetworksApart()
	for _, sc := range s.scenarios {
		sc.sortGroups()
		for _, g := range sc.groups {
			g.size = sc.sizeOf(g)
			g.rankCells()
		}
	}
	if slices.ContainsFunc(s.cells(), (*cell).assumesRounds) {
		s.warn(`trials that have no "round" are taken to have had a fresh cluster each`)
	}
	return s
}

// addTrials puts each trial of a run into its cell.
func (s *summary) addTrials(runNumber int, r *run) {
	var previous bench.Trial
	for _, t := range r.trials {
		sc := s.scenarioFor(r, t)
		g := sc.groupFor(shapeOf(t))
		c := g.cellFor(s.target(keyOfTrial(t)))

		t.Run = runNumber
		c.readManifest(r.manifest, t)
		t.Flags = slices.Concat(t.Flags, c.unflaggedElections(previous, t))
		c.add(t)
		previous = t
	}
}

// scenarioFor returns the scenario that a trial belongs to, and adds it if it is new.
func (s *summary) scenarioFor(r *run, t bench.Trial) *scenario {
	wanted := newScenario(r, t)
	if i := slices.IndexFunc(s.scenarios, wanted.sameAs); i >= 0 {
		return s.scenarios[i]
	}
	s.scenarios = append(s.scenarios, wanted)
	return wanted
}

func (s *summary) warn(warnings ...string) {
	for _, w := range warnings {
		s.warnings = appendNew(s.warnings, clean(w))
	}
}

func (s *summary) groups() []*group {
	var all []*group
	for _, sc := range s.scenarios {
		all = append(all, sc.groups...)
	}
	return all
}

func (s *summary) cells() []*cell { return cellsOf(s.groups()) }

// A scenario holds the trials that played one scenario under the same settings and on the same network.
type scenario struct {
	name  string
	setup *setup
	// settings tells the scenario from others of its name, in titles.
	settings string
	// settingsExceptRTT is equal in scenarios that differ only in their network's round trip.
	settingsExceptRTT string

	timeoutMS float64 // the failure timeout, or 0 if the scenario has only Kafka's own timers
	// timeoutVaries says that the run tried other failure timeouts too.
	timeoutVaries bool

	network        network
	measuredDelays bench.Delays

	groups []*group // by rising size
}

// newScenario returns an empty scenario with the name and the settings of a trial.
func newScenario(r *run, t bench.Trial) *scenario {
	sc := &scenario{
		name:          clean(t.Scenario),
		setup:         r.setup,
		timeoutMS:     t.FailureTimeoutMS,
		timeoutVaries: t.FailureTimeoutMS != r.manifest.FailureTimeoutMS,
	}
	timers := "failure timeout " + exactDuration(t.FailureTimeoutMS)
	if t.OwnTimers {
		// Each side has timers of its own, and is compared with the other all the same.
		sc.timeoutMS = r.manifest.FailureTimeoutMS
		sc.timeoutVaries = len(r.manifest.FailureTimeoutsMS) > 0
		timers = "stock timers"
	}
	sc.network, sc.measuredDelays = networkOf(r.manifest, t)

	labels := slices.Clone(r.setup.labels)
	if sc.timeoutVaries {
		labels = append(labels, timers)
	}
	if !sc.network.isLoopback() {
		sc.settingsExceptRTT = strings.Join(labels, ", ") + sc.network.exceptRTT()
		labels = slices.Insert(labels, 0, sc.network.label())
	}
	sc.settings = strings.Join(labels, ", ")
	return sc
}

func (sc *scenario) sameAs(other *scenario) bool {
	return sc.name == other.name && sc.sameConditionsAs(other)
}

// sameConditionsAs reports whether two scenarios ran under the same settings and on the same network.
func (sc *scenario) sameConditionsAs(other *scenario) bool {
	return sc.setup == other.setup && sc.settings == other.settings && sc.network == other.network
}

func (sc *scenario) String() string {
	if sc.settings == "" {
		return sc.name
	}
	return sc.name + " (" + sc.settings + ")"
}

// groupFor returns the scenario's group for a shape, and adds it if it is new.
func (sc *scenario) groupFor(s shape) *group {
	for _, g := range sc.groups {
		if g.shape == s {
			return g
		}
	}
	g := &group{scenario: sc, shape: s}
	sc.groups = append(sc.groups, g)
	return g
}

func (sc *scenario) sortGroups() {
	slices.SortFunc(sc.groups, func(a, b *group) int { return a.shape.compare(b.shape) })
}

// sizeOf names a group by its count of partitions, or by its whole shape if another group has the same count.
func (sc *scenario) sizeOf(g *group) string {
	for _, other := range sc.groups {
		if other != g && other.shape.Partitions == g.shape.Partitions {
			return g.shape.String()
		}
	}
	return plural(g.shape.Partitions, "partition")
}

// A group holds the cells that can be compared: one scenario on one shape of cluster. It is one table of a report.
type group struct {
	scenario *scenario
	shape    shape
	size     string  // as much of the shape as tells the group from the scenario's others
	cells    []*cell // in the targets' order

	byRecovery ranking
	byTotal    ranking // the total is recovery plus detection
}

func (g *group) title() string { return g.scenario.String() + ": " + g.shape.String() }

// cellFor returns the group's cell for a target, and adds it if it is new.
func (g *group) cellFor(t *target) *cell {
	if c := g.cell(t.key); c != nil {
		return c
	}
	c := &cell{group: g, target: t}
	g.cells = append(g.cells, c)
	return c
}

// cell returns nil if the target has no trial in the group.
func (g *group) cell(key targetKey) *cell {
	for _, c := range g.cells {
		if c.target.key == key {
			return c
		}
	}
	return nil
}

// cellWithFigures returns nil if the target has no figures in the group.
func (g *group) cellWithFigures(key targetKey) *cell {
	c := g.cell(key)
	if c == nil || !c.hasFigures() {
		return nil
	}
	return c
}

// rankedCell is cellWithFigures, and also returns nil for a cell that is not ranked.
func (g *group) rankedCell(key targetKey) *cell {
	c := g.cellWithFigures(key)
	if c == nil || c.isUnranked() {
		return nil
	}
	return c
}

// rankCells is called once the group has all its trials.
func (g *group) rankCells() {
	slices.SortFunc(g.cells, inTargetOrder)
	for _, c := range g.cells {
		c.conclude()
	}
	ranked := filter(g.cells, func(c *cell) bool { return !c.isUnranked() })
	g.byRecovery = rank(ranked, recoveryOf)
	g.byTotal = rank(ranked, totalOf)
}

func (g *group) hasUnrecovered() bool { return slices.ContainsFunc(g.cells, (*cell).hasUnrecovered) }

func inTargetOrder(a, b *cell) int { return cmp.Compare(a.target.index, b.target.index) }

func cellsOf(groups []*group) []*cell {
	var all []*cell
	for _, g := range groups {
		all = append(all, g.cells...)
	}
	return all
}
