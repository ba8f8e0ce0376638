package report

import (
	"fmt"
	"slices"
	"strings"
)

// benchstat has a line for each verified trial, with recovery as its ns/op.
// All else is in comments, which benchstat skips.
func (s *summary) benchstat() string {
	var b strings.Builder
	var last *setup
	for _, c := range s.cells() {
		if su := c.group.scenario.setup; su != last {
			host := slowest(su.manifest)
			fmt.Fprintf(&b, "goos: %s\ngoarch: %s\ncpu: %s\n", clean(host.OS), clean(host.Arch), clean(host.CPU))
			last = su
		}
		// A phase that does not apply would only add a table of zeros.
		phases := slices.DeleteFunc(append(recoveryPhases(), phase{"detect", detectOf}, phase{"total", totalOf},
			phase{"write-outage", writeOutageOf}, phase{"stale-metadata", staleOf}),
			func(p phase) bool { return c.highest(p.of) == 0 || slices.Contains(c.merged, p.name) })
		for _, t := range c.verified {
			fmt.Fprintf(&b, "%s 1 %.0f ns/op", benchmarkName(c), recoveryOf(t)*1e6)
			for _, p := range phases {
				fmt.Fprintf(&b, " %.0f %s-ns/op", p.of(t)*1e6, p.name)
			}
			if peak := controllerPeakOf(t); peak > 0 {
				fmt.Fprintf(&b, " %.0f controller-peak-B", peak)
			}
			b.WriteByte('\n')
		}
	}
	for _, c := range s.cells() {
		if len(c.stuck) > 0 {
			fmt.Fprintf(&b, "# Did not recover: %s, in %s\n", c, plural(len(c.stuck), "trial"))
		}
	}
	for _, line := range slices.Concat([]string{"Targets: " + whatRows(s.cells())}, prefixed("Network: ", s.networks()), prefixed("Warning: ", s.warnings),
		brief(incidents(s.cells())), s.calm(), caveats(s.cells())) {
		b.WriteString("# " + line + "\n")
	}
	return b.String()
}

// benchmarkName ends in a number of ours, since benchstat takes a final "-2" for a count of processors.
func benchmarkName(c *cell) string {
	word := strings.NewReplacer(" ", "_", "/", "_", "=", "_").Replace
	s, sc := c.group.shape, c.group.scenario
	name := fmt.Sprintf("BenchmarkRecovery/scenario=%s%s/target=%s/partitions=%d/topics=%d/replicas=%d/brokers=%d",
		word(sc.name), ifSet(word(sc.settings), func(v string) string { return "/settings=" + v }),
		word(c.target.name), s.Partitions, s.Topics, s.Replicas, s.Brokers)
	if s.Packed > 0 {
		name += fmt.Sprintf("/processes=%d", s.Packed)
	}
	return name
}
