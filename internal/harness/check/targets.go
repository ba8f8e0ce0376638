package check

import (
	"context"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/input/config"
)

// Targets returns the targets that a config names, all of which must be able to run,
// or else each backend that can, in its default mode.
func Targets(ctx context.Context, cfg *config.Config, warn func(string)) ([]harness.Target, error) {
	choice, err := targets.Choose(cfg)
	if err != nil {
		return nil, err
	}
	if network, err := cfg.OneNetwork(); err != nil {
		return nil, err
	} else if network.Emulated() {
		if err := emulated.Check(); err != nil {
			return nil, err
		}
	}
	for _, key := range cfg.Changed("cluster_id", "nodes", "topics", "topology", "racks_file") {
		warn(cfg.Errorf(key, "has no effect in a check, which lays out its own clusters").Error())
	}
	if len(choice.Targets) == 0 && !cfg.IsSet("backend") {
		return targets.Usual(ctx, cfg, false, warn)
	} else if len(choice.Targets) == 0 {
		choice.Targets = []harness.Target{own.Target{Target: cfg.Chosen()}}
	}
	for _, t := range choice.Targets {
		if _, ours := t.(own.Target); !ours {
			return nil, cfg.Errorf("bench.backends", "%s is a reference for benches, and a check's clients speak only to kctl's own controller", t)
		}
	}
	return choice.Targets, targets.Check(ctx, cfg, choice.Targets)
}
