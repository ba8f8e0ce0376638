package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/config"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/scenario"
)

const (
	usualPause  = 300 * time.Millisecond
	usualBudget = 4 * time.Minute // for each target
	// leastEvidence is the fewest disturbances that advice rests on, unless fewer were asked for.
	leastEvidence = 12
	failovers     = 3
	// lossSpell is the time under loss that counts as one disturbance, where there is no other.
	lossSpell = time.Second
)

// ErrNoAdvice means that [Tune] found no failure timeout for some target.
var ErrNoAdvice = errors.New("no failure timeout was found")

var errBudget = errors.New("the budget ran out")

// Tune searches, by real runs, for each target's shortest failure timeout at which the disturbances in the
// config's section "tune" cause no election and no expiry. Even with an error it returns what it knows.
//
// As for [Run], nodes are processes of the running binary.
func Tune(ctx context.Context, opts Options) (*Tuning, error) {
	began := time.Now()
	cfg, err := opts.load()
	if err != nil {
		return nil, err
	}
	if err := checkTuning(cfg); err != nil {
		return nil, err
	}
	p, err := newPlan(ctx, cfg, opts, false)
	if err != nil {
		return nil, err
	}
	defer p.hosts.Close()
	if _, err := os.Stat(p.out); err != nil { // only a failure leaves anything
		defer os.Remove(filepath.Dir(p.out))
		defer os.Remove(p.out)
	}
	if err := os.MkdirAll(p.out, 0o755); err != nil {
		return nil, cfg.Errorf("bench.out", "%v", err)
	}
	s, network := p.sizes[0], p.networks[0]
	s.build(cfg)
	found := &Tuning{
		Format: 1, PauseMS: harness.Milliseconds(cfg.Tune.Pause), StallMS: harness.Milliseconds(cfg.Tune.Stall), Loss: network.Loss, Network: network.String(),
		Partitions: s.Partitions, Brokers: len(s.Brokers), Seed: cfg.Bench.Seed, Machine: describeMachine(p.machine), Advice: []Advice{},
	}
	if found.Hosts = p.describeHosts(); p.hosts != nil {
		found.Network = "your own, between " + strings.Join(cfg.Remote().Addresses(), ", ")
	}
	end := began.Add(cmp.Or(cfg.Tune.Budget, usualBudget*time.Duration(len(p.cells))))
	var lacking []string
	for i, c := range p.cells {
		share := time.Until(end) / time.Duration(len(p.cells)-i)
		if cfg.Tune.Budget == 0 && i > 0 {
			share = min(share, usualBudget)
		}
		t := &tuner{runner: &runner{plan: p, opts: opts}, cell: c}
		t.Advice = Advice{Target: c.about.Name, Backend: c.about.Backend, Mode: c.about.Mode, Settings: map[string]string{}, Tried: []Attempt{}}
		err := t.search(ctx, share)
		if found.Advice = append(found.Advice, t.Advice); t.FailureTimeoutMS == 0 {
			lacking = append(lacking, t.Target)
		}
		if ctx.Err() != nil || p.hosts.Err() != nil || errors.Is(err, ErrViolation) {
			return found, cmp.Or(ctx.Err(), p.hosts.Err(), err)
		}
	}
	if lacking != nil {
		return found, fmt.Errorf("%w for %s", ErrNoAdvice, strings.Join(lacking, ", "))
	}
	return found, nil
}

// checkTuning also makes the settings those of one failover.
func checkTuning(cfg *config.Config) error {
	network, err := cfg.OneNetwork()
	switch {
	case err != nil:
		return err
	case len(cfg.Bench.Partitions) > 1:
		return cfg.Errorf("bench.partitions", "lists %d sizes, and tune takes one", len(cfg.Bench.Partitions))
	case cfg.Tune.Stall > 0 && !network.Emulated():
		return cfg.Errorf("tune.stall", "%v", harness.WhyNotEmulated(len(cfg.Hosts) > 0))
	case cfg.Quorum == 1:
		return cfg.Errorf("quorum", "a quorum of 1 has no standby, and so no failover to tune")
	case cfg.Tune.Pause+cfg.Tune.Stall == 0 && network.Loss == 0:
		if cfg.IsSet("tune.pause") {
			return cfg.Errorf("tune.pause", "leaves nothing to ride out; name a pause, a stall or a loss")
		}
		cfg.Tune.Pause = usualPause
	}
	cfg.Bench.Scenarios, cfg.Bench.FailureTimeouts, cfg.Bench.Probe = []string{"failover"}, nil, false
	return nil
}

// A tuner finds one target's advice.
type tuner struct {
	*runner
	cell
	Advice
	// enough is when the disturbances must end, for a failover to fit the budget.
	enough func(timeout time.Duration) time.Time
}

func (t *tuner) needs(timeout time.Duration) (harness.Needs, error) {
	return t.target.Plan(t.size.on(t.networks[0], timeout))
}

