package bench

// This file writes the command line that repeats a run.

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/shell"
	"github.com/kctl/kctl/internal/spec"
)

// keysNotAsVariables are spelled out as flags, or do not matter to the figures.
var keysNotAsVariables = []string{
	"dir", "hosts", "topology", "brokers", "failure_timeout", "network.preset", "network.rtt", "network.fsync",
	"bench.failure_timeouts", "bench.probe", "bench.load", "bench.scenarios", "bench.backends", "bench.partitions",
	"bench.replicas", "bench.partitions_per_topic", "bench.trials", "bench.rounds", "bench.budget",
	"bench.seed", "bench.out", "kafka.whole_partitions",
}

// A commandLine is words that are quoted for a shell.
type commandLine []string

func (c *commandLine) add(words ...string) {
	for _, word := range words {
		*c = append(*c, shell.Quote(word))
	}
}

// command spells out the main settings, so that it repeats the run even if defaults change.
// Any other setting appears only if it was given outside the file, and as a variable, since not all have a flag.
func (p *plan) command(file string) string {
	var line commandLine
	var outsideFile []string
	for _, s := range p.cfg.Settings() {
		if s.Source == "" || s.Source == file {
			continue
		}
		outsideFile = append(outsideFile, s.Key)
		if !slices.Contains(keysNotAsVariables, s.Key) {
			line = append(line, spec.Variable(s.Key)+"="+shell.Quote(cmp.Or(p.given[s.Key], s.Text())))
		}
	}

	if p.isMigration() {
		line.add("kctl", "migration", "--whole-partitions", strconv.Itoa(p.migration.WholePartitions))
	} else {
		line.add("kctl", "bench")
		line.add(p.cfg.Bench.Scenarios...)
	}
	if file != "" {
		line.add("-c", file)
	}
	if !p.isMigration() {
		line.add("--backends", joinWithCommas(p.choice.Targets, harness.Target.String))
	}
	line.addShape(p.cfg)
	if slices.Contains(outsideFile, "hosts") {
		line.add("--hosts", strings.Join(p.cfg.Remote().Addresses(), ","))
	}
	line.addTrials(p.cfg.Bench, p.askedRounds(), p.timeoutsAsFlag())
	return strings.Join(line, " ")
}

// timeoutsAsFlag is empty where the targets' defaults differ, which no one value would repeat.
func (p *plan) timeoutsAsFlag() string {
	following := len(followTimeout(p.cells))
	switch {
	case p.cfg.NamesTimeout(), following == len(p.cells):
		return joinWithCommas(p.timeouts, config.Timeout.String)
	case following == 0:
		return config.Stock.String()
	}
	return ""
}

func (c *commandLine) addShape(cfg *config.Config) {
	if cfg.Topology == "" {
		c.add("--partitions", joinWithCommas(cfg.Bench.Partitions, strconv.Itoa))
		c.add("--brokers", strconv.Itoa(cfg.Brokers))
		c.add("--replicas", strconv.Itoa(cfg.Bench.Replicas))
		c.add("--partitions-per-topic", strconv.Itoa(cfg.Bench.PartitionsPerTopic))
	} else {
		c.add("--topology", cfg.Topology)
	}
	if network := cfg.Network; len(network.RTT) > 0 {
		c.add("--network", network.Preset)
		c.add("--rtt", joinWithCommas(network.RTT, time.Duration.String))
		c.add("--fsync", network.Fsync.String())
	}
}

func (c *commandLine) addTrials(asked config.Bench, trialsByRound []int, timeouts string) {
	c.add("--trials", strconv.Itoa(sum(trialsByRound)))
	c.add("--rounds", strconv.Itoa(len(trialsByRound)))
	if asked.Budget > 0 {
		c.add("--budget", asked.Budget.String())
	}
	if timeouts != "" {
		c.add("--failure-timeout", timeouts)
	}
	if asked.Probe {
		c.add("--probe")
	}
	if asked.Load > 0 {
		c.add("--load", strconv.Itoa(asked.Load))
	}
	c.add("--seed", strconv.FormatInt(asked.Seed, 10))
}

func joinWithCommas[T any](items []T, text func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = text(item)
	}
	return strings.Join(words, ",")
}
