package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/input/config"
)

const (
	usualPause  = 300 * time.Millisecond
	usualBudget = 4 * time.Minute // for each target
	// ampleTimeout is one that every store honours, and that draws no warning of being too short.
	ampleTimeout = time.Minute
)

// ErrNoAdvice means that [Tune] found no failure timeout for some target, or could not judge the one it was given.
var ErrNoAdvice = errors.New("no failure timeout was shown to be safe")

// ErrUnsafe means that the failure timeout which [Tune] was given is too short for some target.
var ErrUnsafe = errors.New("that failure timeout is not safe")

// Tune searches, by real runs, for each target's shortest failure timeout at which the disturbances in the
// config's section "tune", and a restart of a store member, cause no election and no expiry.
// With "tune.failure_timeout" it judges that one value. Even with an error it returns what it knows.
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
	budget := cmp.Or(cfg.Tune.Budget, usualBudget*time.Duration(len(p.cells)))
	var tuners []*tuner
	for _, c := range p.cells {
		t, err := newTuner(&runner{plan: p, opts: opts}, c, budget/time.Duration(len(p.cells)))
		if err != nil {
			return nil, err
		}
		tuners = append(tuners, t)
	}

	if _, err := os.Stat(p.out); err != nil { // only a failure leaves anything
		defer os.Remove(filepath.Dir(p.out))
		defer os.Remove(p.out)
	}
	if err := os.MkdirAll(p.out, 0o755); err != nil {
		return nil, cfg.Errorf("bench.out", "%v", err)
	}
	p.sizes[0].build(cfg)
	found := p.describeTuning()
	for i, t := range tuners {
		share := time.Until(began.Add(budget)) / time.Duration(len(tuners)-i)
		if cfg.Tune.Budget == 0 {
			share = min(share, usualBudget)
		}
		err := t.run(ctx, share)
		found.Advice = append(found.Advice, t.advice)
		if ctx.Err() != nil || p.hosts.Err() != nil || errors.Is(err, ErrViolation) {
			return found, cmp.Or(ctx.Err(), p.hosts.Err(), err)
		}
	}
	return found, verdictError(found.Advice)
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
	cfg.Bench.Scenarios = []string{"failover"}
	cfg.Bench.Probe = false
	cfg.Bench.FailureTimeouts = nil
	cfg.FailureTimeout = cmp.Or(cfg.Tune.FailureTimeout, ampleTimeout)
	return nil
}

// describeTuning returns the question, with no advice yet.
func (p *plan) describeTuning() *Tuning {
	found := &Tuning{
		Format:     1,
		AskedMS:    clock.Milliseconds(p.cfg.Tune.FailureTimeout),
		PauseMS:    clock.Milliseconds(p.cfg.Tune.Pause),
		StallMS:    clock.Milliseconds(p.cfg.Tune.Stall),
		Loss:       p.networks[0].Loss,
		Network:    p.networks[0].String(),
		Partitions: p.sizes[0].Partitions,
		Brokers:    len(p.sizes[0].Brokers),
		Seed:       p.cfg.Bench.Seed,
		Machine:    describeMachine(p.machine),
		Hosts:      p.describeHosts(),
		Advice:     []Advice{},
	}
	if p.hosts != nil {
		found.Network = "your own, between " + strings.Join(p.cfg.Remote().Addresses(), ", ")
	}
	return found
}

// A tuner finds one target's advice.
type tuner struct {
	*runner
	cell     cell
	demand   demand
	schedule schedule
	// candidates are the timeouts to try, in rising order.
	candidates []time.Duration
	advice     Advice
}

// newTuner chooses the candidates, and refuses a question that its share of the budget cannot answer.
func newTuner(r *runner, c cell, budget time.Duration) (*tuner, error) {
	cfg, network := r.cfg, r.networks[0]
	if c.about.External && cfg.Tune.Stall > 0 {
		return nil, cfg.Errorf("tune.stall", "cannot be played on %s, whose store kctl does not run", c.about.Name)
	}
	t := &tuner{runner: r, cell: c}
	t.demand = demand{pause: cfg.Tune.Pause, stall: cfg.Tune.Stall, loss: network.Loss, roundTrip: network.RTT}
	t.schedule = t.demand.schedule(*c.about)
	t.advice = Advice{
		Target:   c.about.Name,
		Backend:  c.about.Backend,
		Mode:     c.about.Mode,
		Verdict:  Unknown,
		Settings: map[string]string{},
		Tried:    []Attempt{},
	}

	choose := t.chooseFromLadder
	if t.judging() {
		choose = t.chooseAsked
	}
	err := choose()
	if err != nil || len(t.candidates) == 0 {
		return t, err
	}
	least := t.schedule.leastTime(cfg.Tune.Disturbances, t.candidates[0])
	if least > budget-reserve(budget) {
		enough := 2*least + time.Minute // with a start and the failovers
		return nil, cfg.Errorf("tune.budget",
			"gives %s %v, but at a timeout of %v its disturbances alone take %v; give --budget %v for each target",
			c.about.Name, budget, t.candidates[0], least.Round(time.Second), enough.Round(time.Second))
	}
	return t, nil
}

// judging says that the user has asked about one value.
func (t *tuner) judging() bool { return t.cfg.Tune.FailureTimeout > 0 }

// storeAt returns what the target says of itself at a timeout, without starting it.
func (t *tuner) storeAt(timeout time.Duration) (backend.Report, error) {
	needs, err := t.cell.target.Plan(t.cell.size.on(t.networks[0], timeout))
	return needs.Report, err
}

// chooseAsked takes the nearest timeout that the store honours, unless that is unsafe on its face.
func (t *tuner) chooseAsked() error {
	store, err := t.storeAt(t.cfg.Tune.FailureTimeout)
	if err != nil {
		return err
	}
	objection := t.demand.objection(store)
	if objection == "" {
		t.candidates = []time.Duration{store.FailureTimeout}
		return nil
	}
	t.reject(Attempt{FailureTimeoutMS: clock.Milliseconds(store.FailureTimeout), Failure: objection})
	t.advice.Verdict = Unsafe
	return nil
}

// chooseFromLadder also notes, as the floor, what rules out the step below the first candidate.
func (t *tuner) chooseFromLadder() error {
	ample, err := t.storeAt(ampleTimeout)
	if err != nil {
		return err
	}
	floor := fmt.Sprintf("kctl takes no failure timeout under %v", config.MinFailureTimeout)
	for _, step := range ladder() {
		store, err := t.storeAt(step)
		if err != nil {
			return err
		}
		skip := t.demand.reasonToSkip(store)
		switch {
		case skip == "" && store.FailureTimeout == step:
			t.candidates = append(t.candidates, step)
		case len(t.candidates) > 0:
		case skip != "":
			floor = skip
		default: // the store cannot honour this step, and warns of that
			usual := func(warning string) bool { return slices.Contains(ample.Warnings, warning) }
			floor = strings.Join(slices.DeleteFunc(store.Warnings, usual), "; ")
		}
	}
	t.advice.Floor = floor
	return nil
}
