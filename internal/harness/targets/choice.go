package targets

import (
	"slices"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/config"
)

// A Choice is what the names in a config's section "bench" mean.
type Choice struct {
	Scenarios []scenario.Scenario
	// All says that the scenarios were not named one by one, so that a target may leave some out.
	All     bool
	Targets []harness.Target
	// Limits has the largest size of each target that has one.
	Limits map[string]int
}

// Choose refuses a name that means nothing.
func Choose(cfg *config.Config) (c Choice, err error) {
	if err := c.chooseScenarios(cfg); err != nil {
		return c, err
	}
	c.Limits = map[string]int{}
	for name, limit := range cfg.Bench.Limits {
		t, err := parse(cfg, name)
		if err != nil {
			return c, cfg.Errorf("bench.limits", "%v", err)
		}
		c.Limits[t.String()] = limit
	}
	for _, name := range cfg.Bench.Backends {
		t, err := parse(cfg, name)
		if err != nil {
			return c, cfg.Errorf("bench.backends", "%v", err)
		}
		if !slices.ContainsFunc(c.Targets, func(other harness.Target) bool { return other.String() == t.String() }) {
			c.Targets = append(c.Targets, t)
		}
	}
	return c, nil
}

func (c *Choice) chooseScenarios(cfg *config.Config) error {
	unplayable := func(s scenario.Scenario) bool { return s.Emulated() && !cfg.Networks()[0].Emulated() }
	if c.All = slices.Contains(cfg.Bench.Scenarios, "all"); c.All {
		c.Scenarios = slices.DeleteFunc(scenario.BuiltIn(), unplayable)
	}
	for _, name := range cfg.Bench.Scenarios {
		if name == "all" {
			continue
		}
		s, err := scenario.Find(name)
		switch i := slices.IndexFunc(c.Scenarios, func(other scenario.Scenario) bool { return other.Name == s.Name }); {
		case err != nil && config.IsFile(name):
			return err
		case err != nil:
			return cfg.Errorf("bench.scenarios", "%v", err)
		case unplayable(s):
			onHosts := len(cfg.Hosts) > 0
			return cfg.Errorf("bench.scenarios", "%s cannot run %s: %v", name, map[bool]string{false: "on loopback", true: "over ssh"}[onHosts], harness.WhyNotEmulated(onHosts))
		case i < 0:
			c.Scenarios = append(c.Scenarios, s)
		case c.Scenarios[i].Text != s.Text:
			return cfg.Errorf("bench.scenarios", "two different files would both be called %s in the results; rename one", s.Name)
		}
	}
	return nil
}
