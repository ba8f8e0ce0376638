package bench

// This file says which timers each target runs with.

import (
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/input/config"
)

// atShortestTimeout leaves the settings as they are if a bench has no timeout but the stock one.
func atShortestTimeout(cfg *config.Config) *config.Config {
	shortest := cfg.FailureTimeouts()[0]
	if shortest == config.Stock {
		return cfg.At(cfg.FailureTimeout)
	}
	return cfg.At(time.Duration(shortest))
}

func isKafka(target harness.Target) bool {
	_, is := target.(harness.Reference)
	return is
}

// checkTimeouts needs the targets to be chosen.
func (p *plan) checkTimeouts() error {
	if slices.Contains(p.timeouts, config.Stock) && !slices.ContainsFunc(p.choice.Targets, isKafka) {
		return p.cfg.Errorf("bench.failure_timeouts",
			"only real Kafka has stock timers; give a duration, or a target such as kafka:full")
	}
	return nil
}

// timeoutFor returns what a target runs at where the plan has one of its timeouts, and whether it runs there at all.
func (p *plan) timeoutFor(target harness.Target, asked config.Timeout) (timeout config.Timeout, runs bool) {
	kafka, isReference := target.(harness.Reference)
	if !isReference && asked == config.Stock {
		// kctl's own controller has no stock timers. It runs at the plan's other timeouts, or else at the default.
		return config.Timeout(p.cfg.FailureTimeout), len(p.timeouts) == 1
	}
	if isReference && !p.cfg.NamesTimeout() {
		if _, byDefault := kafka.OwnTimeout(p.cfg); byDefault {
			return config.Stock, true
		}
	}
	return asked, true
}

// shapeAt returns a shape at a timeout, on the first of the plan's networks.
// Where Kafka keeps its own timers, the time limits and the forecast follow from its timeout for a broker.
func (p *plan) shapeAt(shape harness.Shape, target harness.Target, timeout config.Timeout) harness.Shape {
	if timeout != config.Stock {
		return job.At(shape, p.networks[0], time.Duration(timeout))
	}
	own, _ := target.(harness.Reference).OwnTimeout(p.cfg)
	shape.Config = shape.Config.WithOwnTimers()
	return job.At(shape, p.networks[0], own)
}

// followTimeout returns the cells whose timers follow from a failure timeout.
func followTimeout(cells []cell) []cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.about.OwnTimers })
}
