package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

//go:embed page.html
var pageTemplate string

// A page is what page.html shows.
type page struct {
	Headline, Command, Targets                           string
	Trials, Failed, Flagged                              int
	Provenance, Warnings, Key, Calm, Caveats, RoundTrips []string
	Migrations                                           []pageMigration
	Findings                                             []pageFinding
	Scaling, Distance, Phases, OtherPhases               []pagePlot
	Timelines, OtherTimelines                            []pagePlot
	Timeouts                                             []string
	Definitions                                          []bench.Definition
	Times, Resources                                     []pageTable
	Incidents                                            []incident
	Runs                                                 []pageRun
}

type pageMigration struct {
	Title       string
	Rows, Lines [][]string
}

type pageFinding struct {
	Scenario, Fault, Phases string
	Sizes                   []fact
}

type pagePlot struct {
	Label string
	SVG   template.HTML
}

// A pageTable is one scenario's figures, with a section for each size.
type pageTable struct {
	Scenario, Targets, Network string
	Open                       bool
	Columns                    []string
	Sections                   []pageSection
}

type pageSection struct {
	Shape  string
	Rows   []pageRow
	Extras [][]string
}

type pageRow struct {
	Target, Colour string
	Winner         bool
	Figures        []string
}

type pageRun struct {
	Title    string
	Facts    []fact
	Settings map[string][]fact // by target
}

func writeHTML(w io.Writer, s *summary) error {
	p := page{
		Headline: s.headline(), Provenance: s.ofRuns(provenance), Command: s.commands(), Targets: whatRows(s.cells()),
		Warnings: s.warnings, Key: s.key(), Calm: s.calm(), Caveats: caveats(s.cells()), Incidents: incidents(s.cells()),
	}
	for _, c := range s.cells() {
		p.Trials += len(c.trials)
		p.Failed += c.failed()
		for _, t := range c.trials {
			p.Flagged += min(len(t.Flags), 1)
		}
	}
	for _, m := range s.migrations() {
		t := m.table()
		p.Migrations = append(p.Migrations, pageMigration{t.title, t.rows, t.lines})
	}
	faults := map[string]string{}
	for _, sc := range append(bench.Scenarios(), bench.NetworkScenarios()...) {
		faults[sc.Name] = sc.Summary
	}
	for _, r := range s.runs {
		p.Definitions = appendNew(p.Definitions, r.Manifest.Scenarios...)
	}
	for _, sc := range s.scenarios {
		for _, own := range sc.setup.manifest.Scenarios {
			faults[clean(own.Name)] = clean(own.Summary)
		}
		p.Findings = append(p.Findings, pageFinding{sc.String(), faults[sc.name], sc.dominantPhases(s.targets), sc.findings()})
		p.addTables(sc, len(s.groups()) <= 4)
		if err := p.addPlots(sc); err != nil {
			return err
		}
	}
	p.RoundTrips, p.Timeouts = s.distanceFindings(), s.timeoutFindings()
	for _, d := range s.distances() {
		if pn, ok := distancePanel(d); ok {
			if err := addPlot(&p.Distance, pn); err != nil {
				return err
			}
		}
	}
	for i, r := range s.runs {
		shown := pageRun{"The run", facts(r.Manifest), map[string][]fact{}}
		if len(s.runs) > 1 {
			shown.Title = fmt.Sprintf("Run %d", i+1)
		}
		for _, t := range r.Manifest.Targets {
			shown.Settings[nameOf(t)] = settingsBySize(r.Manifest.Targets, keyOf(t))
		}
		p.Runs = append(p.Runs, shown)
	}
	tmpl, err := template.New("page").Funcs(template.FuncMap{"plural": plural, "join": strings.Join}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return tmpl.Execute(w, p)
}

func (p *page) addTables(sc *scenario, open bool) {
	times := pageTable{Scenario: sc.String(), Open: open, Columns: columns(sc.groups...)}
	resources := pageTable{Scenario: sc.String(), Open: open, Columns: resourceColumns()}
	var cells []*cell
	for _, g := range sc.groups {
		timed, used := pageSection{Shape: g.shape.String(), Extras: g.effects()}, pageSection{Shape: g.shape.String()}
		for _, c := range g.cells {
			colour, use := fmt.Sprintf("#%06x", uint32(c.target.colour())), c.resources()[1:]
			winner := g.ranking.outcome == won && g.ranking.order[0] == c
			timed.Rows = append(timed.Rows, pageRow{c.target.name, colour, winner, c.figures()[1:]})
			used.Rows = append(used.Rows, pageRow{c.target.name, colour, false, use})
			cells = append(cells, c)
		}
		times.Sections, resources.Sections = append(times.Sections, timed), append(resources.Sections, used)
	}
	times.Targets, resources.Targets = whatRows(cells), whatRows(cells)
	times.Network, resources.Network = sc.where(), sc.where()
	p.Times = append(p.Times, times)
	if slices.ContainsFunc(cells, func(c *cell) bool { return c.highest(controllerPeakOf) > 0 }) {
		p.Resources = append(p.Resources, resources)
	}
}

func addPlot(to *[]pagePlot, pn panel) error {
	svg, err := renderSVG(panelWidth, pn.fullHeight(), pn.draw)
	*to = append(*to, pagePlot{pn.scenario.String() + ": " + pn.subtitle, template.HTML(svg)})
	return err
}

// addPlots puts up front the phases of the largest size at which the most targets have figures.
func (p *page) addPlots(sc *scenario) error {
	for _, sw := range sc.sweeps() {
		if pn, ok := scalingPanel(sw); ok {
			if err := addPlot(&p.Scaling, pn); err != nil {
				return err
			}
		}
	}
	featured := sc.groups[0]
	for _, g := range sc.groups {
		if len(g.ranking.order) >= len(featured.ranking.order) {
			featured = g
		}
	}
	for _, g := range sc.groups {
		phases, timelines := &p.OtherPhases, &p.OtherTimelines
		if g == featured {
			phases, timelines = &p.Phases, &p.Timelines
		}
		err := addPlot(phases, phasePanel(g))
		for _, c := range g.cells {
			if pn, ok := timelinePanel(c); ok && err == nil {
				err = addPlot(timelines, pn)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settingsBySize lists a target's settings, with the sizes where a value depends on them.
func settingsBySize(all []bench.Target, key targetKey) []fact {
	sizes, n := map[fact][]string{}, 0
	for _, t := range all {
		if keyOf(t) == key {
			n++
			for name, value := range settings(t) {
				where := shortCount(t.Partitions) + ifSet(t.AskedTimeoutMS, func(ms float64) string { return " and " + exactly(ms) })
				sizes[fact{name, value}] = append(sizes[fact{name, value}], where)
			}
		}
	}
	out := slices.SortedFunc(maps.Keys(sizes), func(a, b fact) int {
		return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.Value, b.Value))
	})
	for i, f := range out {
		if len(sizes[f]) < n {
			out[i].Value += " (at " + strings.Join(sizes[f], ", ") + ")"
		}
	}
	return out
}
