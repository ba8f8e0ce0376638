package targets

import (
	"context"
	"slices"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/input/config"
)

// These names stand for all the built-in scenarios, and for every target of kctl's own that can run.
const (
	everyScenario = "all"
	everyTarget   = "all"
)

// A Choice is what the names in a config's section "bench" mean.
type Choice struct {
	Scenarios []scenario.Scenario
	// All says that the scenarios were not named one by one, so that a target may leave some out.
	All bool
	// Targets are those that the config names one by one, and AllTargets says that it asks for the rest too.
	Targets    []harness.Target
	AllTargets bool
	// Limits has the most partitions for each target that has such a limit, by its name.
	Limits map[string]int
}

// Choose refuses a name that means nothing.
func Choose(cfg *config.Config) (Choice, error) {
	scenarios, err := chooseScenarios(cfg)
	if err != nil {
		return Choice{}, err
	}
	limits, err := chooseLimits(cfg)
	if err != nil {
		return Choice{}, err
	}
	targets, err := chooseTargets(cfg)
	if err != nil {
		return Choice{}, err
	}
	return Choice{
		Scenarios:  scenarios,
		All:        slices.Contains(cfg.Bench.Scenarios, everyScenario),
		Targets:    targets,
		AllTargets: slices.Contains(cfg.Bench.Backends, everyTarget),
		Limits:     limits,
	}, nil
}

// NamesTargets says whether the config has chosen any.
func (c Choice) NamesTargets() bool { return c.AllTargets || len(c.Targets) > 0 }

// Resolve returns the targets to run, which are the usual ones if none is named.
// It warns of each backend that it leaves out for not being installed, and does not check the named targets.
func (c Choice) Resolve(
	ctx context.Context, cfg *config.Config, usual Selection, warn func(string),
) ([]harness.Target, error) {
	if !c.NamesTargets() {
		return installed(ctx, cfg, usual, warn)
	}
	if !c.AllTargets {
		return c.Targets, nil
	}

	all, err := installed(ctx, cfg, everyMode, warn)
	if err != nil {
		return nil, err
	}
	for _, named := range c.Targets {
		if !slices.ContainsFunc(all, func(t harness.Target) bool { return t.String() == named.String() }) {
			all = append(all, named)
		}
	}
	return all, nil
}

func chooseLimits(cfg *config.Config) (map[string]int, error) {
	limits := map[string]int{}
	for name, limit := range cfg.Bench.Limits {
		target, err := parse(cfg, name)
		if err != nil {
			return nil, cfg.Errorf("bench.limits", "%v", err)
		}
		limits[target.String()] = limit
	}
	return limits, nil
}

// chooseTargets takes a target once, however often and under whatever name it is listed.
func chooseTargets(cfg *config.Config) ([]harness.Target, error) {
	var targets []harness.Target
	taken := map[string]bool{}
	for _, name := range cfg.Bench.Backends {
		if name == everyTarget {
			continue
		}
		target, err := parse(cfg, name)
		if err != nil {
			return nil, cfg.Errorf("bench.backends", "%v", err)
		}
		if !taken[target.String()] {
			taken[target.String()] = true
			targets = append(targets, target)
		}
	}
	return targets, nil
}

func chooseScenarios(cfg *config.Config) ([]scenario.Scenario, error) {
	provider := harness.ChooseHosting(cfg)
	var chosen []scenario.Scenario
	if slices.Contains(cfg.Bench.Scenarios, everyScenario) {
		for _, s := range scenario.BuiltIn() {
			if checkPlayable(s, provider) == nil {
				chosen = append(chosen, s)
			}
		}
	}

	for _, name := range cfg.Bench.Scenarios {
		if name == everyScenario {
			continue
		}
		s, err := findScenario(cfg, name, provider)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(chosen, func(other scenario.Scenario) bool { return other.Name == s.Name })
		if i < 0 {
			chosen = append(chosen, s)
		} else if chosen[i].Text != s.Text {
			return nil, cfg.Errorf("bench.scenarios",
				"two different files would both be called %s in the results; rename one", s.Name)
		}
	}
	return chosen, nil
}

func findScenario(cfg *config.Config, name string, provider hosting.Provider) (scenario.Scenario, error) {
	s, err := scenario.Find(name)
	if err != nil && config.IsFile(name) {
		// The error already says where in the file it lies.
		return s, err
	}
	if err != nil {
		return s, cfg.Errorf("bench.scenarios", "%v", err)
	}
	if err := checkPlayable(s, provider); err != nil {
		return s, cfg.Errorf("bench.scenarios", "%s cannot run %s: %v", name, provider.About().Where, err)
	}
	return s, nil
}

// checkPlayable says why a provider's hosts cannot suffer a scenario's faults.
func checkPlayable(s scenario.Scenario, provider hosting.Provider) error {
	if !s.Emulated() {
		return nil
	}
	return provider.CheckFaults()
}
