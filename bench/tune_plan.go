package bench

// This file plans one target's part of [Tune]: a job for each timeout that is worth a cluster. It starts nothing.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/input/config"
)

// timedFailovers is how many failovers are timed at a timeout that has held.
const timedFailovers = 3

// A tuner finds one target's advice.
type tuner struct {
	cell cell
	opts Options
	// asked is the config's section "tune".
	asked    config.Tune
	demand   demand
	schedule schedule
	// jobs has one for each candidate timeout, in rising order. They run until one holds.
	jobs   []job.Job
	advice Advice
}

// newTuner chooses the candidates, and refuses a question that its share of the budget cannot answer.
func newTuner(c cell, opts Options, budget time.Duration) (*tuner, error) {
	cfg := c.shape.Config
	if c.about.External && cfg.Tune.Stall > 0 {
		return nil, cfg.Errorf("tune.stall", "cannot be played on %s, whose store kctl does not run", c.about.Name)
	}
	network := c.shape.Network
	d := demand{pause: cfg.Tune.Pause, stall: cfg.Tune.Stall, loss: network.Loss, roundTrip: network.RTT}
	t := &tuner{
		cell:     c,
		opts:     opts,
		asked:    cfg.Tune,
		demand:   d,
		schedule: d.schedule(c.about),
		advice: Advice{
			Target:   c.about.Name,
			Backend:  c.about.Backend,
			Mode:     c.about.Mode,
			Verdict:  Unknown,
			Settings: map[string]string{},
			Tried:    []Attempt{},

			NoElection: c.about.NoElection,
		},
	}

	if err := t.chooseCandidates(); err != nil {
		return nil, err
	}
	if err := t.checkBudget(budget); err != nil {
		return nil, err
	}
	return t, nil
}

// judging says that the user has asked about one value.
func (t *tuner) judging() bool { return t.asked.FailureTimeout > 0 }

func (t *tuner) chooseCandidates() error {
	if t.judging() {
		return t.chooseAsked()
	}
	return t.chooseFromLadder()
}

func (t *tuner) addCandidate(timeout time.Duration) {
	// The loss begins with the disturbances. Any earlier, it could keep the cluster from starting.
	network := t.cell.shape.Network
	network.Loss = 0
	t.jobs = append(t.jobs, job.Job{
		Target: t.cell.target,
		Shape:  job.At(t.cell.shape, network, timeout),
		Seed:   t.cell.shape.Config.Bench.Seed,
		Trials: []job.Series{{Scenario: t.cell.scenarios[0], Count: timedFailovers}},
	})
}

// storeAt returns what the target says of itself at a timeout, without starting it.
func (t *tuner) storeAt(timeout time.Duration) (backend.Report, error) {
	needs, err := t.cell.target.Plan(job.At(t.cell.shape, t.cell.shape.Network, timeout))
	return needs.Report, err
}

// chooseAsked takes the nearest timeout that the store honours, unless that is unsafe whatever a run would show.
func (t *tuner) chooseAsked() error {
	store, err := t.storeAt(t.asked.FailureTimeout)
	if err != nil {
		return err
	}
	objection := t.demand.objection(store)
	if objection == "" {
		t.addCandidate(store.FailureTimeout)
		return nil
	}
	t.reject(Attempt{FailureTimeoutMS: clock.Milliseconds(store.FailureTimeout), Failure: objection})
	t.advice.Verdict = Unsafe
	return nil
}

// chooseFromLadder takes each step that the store honours and that could be safe.
// It also notes in the advice what rules out the step below the first of those.
func (t *tuner) chooseFromLadder() error {
	ample, err := t.storeAt(ampleTimeout)
	if err != nil {
		return err
	}
	whyNoShorter := fmt.Sprintf("kctl takes no failure timeout under %v", config.MinFailureTimeout)
	for _, step := range ladder() {
		store, err := t.storeAt(step)
		if err != nil {
			return err
		}
		whyNot := t.demand.reasonToSkip(store)
		if whyNot == "" && store.FailureTimeout == step {
			t.addCandidate(step)
			continue
		}
		if whyNot == "" {
			// The store cannot honour this step, and warns of that.
			whyNot = warningsBeyond(store, ample)
		}
		if len(t.jobs) == 0 {
			whyNoShorter = whyNot
		}
	}
	t.advice.Floor = whyNoShorter
	return nil
}

// warningsBeyond joins the warnings of one report that another does not have.
func warningsBeyond(report, usual backend.Report) string {
	var beyond []string
	for _, warning := range report.Warnings {
		if !slices.Contains(usual.Warnings, warning) {
			beyond = append(beyond, warning)
		}
	}
	return strings.Join(beyond, "; ")
}

// checkBudget refuses a budget in which not even the first candidate could be judged.
func (t *tuner) checkBudget(budget time.Duration) error {
	if len(t.jobs) == 0 {
		return nil
	}
	first := t.jobs[0].Timeout()
	least := t.schedule.leastTime(t.asked.Disturbances, first)
	if least <= budget-reserve(budget) {
		return nil
	}
	// This leaves time for a start and the failovers too.
	enough := 2*least + time.Minute
	return t.cell.shape.Config.Errorf("tune.budget",
		"gives %s %v, but at a timeout of %v its disturbances alone take %v; give --budget %v for each target",
		t.advice.Target, budget, first, least.Round(time.Second), enough.Round(time.Second))
}
