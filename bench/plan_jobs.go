package bench

import (
	"slices"

	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
)

// listRound covers everything, so that a run that stops early has a little of each, and so that a slow spell of the
// machine does not pass for growth. Sizes rise, and the targets that are compared run one after another.
// Each round begins one target further on, so that none always has the first or the last turn.
func listRound(cells []cell, networks []spec.Network, round, trials int) []job.Job {
	var jobs []job.Job
	for _, compared := range groupCompared(cells) {
		for _, network := range networks {
			for _, c := range rotate(compared, round-1) {
				// A target may be able to play none of the scenarios.
				if len(c.scenarios) > 0 {
					jobs = append(jobs, c.job(round, network, trials))
				}
			}
		}
	}
	return jobs
}

// groupCompared relies on the cells of one size and one failure timeout being next to each other.
func groupCompared(cells []cell) [][]cell {
	var groups [][]cell
	for i, c := range cells {
		if i == 0 || !c.isComparedWith(cells[i-1]) {
			groups = append(groups, nil)
		}
		last := len(groups) - 1
		groups[last] = append(groups[last], c)
	}
	return groups
}

func (c cell) isComparedWith(other cell) bool {
	return c.asked == other.asked && c.shape.Partitions == other.shape.Partitions
}

// rotate moves the first so many cells to the end.
func rotate(cells []cell, by int) []cell {
	first := by % len(cells)
	return slices.Concat(cells[first:], cells[:first])
}

// job returns the cell's job for one round on one network, with so many trials of each scenario.
func (c cell) job(round int, network spec.Network, trials int) job.Job {
	cfg := c.shape.Config
	j := job.Job{
		Round:  round,
		Target: c.target,
		Shape:  job.At(c.shape, network, cfg.FailureTimeout),
		Seed:   cfg.Bench.Seed,
		WarmUp: c.warmUp(),
	}
	for _, sc := range c.scenarios {
		j.Trials = append(j.Trials, job.Series{Scenario: sc, Count: trials})
	}
	return j
}

// warmUp is empty where the first trial needs none. That trial then warms the cluster for the later ones.
func (c cell) warmUp() string {
	if c.needs.StartWarmsWrites && !c.scenarios[0].Awaits(scenario.NewController) {
		return ""
	}
	// On a whole cluster a fault that has to be detected is mostly that wait, which a cold JVM hardly lengthens.
	if c.shape.Whole && !c.scenarios[0].Announced() {
		return ""
	}
	return c.needs.WarmUp
}

// deal spreads each scenario's trials over rounds, of which there are no more than trials.
// The earlier rounds get the smaller shares, so that there is soon something to compare.
func deal(trials, rounds int) []int {
	counts := make([]int, min(rounds, trials))
	for trial := range trials {
		counts[len(counts)-1-trial%len(counts)]++
	}
	return counts
}

func sum(counts []int) int {
	total := 0
	for _, count := range counts {
		total += count
	}
	return total
}
