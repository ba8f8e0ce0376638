package bench

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
)

const (
	usualPause           = 300 * time.Millisecond
	usualBudgetPerTarget = 4 * time.Minute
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
	opts = opts.withListeners()
	cfg, err := opts.loadConfig()
	if err != nil {
		return nil, err
	}
	if err := checkTuning(cfg); err != nil {
		return nil, err
	}
	adaptForTuning(cfg)
	p, err := newPlan(ctx, cfg, opts, targets.DefaultModes)
	if err != nil {
		return nil, err
	}
	defer p.provider.Close()

	// There is one cell for each target.
	count := time.Duration(len(p.cells))
	budget := cmp.Or(cfg.Tune.Budget, count*usualBudgetPerTarget)
	var tuners []*tuner
	for _, c := range p.cells {
		t, err := newTuner(c, opts, budget/count)
		if err != nil {
			return nil, err
		}
		tuners = append(tuners, t)
	}

	if _, err := os.Stat(p.out); err != nil {
		defer removeIfEmpty(p.out)
	}
	if err := p.makeOut(); err != nil {
		return nil, err
	}
	return runTuners(ctx, p, tuners, began.Add(budget))
}

// removeIfEmpty removes a directory and its parent, unless a failure has left logs there.
func removeIfEmpty(dir string) {
	_ = os.Remove(dir)
	_ = os.Remove(filepath.Dir(dir))
}

// runTuners gives each tuner an equal share of the time that is left when its turn comes.
func runTuners(ctx context.Context, p *plan, tuners []*tuner, deadline time.Time) (*Tuning, error) {
	found := p.describeTuning()
	for i, t := range tuners {
		share := time.Until(deadline) / time.Duration(len(tuners)-i)
		if p.cfg.Tune.Budget == 0 {
			share = min(share, usualBudgetPerTarget)
		}
		err := t.run(ctx, p.clusterRunner(), share)
		found.Advice = append(found.Advice, t.advice)

		if ctx.Err() != nil {
			return found, ctx.Err()
		}
		if lost := p.provider.Err(); lost != nil {
			return found, lost
		}
		// Any other failure concerns only this target, and its advice tells of it.
		if errors.Is(err, ErrViolation) {
			return found, err
		}
	}
	return found, verdictError(found.Advice)
}

// checkTuning refuses settings that ask no question which Tune can answer.
func checkTuning(cfg *config.Config) error {
	if _, err := cfg.OneNetwork(); err != nil {
		return err
	}
	if sizes := len(cfg.Bench.Partitions); sizes > 1 {
		return cfg.Errorf("bench.partitions", "lists %d sizes, and tune takes one", sizes)
	}
	if cfg.Tune.Stall > 0 {
		if err := harness.ChooseHosting(cfg).CheckFaults(); err != nil {
			return cfg.Errorf("tune.stall", "%v", err)
		}
	}
	// The plan reports a name that means nothing.
	if named, _ := targets.Choose(cfg); slices.ContainsFunc(named.Targets, targets.IsWhole) {
		return cfg.Errorf("bench.backends", "a whole cluster takes too long to start for a search; "+
			"the advice for kafka:zk and kafka allows for real brokers")
	}
	if cfg.Quorum == 1 {
		return cfg.Errorf("quorum", "a quorum of 1 has no standby, and so no failover to tune")
	}
	if namesNoDisturbance(cfg) && cfg.IsSet("tune.pause") {
		return cfg.Errorf("tune.pause", "leaves nothing to ride out; name a pause, a stall or a loss")
	}
	return nil
}

func namesNoDisturbance(cfg *config.Config) bool {
	return cfg.Tune.Pause == 0 && cfg.Tune.Stall == 0 && cfg.Network.Loss == 0
}

// adaptForTuning makes the settings those of a bench of failovers at one timeout, and supplies the usual pause.
func adaptForTuning(cfg *config.Config) {
	if namesNoDisturbance(cfg) {
		cfg.Tune.Pause = usualPause
	}
	cfg.Bench.Scenarios = []string{"failover"}
	cfg.Bench.Probe = false
	cfg.FailureTimeout = cmp.Or(cfg.Tune.FailureTimeout, ampleTimeout)
	cfg.Bench.FailureTimeouts = []config.Timeout{config.Timeout(cfg.FailureTimeout)}
}

// describeTuning returns the question, with no advice yet.
func (p *plan) describeTuning() *Tuning {
	shape := p.cells[0].shape
	return &Tuning{
		Format:     1,
		AskedMS:    clock.Milliseconds(p.cfg.Tune.FailureTimeout),
		PauseMS:    clock.Milliseconds(p.cfg.Tune.Pause),
		StallMS:    clock.Milliseconds(p.cfg.Tune.Stall),
		Loss:       shape.Network.Loss,
		Network:    p.provider.About().Network,
		Partitions: shape.Partitions,
		Brokers:    len(shape.Brokers),
		Seed:       p.cfg.Bench.Seed,
		Machine:    describeMachine(p.here),
		Hosts:      p.describeHosts(),
		Advice:     []Advice{},
	}
}
