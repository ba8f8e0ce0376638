package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/kctl/kctl/bench"
)

//go:embed page.html
var pageTemplate string

// maxOpenGroups is the most groups that a report may have for the page to show its tables unfolded.
const maxOpenGroups = 4

// A page is what page.html shows, from top to bottom.
type page struct {
	Headline                string
	Trials, Failed, Flagged int
	Provenance              []string
	Targets                 string
	Warnings                []string

	Migrations      []pageMigration
	Findings        []pageFinding
	TimeoutFindings []string

	SizePlots         []pagePlot
	RoundTripPlots    []pagePlot
	RoundTripFindings []string
	// Featured has the plots of one size for each scenario. Those of OtherSizes are folded away.
	Featured   groupPlots
	OtherSizes groupPlots

	KeyToColumns string
	Times        []pageTable
	KeyToMarks   []string
	Resources    []pageTable

	Incidents      []incident
	UnplannedNotes []string
	Runs           []pageRun
	Caveats        []string
	Command        string
	ScenarioFiles  []bench.Definition
}

type pageMigration struct {
	Title   string
	Columns []string
	Rows    []pageRow
	Lines   []line
}

type pageFinding struct {
	Scenario       string
	Summary        string
	VerdictsBySize []fact
	LongestPhases  string
}

type pagePlot struct {
	Label string
	SVG   template.HTML
}

type groupPlots struct{ Phases, Timelines []pagePlot }

// A pageTable is one scenario's figures, with a section for each size.
type pageTable struct {
	Scenario string
	Open     bool
	Columns  []string
	Sections []pageSection
	Targets  string
	Network  string
}

type pageSection struct {
	Shape string
	Rows  []pageRow
	Lines []line
}

type pageRow struct {
	Name    string
	Colour  string
	Winner  bool
	Figures []string
}

type pageRun struct {
	Title    string
	Facts    []fact
	Settings map[string][]fact // by target
}

