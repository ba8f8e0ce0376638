package bench

import (
	"context"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/job"
)

// A Plan is what a run would do, and what that would cost.
type Plan struct {
	// EstimateS is its time in seconds, as guessed for two cores.
	EstimateS float64 `json:"estimate_s"`
	// MemoryBytes and DiskBytes are the most that one cluster may need. One runs at a time.
	MemoryBytes int64 `json:"memory_bytes"`
	DiskBytes   int64 `json:"disk_bytes"`
	// Trials counts those of all the jobs.
	Trials int `json:"trials"`
	// Jobs are in the order in which they would run.
	Jobs     []PlannedJob `json:"jobs"`
	Warnings []string     `json:"warnings"`
	// Migration is nil unless the run is one.
	Migration *Migration `json:"migration,omitempty"`
}

// A PlannedJob is one fresh cluster, and the trials on it.
type PlannedJob struct {
	Round   int    `json:"round"`
	Backend string `json:"backend"`
	Mode    string `json:"mode"`
	// Name is the target as users write it.
	Name             string  `json:"name"`
	Partitions       int     `json:"partitions"`
	Network          string  `json:"network"`
	RTTMS            float64 `json:"rtt_ms"`
	FailureTimeoutMS float64 `json:"failure_timeout_ms"`
	// OwnTimers is the [Target]'s.
	OwnTimers bool `json:"own_timers,omitempty"`

	Scenarios []string `json:"scenarios"`
	// Trials counts those of all its scenarios. bench.scenario_time may leave fewer.
	Trials int `json:"trials"`

	EstimateS   float64 `json:"estimate_s"`
	MemoryBytes int64   `json:"memory_bytes"`
	DiskBytes   int64   `json:"disk_bytes"`
}

// DryRun checks the options as [Run] does, and returns what that would do. With [Options.Resume], it returns what is
// left. It starts no cluster, logs in to no host, and leaves no file.
func DryRun(ctx context.Context, opts Options) (*Plan, error) {
	opts = opts.withListeners()
	opts.dryRun = true
	if opts.Resume == "" {
		r, err := plannedRunner(ctx, opts)
		if err != nil {
			return nil, err
		}
		defer r.plan.provider.Close()
		return r.describeRest(), nil
	}

	saved, err := readToResume(opts)
	if err != nil {
		return nil, err
	}
	if saved.Manifest.Complete {
		return &Plan{Jobs: []PlannedJob{}, Warnings: []string{}}, nil
	}
	r, err := resumedRunner(ctx, opts, saved)
	if err != nil {
		return nil, err
	}
	defer r.plan.provider.Close()
	return r.describeRest(), nil
}

// describeRest lists the jobs that are not finished, each with the trials that it has left.
func (r *runner) describeRest() *Plan {
	manifest := r.results.Manifest
	described := &Plan{Jobs: []PlannedJob{}, Warnings: manifest.Warnings, Migration: manifest.Migration}
	for len(r.queue) > 0 || r.beginRound() {
		j := r.queue[0].job
		j.Trials = r.queue[0].pending
		r.queue = r.queue[1:]

		planned := r.describeJob(j)
		described.Jobs = append(described.Jobs, planned)
		described.EstimateS += planned.EstimateS
		described.Trials += planned.Trials
		described.MemoryBytes = max(described.MemoryBytes, planned.MemoryBytes)
		described.DiskBytes = max(described.DiskBytes, planned.DiskBytes)
	}
	described.EstimateS = roundedSeconds(time.Duration(described.EstimateS * float64(time.Second)))
	return described
}

func (r *runner) describeJob(j job.Job) PlannedJob {
	c := r.plan.cells[slices.IndexFunc(r.plan.cells, func(c cell) bool { return c.about.describes(j) })]
	planned := PlannedJob{
		Round:            j.Round,
		Backend:          c.about.Backend,
		Mode:             c.about.Mode,
		Name:             c.about.Name,
		Partitions:       j.Shape.Partitions,
		Network:          j.Shape.Hosting().About().Name,
		RTTMS:            clock.Milliseconds(j.Network().RTT),
		FailureTimeoutMS: clock.Milliseconds(j.Timeout()),
		OwnTimers:        c.about.OwnTimers,
		Trials:           job.CountTrials(j.Trials),
		EstimateS:        roundedSeconds(r.forecast.job(j)),
		MemoryBytes:      c.needs.MemoryBytes,
		DiskBytes:        c.needs.DiskBytes,
	}
	for _, series := range j.Trials {
		planned.Scenarios = append(planned.Scenarios, series.Scenario.Name)
	}
	return planned
}

// roundedSeconds keeps tenths.
func roundedSeconds(d time.Duration) float64 {
	return float64(d.Round(100*time.Millisecond).Milliseconds()) / 1000
}
