package report

import (
	"fmt"
	"slices"
	"strings"
)

const nanosecondsPerMS = 1e6

// benchstat has a line for each trial that counts, with recovery as its ns/op.
// All else is in comments, which benchstat skips.
func (s *summary) benchstat() string {
	var b strings.Builder
	var lastSetup *setup
	for _, c := range s.cells() {
		if su := c.group.scenario.setup; su != lastSetup {
			machine := slowestMachine(su.manifest)
			fmt.Fprintf(&b, "goos: %s\ngoarch: %s\ncpu: %s\n", clean(machine.OS), clean(machine.Arch), clean(machine.CPU))
			lastSetup = su
		}
		writeBenchmarkLines(&b, c)
	}
	for _, comment := range s.benchstatComments() {
		b.WriteString("# " + comment + "\n")
	}
	return b.String()
}

func writeBenchmarkLines(b *strings.Builder, c *cell) {
	times := append(recoveryPhases(),
		detectPhase(),
		phase{"total", totalOf},
		phase{"write-outage", writeOutageOf},
		phase{"stale-metadata", staleMetadataOf},
	)
	// A time that does not apply would only add a table of zeros.
	times = filter(times, func(p phase) bool { return c.highest(p.of) > 0 && !c.isMerged(p) })

	for _, t := range c.counted {
		fmt.Fprintf(b, "%s 1 %.0f ns/op", benchmarkName(c), recoveryOf(t)*nanosecondsPerMS)
		for _, p := range times {
			fmt.Fprintf(b, " %.0f %s-ns/op", p.of(t)*nanosecondsPerMS, p.name)
		}
		if peak := controllerMemoryOf(t); peak > 0 {
			fmt.Fprintf(b, " %.0f controller-peak-B", peak)
		}
		b.WriteByte('\n')
	}
}

// benchmarkName never ends in a target's name, since benchstat would take a final "-2" for a count of processors.
func benchmarkName(c *cell) string {
	asOneWord := strings.NewReplacer(" ", "_", "/", "_", "=", "_").Replace
	sc := c.group.scenario
	s := c.group.shape

	name := "BenchmarkRecovery/scenario=" + asOneWord(sc.name)
	if sc.settings != "" {
		name += "/settings=" + asOneWord(sc.settings)
	}
	name += "/target=" + asOneWord(c.target.name)
	name += fmt.Sprintf("/partitions=%d/topics=%d/replicas=%d/brokers=%d", s.Partitions, s.Topics, s.Replicas, s.Brokers)
	if s.SharedProcesses > 0 {
		name += fmt.Sprintf("/processes=%d", s.SharedProcesses)
	}
	return name
}

func (s *summary) benchstatComments() []string {
	cells := s.cells()
	var unrecovered []string
	for _, c := range filter(cells, (*cell).hasUnrecovered) {
		unrecovered = append(unrecovered, fmt.Sprintf("%s, in %s", c, plural(len(c.unrecovered), "trial")))
	}
	return slices.Concat(
		prefixed("Did not recover: ", unrecovered),
		[]string{"Targets: " + describeTargets(cells)},
		[]string{"benchstat takes trials on one cluster for independent, so trust its p-values only at one trial a round."},
		prefixed("Network: ", s.networks()),
		prefixed("Warning: ", s.warnings),
		incidentLines(cells),
		s.unplannedNotes(),
		caveats(cells),
	)
}