func writeHTML(w io.Writer, s *summary) error {
	p := newPage(s)
	p.countTrials(s.cells())
	p.addMigrations(s)
	p.addFindings(s)
	p.addTables(s)
	p.addRuns(s)
	if err := p.addPlots(s); err != nil {
		return err
	}

	tmpl, err := template.New("page").Funcs(template.FuncMap{"plural": plural}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return tmpl.Execute(w, p)
}

// newPage returns a page with the sentences that all formats share.
func newPage(s *summary) *page {
	cells := s.cells()
	key := s.key()
	return &page{
		Headline:          s.headline(),
		Provenance:        s.provenances(),
		Targets:           describeTargets(cells),
		Warnings:          s.warnings,
		TimeoutFindings:   s.timeoutFindings(),
		RoundTripFindings: s.roundTripFindings(),
		KeyToColumns:      key[0],
		KeyToMarks:        key[1:],
		Incidents:         incidents(cells),
		UnplannedNotes:    s.unplannedNotes(),
		Caveats:           caveats(cells),
		Command:           s.commands(),
	}
}

func (p *page) countTrials(cells []*cell) {
	for _, c := range cells {
		p.Trials += len(c.trials)
		p.Failed += c.failures()
		p.Flagged += len(filter(c.trials, isFlagged))
	}
}

func (p *page) addMigrations(s *summary) {
	for _, m := range s.migrations() {
		t := m.table()
		shown := pageMigration{Title: t.title, Columns: t.rows[0], Lines: t.lines}
		for _, row := range t.rows[1:] {
			shown.Rows = append(shown.Rows, pageRow{Name: row[0], Figures: row[1:]})
		}
		p.Migrations = append(p.Migrations, shown)
	}
}

func (p *page) addFindings(s *summary) {
	summaries := map[string]string{}
	for _, builtIn := range slices.Concat(bench.Scenarios(), bench.NetworkScenarios()) {
		summaries[builtIn.Name] = builtIn.Summary
	}

	for _, sc := range s.scenarios {
		for _, file := range sc.setup.manifest.Scenarios {
			summaries[clean(file.Name)] = clean(file.Summary)
		}
		p.Findings = append(p.Findings, pageFinding{
			Scenario:       sc.String(),
			Summary:        summaries[sc.name],
			VerdictsBySize: sc.verdictsBySize(),
			LongestPhases:  sc.longestPhasesFinding(s.targets),
		})
	}
}

// addTables gives each scenario a table of times, and one of resources if any were recorded.
func (p *page) addTables(s *summary) {
	for _, sc := range s.scenarios {
		cells := cellsOf(sc.groups)
		empty := pageTable{
			Scenario: sc.String(),
			Open:     len(s.groups()) <= maxOpenGroups,
			Targets:  describeTargets(cells),
			Network:  sc.networkSentence(),
		}

		times := empty
		times.Columns = columns(sc.groups...)
		for _, g := range sc.groups {
			times.Sections = append(times.Sections, timesSection(g))
		}
		p.Times = append(p.Times, times)

		if !slices.ContainsFunc(cells, (*cell).hasResources) {
			continue
		}
		resources := empty
		resources.Columns = resourceColumns()
		for _, g := range sc.groups {
			resources.Sections = append(resources.Sections, resourcesSection(g))
		}
		p.Resources = append(p.Resources, resources)
	}
}

func timesSection(g *group) pageSection {
	section := pageSection{Shape: g.shape.String(), Lines: g.detailLines()}
	for _, c := range g.cells {
		section.Rows = append(section.Rows, pageRow{
			Name:    c.target.name,
			Colour:  c.target.colour().css(),
			Winner:  g.byRecovery.wonBy(c),
			Figures: c.row()[1:],
		})
	}
	return section
}

func resourcesSection(g *group) pageSection {
	section := pageSection{Shape: g.shape.String()}
	for _, c := range g.cells {
		section.Rows = append(section.Rows, pageRow{
			Name:    c.target.name,
			Colour:  c.target.colour().css(),
			Figures: c.resourceRow()[1:],
		})
	}
	return section
}

// addRuns adds each run's manifest, and the user's scenario files that it played.
func (p *page) addRuns(s *summary) {
	for i, r := range s.runs {
		shown := pageRun{Title: "The run", Facts: runFacts(r.manifest), Settings: map[string][]fact{}}
		if len(s.runs) > 1 {
			shown.Title = fmt.Sprintf("Run %d", i+1)
		}
		for _, t := range r.manifest.Targets {
			shown.Settings[nameOf(t)] = targetFacts(r.manifest, keyOfTarget(t))
		}
		p.Runs = append(p.Runs, shown)
		p.ScenarioFiles = appendNew(p.ScenarioFiles, r.manifest.Scenarios...)
	}
}

func (p *page) addPlots(s *summary) error {
	for _, sweep := range s.roundTripSweeps() {
		if err := appendPlot(&p.RoundTripPlots, roundTripPanel(sweep)); err != nil {
			return err
		}
	}
	for _, sc := range s.scenarios {
		if err := p.addPlotsOf(sc); err != nil {
			return err
		}
	}
	return nil
}

func (p *page) addPlotsOf(sc *scenario) error {
	for _, sweep := range sc.sizeSweeps() {
		if err := appendPlot(&p.SizePlots, sizePanel(sweep)); err != nil {
			return err
		}
	}

	featured := sc.featuredGroup()
	for _, g := range sc.groups {
		plots := &p.OtherSizes
		if g == featured {
			plots = &p.Featured
		}
		if err := plots.add(g); err != nil {
			return err
		}
	}
	return nil
}

// featuredGroup is the largest of the sizes at which the most targets have figures.
func (sc *scenario) featuredGroup() *group {
	featured := sc.groups[0]
	for _, g := range sc.groups {
		if len(g.byRecovery.order) >= len(featured.byRecovery.order) {
			featured = g
		}
	}
	return featured
}

func (plots *groupPlots) add(g *group) error {
	if err := appendPlot(&plots.Phases, phasePanel(g)); err != nil {
		return err
	}
	for _, c := range g.cells {
		if err := appendPlot(&plots.Timelines, timelinePanel(c)); err != nil {
			return err
		}
	}
	return nil
}

// appendPlot renders a panel and appends it to a list. A nil panel had nothing to show, and is skipped.
func appendPlot(list *[]pagePlot, p *panel) error {
	if p == nil {
		return nil
	}
	svg, err := renderSVG(panelWidth, p.height(), p.draw)
	if err != nil {
		return err
	}
	*list = append(*list, pagePlot{Label: p.scenario.String() + ": " + p.subtitle, SVG: template.HTML(svg)})
	return nil
}
