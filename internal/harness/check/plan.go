package check

import (
	"context"
	"iter"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/input/config"
)

const (
	// defaultBrokers leaves a partition of three replicas one broker to move to.
	defaultBrokers = 4
	unlimited      = 365 * 24 * time.Hour
)

// A Plan is the targets of a check, and what their clusters have in common.
type Plan struct {
	Config  *config.Config
	Targets []harness.Target
	// Provider must be connected before a job runs, and closed after the last.
	Provider hosting.Provider
}

// NewPlan takes the targets that a config names, all of which must be able to run,
// or else each backend that can, in its default mode. It starts nothing, and logs in nowhere.
func NewPlan(ctx context.Context, cfg *config.Config, warn func(string)) (Plan, error) {
	choice, err := targets.Choose(cfg)
	if err != nil {
		return Plan{}, err
	}
	if _, err := cfg.OneNetwork(); err != nil {
		return Plan{}, err
	}
	provider := harness.ChooseHosting(cfg)
	if err := provider.Check(); err != nil {
		return Plan{}, err
	}
	for _, key := range cfg.Changed("cluster_id", "nodes", "topics", "topology", "racks_file") {
		warn(cfg.Errorf(key, "has no effect in a check, which lays out its own clusters").Error())
	}

	chosen, err := chooseTargets(ctx, cfg, choice, warn)
	if err != nil {
		return Plan{}, err
	}
	return Plan{Config: cfg, Targets: chosen, Provider: provider}, nil
}

func chooseTargets(
	ctx context.Context, cfg *config.Config, choice targets.Choice, warn func(string),
) ([]harness.Target, error) {
	if !choice.NamesTargets() && cfg.IsSet("backend") {
		choice.Targets = []harness.Target{own.Target{Target: cfg.Chosen()}}
	}
	for _, t := range choice.Targets {
		if _, ours := t.(own.Target); !ours {
			return nil, cfg.Errorf("bench.backends",
				"%s is a reference for benches, and a check's clients speak only to kctl's own controller", t)
		}
	}
	if err := targets.Check(ctx, cfg, choice.Targets); err != nil {
		return nil, err
	}
	return choice.Resolve(ctx, cfg, targets.DefaultModes, warn)
}

// Jobs yields a job for each of some consecutive seeds and each target, seed by seed.
// It builds no slice, since a user who wants to check until Ctrl-C may ask for a billion seeds.
func (p Plan) Jobs(firstSeed int64, seeds int) iter.Seq[job.Job] {
	cfg := *p.Config
	if !cfg.IsSet("brokers") {
		cfg.Brokers = defaultBrokers
	}
	// A broker that gave up waiting for its controlled shutdown would exit with an error,
	// and a timeout would then pass for a crash.
	cfg.ShutdownTimeout = unlimited

	return func(yield func(job.Job) bool) {
		for i := range int64(seeds) {
			seed := firstSeed + i
			network := cfg.Networks()[0]
			network.Seed = seed
			shape := job.BusyShape(&cfg, p.Provider, network)
			for _, target := range p.Targets {
				if !yield(job.Job{Target: target, Shape: shape, Seed: seed}) {
					return
				}
			}
		}
	}
}
