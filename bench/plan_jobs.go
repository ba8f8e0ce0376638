package bench

import (
	"slices"

	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/spec"
)

// listJobs puts a bench in order: round by round, then size by size, then network by network, then cell by cell.
//
// Every round covers every size, so that a slow spell of the machine does not pass for growth.
// Each round begins one cell further on, so that no target always has the first or the last turn.
func listJobs(cells []cell, networks []spec.Network, trialsByRound []int) []job.Job {
	var jobs []job.Job
	for i, trials := range trialsByRound {
		round := i + 1
		for _, ofOneSize := range groupBySize(cells) {
			for _, network := range networks {
				for _, c := range rotate(ofOneSize, i) {
					// A target may be able to play none of the scenarios.
					if len(c.scenarios) > 0 {
						jobs = append(jobs, c.job(round, network, trials))
					}
				}
			}
		}
	}
	return jobs
}

// groupBySize relies on cells with as many partitions being next to each other.
func groupBySize(cells []cell) [][]cell {
	var groups [][]cell
	for i, c := range cells {
		if i == 0 || c.shape.Partitions != cells[i-1].shape.Partitions {
			groups = append(groups, nil)
		}
		last := len(groups) - 1
		groups[last] = append(groups[last], c)
	}
	return groups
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
		WarmUp: c.warmUp,
	}
	for _, sc := range c.scenarios {
		j.Trials = append(j.Trials, job.Series{Scenario: sc, Count: trials})
	}
	return j
}