// search climbs the ladder. A timeout that is too short mostly fails within a few disturbances.
func (t *tuner) search(ctx context.Context, budget time.Duration) (err error) {
	end := time.Now().Add(budget - min(budget/10, 3*time.Second)) // the rest is for cleaning up
	ctx, cancel := context.WithDeadlineCause(ctx, end, errBudget)
	defer cancel()
	t.enough = func(timeout time.Duration) time.Time {
		return end.Add(-min(10*time.Second+3*failovers*timeout, budget/3))
	}
	defer func() {
		if ctx.Err() != nil && err != nil {
			t.Unfinished = map[bool]string{true: errBudget.Error(), false: "interrupted"}[errors.Is(context.Cause(ctx), errBudget)]
		} else if err != nil {
			t.Unfinished = err.Error()
		}
	}()
	steps := ladder()
	// Nothing shorter than a pause can ride it out.
	first, _ := slices.BinarySearch(steps, t.cfg.Tune.Pause+1)
	broken := 0
	for i := max(first-1, 0); i < len(steps); i++ {
		needs, err := t.needs(steps[i])
		if err != nil {
			return err
		} else if needs.FailureTimeout != steps[i] {
			continue
		}
		t.timeout, t.Tried = steps[i], append(t.Tried, Attempt{FailureTimeoutMS: harness.Milliseconds(steps[i])})
		attempt := &t.Tried[len(t.Tried)-1]
		err = t.try(ctx, attempt)
		if alarm := errors.Is(err, harness.ErrFalseAlarm); !alarm && attempt.Survived >= min(leastEvidence, t.cfg.Tune.Disturbances) {
			t.FailureTimeoutMS, t.Disturbances, t.FalseAlarmBound = attempt.FailureTimeoutMS, attempt.Survived, falseAlarmBound(attempt.Survived)
			t.Settings, t.Floor = needs.Timers, t.floor(steps, i)
			return err
		} else if err == nil || ctx.Err() != nil || t.hosts.Err() != nil {
			return cmp.Or(err, errBudget)
		} else if !alarm {
			broken++
		}
		attempt.Failure, t.FailedAtMS = strings.TrimPrefix(err.Error(), harness.ErrFalseAlarm.Error()+": "), attempt.FailureTimeoutMS
		t.opts.Progress(Progress{Doing: t.Target, Figures: fmt.Sprintf("%s at %v: %s", t.Target, t.timeout, attempt.Failure)})
		if broken == 3 {
			return fmt.Errorf("three clusters did not work, the last because: %w", err)
		}
	}
	return errors.New("the longest failure timeout is too short")
}

// floor returns what the store has against the step below.
func (t *tuner) floor(steps []time.Duration, step int) string {
	if step == 0 {
		return fmt.Sprintf("kctl takes no failure timeout under %v", steps[0])
	}
	below, _ := t.needs(steps[step-1])
	ample, _ := t.needs(time.Minute)
	return strings.Join(slices.DeleteFunc(below.Warnings, func(w string) bool { return slices.Contains(ample.Warnings, w) }), "; ")
}

// try disturbs a fresh cluster, and times its failovers if it survives.
func (t *tuner) try(ctx context.Context, attempt *Attempt) (err error) {
	// Every target draws the same gaps.
	s := &session{runner: t.runner, cell: t.cell, shape: t.size.on(t.networks[0], t.timeout), random: rand.New(rand.NewPCG(uint64(t.cfg.Bench.Seed), 0))}
	if err := s.makeDir(); err != nil {
		return err
	}
	defer func() {
		s.failed = errors.Is(err, ErrViolation)
		err = errors.Join(err, s.cleanUp())
	}()
	say := func(format string, args ...any) {
		t.opts.Progress(Progress{Doing: fmt.Sprintf("%s at %v: ", t.Target, t.timeout) + fmt.Sprintf(format, args...)})
	}
	say("starting")
	rig, err := harness.Start(ctx, t.target, s.shape, string(s.dir))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rig.Close()) }()

	kinds, want := t.disturbances(), t.cfg.Tune.Disturbances
	err = rig.Endure(ctx, func(yield func(harness.Disturbance) bool) {
		for ; attempt.Survived < want && time.Now().Before(t.enough(t.timeout)); attempt.Survived++ {
			say("%d of %d disturbances survived", attempt.Survived, want)
			// No heartbeat's interval is over half the timeout, so this lands anywhere in one.
			d := kinds[attempt.Survived%len(kinds)]
			if d.Pick = s.random.IntN(1 << 16); d.Do != "" {
				d.After = time.Duration(s.random.Float64() * float64(t.timeout/2))
			}
			if !yield(d) {
				return
			}
		}
	})
	if err != nil || attempt.Survived < min(leastEvidence, want) {
		return err
	}
	var totals []float64
	for range failovers {
		say("timing a failover")
		trial, err := s.trial(ctx, rig, t.scenarios[0])
		if err != nil {
			return fmt.Errorf("in a failover: %w", err)
		}
		totals = append(totals, trial.TotalMS)
		t.FailoverMS, t.Failovers = median(totals), len(totals)
	}
	if attempt.Survived < want {
		return errBudget
	}
	return nil
}

// disturbances lists those that take turns.
func (t *tuner) disturbances() (kinds []harness.Disturbance) {
	add := func(do scenario.Action, lasts time.Duration, parts ...scenario.Selector) {
		for _, who := range parts {
			if lasts > 0 {
				kinds = append(kinds, harness.Disturbance{Step: scenario.Step{Do: do, Who: []scenario.Selector{who}}, Lasts: lasts})
			}
		}
	}
	add(scenario.Pause, t.cfg.Tune.Pause, scenario.Controller, scenario.AnyBroker)
	if !t.about.External && !t.about.Embedded {
		add(scenario.Pause, t.cfg.Tune.Pause, scenario.StoreLeader)
	}
	if !t.about.External {
		add(scenario.Pause, t.cfg.Tune.Pause, scenario.StoreFollower)
	}
	if add(scenario.Stall, t.cfg.Tune.Stall, scenario.StoreLeader, scenario.StoreFollower); kinds == nil {
		return []harness.Disturbance{{Lasts: lossSpell}}
	}
	return kinds
}
