package bench

import (
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/version"
)

func (p *plan) manifest(file string) Manifest {
	m := Manifest{
		Version: version.String(), Go: runtime.Version(), Started: time.Now().UTC().Truncate(time.Second), Command: p.command(file),
		Machine: describeMachine(p.machine), Hosts: p.describeHosts(),
		Seed: p.cfg.Bench.Seed, Trials: p.cfg.Bench.Trials, Rounds: len(p.rounds()), Quorum: p.cfg.Quorum,
		FailureTimeoutMS: clock.Milliseconds(p.cfg.FailureTimeout), Topology: p.cfg.Topology,
		Warnings: append([]string{}, p.warnings...), Settings: map[string]string{},
	}
	for i := 0; len(p.timeouts) > 1 && i < len(p.timeouts); i++ {
		m.FailureTimeoutMS, m.FailureTimeoutsMS = 0, append(m.FailureTimeoutsMS, clock.Milliseconds(p.timeouts[i]))
	}
	for _, sc := range p.Scenarios {
		if sc.Own {
			m.Scenarios = append(m.Scenarios, Definition{sc.Name, sc.Summary, sc.Text})
		}
	}
	for _, s := range p.cfg.Settings() {
		if changesTheWork.MatchString(s.Key) && len(p.cfg.Changed(s.Key)) > 0 {
			m.Settings[s.Key] = s.Text()
		}
	}
	return m
}

// revise takes in what a store says of itself, which is more once it runs.
func (t *Target) revise(report backend.Report, quorum int) {
	t.External, t.FailureTimeoutMS, t.Settings = report.External, clock.Milliseconds(report.FailureTimeout), report.Settings
	if t.StoreMembers = quorum; t.External {
		t.StoreMembers = report.Members
	}
}

// command spells out the main settings, so that it repeats the run even if defaults change.
func (p *plan) command(file string) string {
	cfg, b := p.cfg, p.cfg.Bench
	words := []string{"kctl", "bench"}
	for _, name := range b.Scenarios {
		words = append(words, shellQuote(name))
	}
	flag := func(name, value string) { words = append(words, name, shellQuote(value)) }
	if file != "" {
		flag("-c", file)
	}
	flag("--backends", join(p.Targets, harness.Target.String))
	if cfg.Topology == "" {
		flag("--partitions", join(b.Partitions, strconv.Itoa))
		flag("--brokers", strconv.Itoa(cfg.Brokers))
		flag("--replicas", strconv.Itoa(b.Replicas))
		flag("--partitions-per-topic", strconv.Itoa(b.PartitionsPerTopic))
	} else {
		flag("--topology", cfg.Topology)
	}
	if n := cfg.Network; n.Preset != spec.Loopback {
		flag("--network", n.Preset)
		flag("--rtt", join(n.RTT, time.Duration.String))
		flag("--fsync", n.Fsync.String())
	}
	if slices.ContainsFunc(cfg.Settings(), func(s config.Setting) bool { return s.Key == "hosts" && s.Source != "" && s.Source != file }) {
		flag("--hosts", strings.Join(cfg.Remote().Addresses(), ","))
	}
	flag("--trials", strconv.Itoa(b.Trials))
	flag("--failure-timeout", join(p.timeouts, time.Duration.String))
	if b.Probe {
		words = append(words, "--probe")
	}
	if b.Load > 0 {
		flag("--load", strconv.Itoa(b.Load))
	}
	flag("--seed", strconv.FormatInt(b.Seed, 10))

	// The rest matters only where it was set, and a variable can say what no flag can.
	var variables []string
	for _, s := range cfg.Settings() {
		if s.Source != "" && s.Source != file && !spelledOut.MatchString(s.Key) {
			variables = append(variables, spec.Variable(s.Key)+"="+shellQuote(s.Text()))
		}
	}
	return strings.Join(append(variables, words...), " ")
}

var (
	changesTheWork = regexp.MustCompile(`^(bench\.(victim|probe|probe_interval|load|min_insync_replicas)|racks|racks_file|log_level|controller\..*)$`)
	spelledOut     = regexp.MustCompile(`^(dir|hosts|topology|brokers|failure_timeout|network\.(preset|rtt|fsync)|bench\.(failure_timeouts|probe|load|scenarios|backends|partitions|replicas|partitions_per_topic|trials|seed|out))$`)
	shellSafe      = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
)

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func join[T any](items []T, text func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = text(item)
	}
	return strings.Join(words, ",")
}
