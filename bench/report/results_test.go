package report

// This file renders the figures in the docs from the runs in docs/results. `make results` rewrites them.

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/testing/generated"
)

const (
	moduleDir  = "../.."
	resultsDir = moduleDir + "/docs/results"
)

func TestTheDocsShowTheCommittedRuns(t *testing.T) {
	runs := readCommittedRuns(t)
	generated.CheckPage(t, moduleDir+"/docs/choosing.md", generated.Sections{Text: choosingSections(t, runs)})
	delete(runs, "stores")
	delete(runs, "store-faults")

	sections := map[string]string{}
	for name, run := range runs {
		figure := recoveryText
		if name == "faults" {
			figure = totalText
		}
		sections[name] = overviewInMarkdown(run, figure) + sourceInMarkdown(name, run)
	}
	sections["whole"] = gainsInMarkdown(runs["whole"], nil) + sourceInMarkdown("whole", runs["whole"])
	calibration := runs["calibration"]
	sections["calibration"] = calibrationInMarkdown(calibration) + sourceInMarkdown("calibration", calibration)
	sections["memory"] = overviewInMarkdown(largestShutdowns(runs["sweep"]), controllerMemoryText)
	generated.CheckPage(t, moduleDir+"/docs/results.md", generated.Sections{Text: sections})

	firstScreen := "```\n" + render(t, Table, runs["default"]) + "```"
	headlineGains := gainsInMarkdown(runs["whole"], []string{"shutdown: released", "shutdown: exited", "Kafka's release"})
	readme := map[string]string{"default": firstScreen, "gains": headlineGains}
	generated.CheckPage(t, moduleDir+"/README.md", generated.Sections{Text: readme})
	generated.CheckFile(t, filepath.Join(resultsDir, "sweep.svg"), render(t, SVG, runs["sweep"]))
}

func recoveryText(c *cell) string { return c.timeText(recoveryOf) }

func totalText(c *cell) string { return c.timeText(totalOf) }

func choosingSections(t *testing.T, runs map[string]*bench.Results) map[string]string {
	stores, faults := runs["stores"], runs["store-faults"]
	return map[string]string{
		"recovery": targetsInMarkdown(stores) + sourceInMarkdown("stores", stores),
		"timeouts": timeoutsInMarkdown(t),
		"faults":   overviewInMarkdown(faults, totalText) + sourceInMarkdown("store-faults", faults),
	}
}

// targetsInMarkdown gives each target a row, for a run of shutdowns and then failovers at one size.
func targetsInMarkdown(run *bench.Results) string {
	s := summarize(run)
	shutdowns, failovers := s.groups()[0], s.groups()[1]
	rows := [][]string{{"", shutdowns.scenario.name, failovers.scenario.name, "a controller", "a member of the store"}}
	for _, target := range s.targets {
		shutdown, failover := shutdowns.cell(target.key), failovers.cell(target.key)
		rows = append(rows, []string{
			target.name,
			recoveryText(shutdown),
			recoveryText(failover),
			controllerMemoryText(failover),
			storeMemoryText(failover),
		})
	}
	var m markdown
	m.table(rows)
	return m.String() + "\n"
}

func timeoutsInMarkdown(t *testing.T) string {
	saved, err := os.ReadFile(filepath.Join(resultsDir, "timeouts", "stores.json"))
	if err != nil {
		t.Fatal(err)
	}
	var found bench.Tuning
	if err := json.Unmarshal(saved, &found); err != nil {
		t.Fatal(err)
	}
	var m markdown
	m.table(searchTable(&found).rows)
	const source = "\n[stores.json](results/timeouts/stores.json), from `make measure-timeouts`: %s; %s.\n"
	return m.String() + fmt.Sprintf(source, disturbancesText(&found), tuningSize(&found))
}

// readCommittedRuns returns them by name. It refuses one that is not a whole run, as kctl wrote it.
func readCommittedRuns(t *testing.T) map[string]*bench.Results {
	t.Helper()
	runs := map[string]*bench.Results{}
	files, err := filepath.Glob(filepath.Join(resultsDir, "*.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		run, err := bench.Read(file)
		if err != nil {
			t.Fatal(err)
		}
		m := run.Manifest
		if !m.Complete || len(run.Runs) > 0 || strings.HasSuffix(m.Version, "-dirty") {
			t.Errorf("%s is not one finished run of a commit", file)
		}
		for _, c := range summarize(run).cells() {
			if len(c.trials) != m.Trials || c.failures() > 0 {
				t.Errorf("%s: %s has %d of %d trials, and %d failed", file, c, len(c.trials), m.Trials, c.failures())
			}
		}
		runs[strings.TrimSuffix(filepath.Base(file), ".json")] = run
	}
	return runs
}

func overviewInMarkdown(run *bench.Results, text func(*cell) string) string {
	s := summarize(run)
	withCount := func(c *cell) string {
		return text(c) + textIf(len(c.counted) < len(c.trials), fmt.Sprintf(", in %d of %d", len(c.counted), len(c.trials)))
	}
	var m markdown
	m.table(s.overview(s.targets, withCount))
	return m.String() + "\n"
}

func sourceInMarkdown(name string, run *bench.Results) string {
	s := summarize(run)
	timers := s.cells()[0].timersText()
	text := fmt.Sprintf("[%s.json](results/%[1]s.json), from `make measure-%[1]s`: %s, at %s.",
		name, describeEvidence(s.cells()), timers)

	flagged := 0
	for _, c := range s.cells() {
		flagged += len(filter(c.counted, isFlagged))
	}
	return text + textIf(flagged > 0, fmt.Sprintf(" %d of its %d trials are flagged.", flagged, len(run.Trials))) + "\n\n"
}

// gainsInMarkdown is the table of a run's whole clusters, without some of its rows.
func gainsInMarkdown(run *bench.Results, leftOut []string) string {
	whole, _ := summarize(run).largestMigration(wholeMove)
	var m markdown
	m.table(filter(whole.wholeTable().rows, func(row []string) bool { return !slices.Contains(leftOut, row[0]) }))
	return m.String() + "\n"
}

// calibrationInMarkdown sets what the stand-ins say beside what whole clusters of the same shape did.
func calibrationInMarkdown(run *bench.Results) string {
	rows := [][]string{{"", "stand-ins", "whole: the cluster", "whole: producers' gap"}}
	for _, g := range summarize(run).groups() {
		standIns := migration{move: standInMove}.pair(g)
		whole := migration{move: wholeMove}.pair(g)
		columns := [][]string{
			standInTimes(g.scenario.name)[0].row(standIns),
			wholeTimes(g.scenario.name)[0].row(whole),
			gapFigure().row(whole),
		}
		for i, side := range []string{"ZooKeeper", "KRaft", "saved"} {
			row := []string{fmt.Sprintf("%s, %s: %s", g.scenario.name, g.size, side)}
			for _, column := range columns {
				row = append(row, column[i+1])
			}
			rows = append(rows, row)
		}
	}
	var m markdown
	m.table(rows)
	return m.String() + "\n"
}

// largestShutdowns keeps those at a million partitions or more.
func largestShutdowns(run *bench.Results) *bench.Results {
	narrowed := *run
	narrowed.Trials = filter(run.Trials, func(t bench.Trial) bool {
		return t.Scenario == "shutdown" && t.Partitions >= 1_000_000
	})
	return &narrowed
}
