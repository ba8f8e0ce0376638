package report

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/kctl/kctl/bench"
)

//go:embed *.html
var templateFiles embed.FS

// parseTemplates returns each page by the name of its file. parts.html has what they share.
func parseTemplates() (*template.Template, error) {
	functions := template.FuncMap{"plural": plural, "count": count, "clean": clean}
	return template.New("").Funcs(functions).ParseFS(templateFiles, "*.html")
}

// maxOpenGroups is the most groups that a report may have for the page to show its tables unfolded.
const maxOpenGroups = 4

// A page is what page.html shows, from top to bottom.
type page struct {
	Headline, Evidence string
	Certainty          string
	// Unsure says that some figures rest on too few rounds.
	Unsure                  bool
	HasIntervals            bool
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
	// Timelines has those of one size for each scenario. The OtherTimelines are folded away.
	Timelines      []pagePlot
	OtherTimelines []pagePlot

	KeyToColumns string
	Times        []pageTable
	Phases       []pageTable
	Topics       []pageTopics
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
	// Bars has the plots of one size. The OtherBars are folded away.
	Bars      []pagePlot
	OtherBars []pagePlot
}

// pageTopics lists the topics that a group's worst trial affected.
type pageTopics struct {
	Title  string
	Topics []bench.TopicHit
}

type pagePlot struct {
	Label string
	SVG   template.HTML
}

// A pageTable is one scenario's figures, with a section for each size.
type pageTable struct {
	Scenario string
	Open     bool
	Columns  []string
	Sections []pageSection
	Notes    []string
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
	p.addTables(s)
	p.addTopics(s)
	p.addRuns(s)
	if err := p.addFindings(s); err != nil {
		return err
	}
	if err := p.addPlots(s); err != nil {
		return err
	}

	templates, err := parseTemplates()
	if err != nil {
		return err
	}
	return templates.ExecuteTemplate(w, "page.html", p)
}

// newPage returns a page with the sentences that all formats share.
func newPage(s *summary) *page {
	cells := s.cells()
	answer := s.answer()
	return &page{
		Headline:          answer.headline,
		Evidence:          answer.evidence,
		Certainty:         s.certainty(),
		Unsure:            slices.ContainsFunc(cells, (*cell).restsOnFewRounds),
		HasIntervals:      slices.ContainsFunc(cells, (*cell).hasInterval),
		Provenance:        s.provenances(),
		Targets:           textIf(len(cells) > 0, s.briefTargets()),
		Warnings:          s.warnings,
		Migrations:        pageMigrations(s.migrationTables()),
		TimeoutFindings:   s.timeoutFindings(),
		RoundTripFindings: s.roundTripFindings(),
		KeyToColumns:      keyToColumns,
		Incidents:         incidents(cells),
		UnplannedNotes:    s.unplannedNotes(),
		Caveats:           slices.Concat(s.propertiesNotes(), caveats(cells)),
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

func pageMigrations(tables []*table) []pageMigration {
	var all []pageMigration
	for _, t := range tables {
		shown := pageMigration{Title: t.title, Columns: t.rows[0], Lines: t.lines}
		for _, row := range t.rows[1:] {
			shown.Rows = append(shown.Rows, pageRow{Name: row[0], Figures: row[1:]})
		}
		all = append(all, shown)
	}
	return all
}

func (p *page) addFindings(s *summary) error {
	summaries := map[string]string{}
	for _, builtIn := range slices.Concat(bench.Scenarios(), bench.NetworkScenarios()) {
		summaries[builtIn.Name] = builtIn.Summary
	}

	for _, sc := range s.scenarios {
		for _, file := range sc.setup.manifest.Scenarios {
			summaries[clean(file.Name)] = clean(file.Summary)
		}
		finding := pageFinding{
			Scenario:       sc.String(),
			Summary:        summaries[sc.name],
			VerdictsBySize: sc.verdictsBySize(),
			LongestPhases:  sc.longestPhasesFinding(s.targets),
		}
		if err := finding.addBars(sc); err != nil {
			return err
		}
		p.Findings = append(p.Findings, finding)
	}
	return nil
}

// addTables gives each scenario a table of times, one of phases, and one of resources if any were recorded.
func (p *page) addTables(s *summary) {
	for _, sc := range s.scenarios {
		cells := cellsOf(sc.groups)
		tableOf := func(columns []string, section func(*group) pageSection, notes []string) pageTable {
			t := pageTable{Scenario: sc.String(), Open: len(s.groups()) <= maxOpenGroups, Columns: columns, Notes: notes}
			for _, g := range sc.groups {
				t.Sections = append(t.Sections, section(g))
			}
			return t
		}

		conditions := []string{"Rows: " + describeTargets(cells), sc.networkSentence()}
		notesToTimes := slices.Concat(keyToTimes(cells), keyToHarm(cells), conditions)
		p.Times = append(p.Times, tableOf(timeColumns(sc.groups...), timesSection, notesToTimes))
		p.Phases = append(p.Phases, tableOf(phaseColumns(), phasesSection, keyToPhases(cells)))
		if slices.ContainsFunc(cells, (*cell).hasResources) {
			p.Resources = append(p.Resources, tableOf(resourceColumns(), resourcesSection, nil))
		}
	}
}

// section has a row for each of the group's cells.
func (g *group) section(rowOf func(*cell) []string) pageSection {
	section := pageSection{Shape: g.shape.String()}
	for _, c := range g.cells {
		section.Rows = append(section.Rows, pageRow{
			Name:    c.target.name,
			Colour:  c.target.colour().css(),
			Winner:  g.byRecovery.wonBy(c),
			Figures: rowOf(c)[1:],
		})
	}
	return section
}

func timesSection(g *group) pageSection {
	section := g.section((*cell).timeRow)
	section.Lines = slices.Concat(presentLines(g.disagreementLine()), g.harmLines(), g.detailLines())
	return section
}

func phasesSection(g *group) pageSection    { return g.section((*cell).phaseRow) }
func resourcesSection(g *group) pageSection { return g.section((*cell).resourceRow) }

func (p *page) addTopics(s *summary) {
	for _, g := range s.groups() {
		if topics := g.affectedTopics(); len(topics) > 0 {
			p.Topics = append(p.Topics, pageTopics{Title: g.scenario.String() + " at " + g.size, Topics: topics})
		}
	}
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
