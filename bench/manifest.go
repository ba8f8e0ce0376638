package bench

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/version"
)

// manifest describes the run before it begins, but for its trials and rounds.
// file is the user's config file, if there is one.
func (p *plan) manifest(file string) Manifest {
	m := Manifest{
		Version:    version.String(),
		Go:         runtime.Version(),
		Started:    time.Now().UTC().Truncate(time.Second),
		Command:    p.command(file),
		Machine:    describeMachine(p.here),
		Hosts:      p.describeHosts(),
		Seed:       p.cfg.Bench.Seed,
		Quorum:     p.cfg.Quorum,
		Topology:   p.cfg.Topology,
		Settings:   p.settingsThatChangeTheWork(),
		Properties: p.describeProperties(),
		Migration:  p.migration,
		Warnings:   append([]string{}, p.warnings...),
	}
	p.describeTimeouts(&m)
	for _, sc := range p.choice.Scenarios {
		if sc.Own {
			m.Scenarios = append(m.Scenarios, Definition{Name: sc.Name, Summary: sc.Summary, Text: sc.Text})
		}
	}
	for _, c := range p.cells {
		m.Targets = append(m.Targets, c.about)
	}
	return m
}

func (p *plan) describeTimeouts(m *Manifest) {
	if len(p.timeouts) == 1 {
		if len(followTimeout(p.cells)) > 0 {
			m.FailureTimeoutMS = clock.Milliseconds(p.cfg.FailureTimeout)
		}
		return
	}
	for _, timeout := range p.timeouts {
		if timeout != config.Stock {
			m.FailureTimeoutsMS = append(m.FailureTimeoutsMS, clock.Milliseconds(time.Duration(timeout)))
		}
	}
}

// keysThatChangeTheWork have no field of their own in a manifest. Neither has any key of the section "controller".
var keysThatChangeTheWork = []string{
	"bench.victim", "bench.probe", "bench.probe_interval", "bench.load", "bench.min_insync_replicas",
	"racks", "racks_file", "log_level", "kafka.producer_rate", "kafka.acks", "kafka.delivery_timeout",
}

// settingsThatChangeTheWork returns those that differ from their defaults, as text by their key.
func (p *plan) settingsThatChangeTheWork() map[string]string {
	return changedSettings(p.cfg, func(key string) bool {
		return slices.Contains(keysThatChangeTheWork, key) || strings.HasPrefix(key, "controller.")
	})
}

// changedSettings returns the settings that matter and that differ from their defaults, as text by their key.
func changedSettings(cfg *config.Config, matters func(key string) bool) map[string]string {
	settings := map[string]string{}
	for _, s := range cfg.Settings() {
		if s.Changed() && matters(s.Key) {
			settings[s.Key] = s.Text()
		}
	}
	return settings
}

// revise takes in what a store says of itself, which is more once it runs.
func (t *Target) revise(report backend.Report, quorum int) {
	t.External = report.External
	t.FailureTimeoutMS = clock.Milliseconds(report.FailureTimeout)
	t.Settings = report.Settings
	t.Caveats = report.Caveats
	t.StoreMembers = quorum
	if report.External {
		t.StoreMembers = report.Members
	}
}

func describeMachine(m machine.Info) Machine {
	return Machine{
		OS:          m.OS,
		Arch:        m.Arch,
		Kernel:      m.Kernel,
		CPU:         m.CPU,
		Cores:       m.Cores,
		MemoryBytes: m.MemoryBytes,
		FileSystem:  m.FileSystem,
		FsyncMS:     clock.Milliseconds(m.Fsync),
		Load:        m.Load,
	}
}

// describeHosts lists the user's own machines, if the clusters run on any.
func (p *plan) describeHosts() []Host {
	var hosts []Host
	for _, login := range p.provider.Logins() {
		var roles []string
		for _, role := range login.Host.Roles {
			roles = append(roles, string(role))
		}
		hosts = append(hosts, Host{
			Address:       login.Host.Address,
			Zone:          login.Host.Zone,
			Roles:         roles,
			Machine:       describeMachine(login.Info),
			Java:          login.Java,
			TLS:           !p.cfg.AllowPlaintext,
			RTTMS:         clock.Milliseconds(login.RTT),
			ClockOffsetMS: clock.Milliseconds(login.ClockOffset),
			Copied:        login.Copied,
		})
	}
	return hosts
}
