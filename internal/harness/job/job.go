// Package job is the unit of work that bench, tune and check have in common: one fresh cluster, and what to play on it.
// A plan is a flat list of jobs, and a [Runner] takes each from its directory to its clean-up.
package job

import (
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
)

// A Job is one fresh cluster and the trials to run on it. It is a plain value: making one starts nothing.
type Job struct {
	// Round counts from 1 in a bench. It is 0 in a command that has no rounds.
	Round  int
	Target harness.Target
	// Shape includes the network and the failure timeout.
	Shape harness.Shape
	Seed  int64
	// WarmUp names a built-in scenario of which one trial is played first and discarded. It may be empty.
	WarmUp string
	// Trials are played in this order. A check has none, since its seed decides its faults.
	Trials []Series
}

// A Series is some trials of one scenario.
type Series struct {
	Scenario scenario.Scenario
	Count    int
}

// Network returns the network that the job's cluster runs on.
func (j Job) Network() spec.Network { return j.Shape.Network }

// Timeout returns the failure timeout that the job's cluster is asked to have.
func (j Job) Timeout() time.Duration { return j.Shape.Config.FailureTimeout }

// Random returns the source of the job's random choices. Every target of a round draws the same ones.
func (j Job) Random() *rand.Rand {
	return rand.New(rand.NewPCG(uint64(j.Seed), uint64(j.Round)))
}

// CountTrials adds up those of some series.
func CountTrials(trials []Series) int {
	count := 0
	for _, series := range trials {
		count += series.Count
	}
	return count
}
