package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/host/remote"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// A plan is a run whose settings have all been checked. Making one starts and writes nothing, but for the agents on the user's hosts.
type plan struct {
	cfg *config.Config // at the shortest of the timeouts
	targets.Choice
	timeouts []time.Duration
	out      string
	machine  machine.Info
	// hosts is nil on this machine. Whoever made the plan closes it.
	hosts    *remote.Group
	sizes    []*size
	networks []spec.Network
	cells    []cell
	warnings []string
}

// A cell is one target at one size and one failure timeout. It runs on every network.
type cell struct {
	target    harness.Target
	size      *size
	timeout   time.Duration
	scenarios []scenario.Scenario
	warmUp    string // the scenario of which each cluster first runs a trial that is discarded, if any
	about     *Target
}

// newPlan takes, if no target is named, each backend's default mode and, if asked, those that it wants compared.
func newPlan(ctx context.Context, cfg *config.Config, opts Options, compared bool) (_ *plan, err error) {
	p := &plan{out: cfg.Bench.Out, networks: cfg.Networks(), timeouts: cfg.FailureTimeouts()}
	cfg = cfg.At(p.timeouts[0])
	p.cfg = cfg
	if p.out == "" {
		p.out = filepath.Join("kctl-results", time.Now().Format("2006-01-02-150405"))
	}
	if p.Choice, err = targets.Choose(cfg); err != nil {
		return nil, err
	}
	if err := p.checkSettings(); err != nil {
		return nil, err
	}
	if err := p.chooseSizes(ctx, opts); err != nil {
		return nil, err
	}
	opts.Progress(Progress{Doing: "looking at the machine and the stores"})
	named := p.Targets
	if len(named) == 0 {
		if p.Targets, err = targets.Usual(ctx, cfg, compared, func(text string) { p.warn("%s", text) }); err != nil {
			return nil, err
		}
	}
	p.machine = machine.Probe(p.out)
	if err := p.reachHosts(ctx, opts); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.hosts.Close()
		}
	}()
	if err := p.chooseCells(); err != nil {
		return nil, err
	}
	if err := p.checkNetworks(); err != nil {
		return nil, err
	}
	if err := targets.Check(ctx, cfg, named); err != nil {
		return nil, err
	}
	for _, warning := range p.warnings {
		opts.Warn(warning)
	}
	return p, nil
}

func (p *plan) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.warnings, text) {
		p.warnings = append(p.warnings, text)
	}
}

// checkSettings speaks up about those that are for a cluster of the user's own.
func (p *plan) checkSettings() error {
	cfg := p.cfg
	if cfg.Combined {
		return cfg.Errorf("combined", "a bench times the loss of a controller and of a broker apart, so each needs its own process")
	}
	unused := cfg.Changed("cluster_id", "nodes", "topics", "controller.rebalance_interval", "controller.max_partitions_per_request")
	if cfg.IsSet("backend") && len(p.Targets) == 0 {
		p.warn("%v", cfg.Errorf("backend", "has no effect in a bench; choose its targets with --backends"))
	}
	if cfg.Bench.ProbeInterval > 0 && !cfg.Bench.Probe {
		p.warn("%v", cfg.Errorf("bench.probe_interval", "has no effect without --probe"))
	}
	for _, sc := range p.Scenarios {
		if sc.Does(scenario.DeleteTopics) && (cfg.Bench.Probe || cfg.Bench.Load > 0) {
			p.warn("%s runs without clients, since it leaves them no topic", sc.Name)
		}
	}
	for _, key := range unused {
		p.warn("%v", cfg.Errorf(key, "has no effect in a bench, which lays out its own clusters"))
	}
	return nil
}

// chooseCells gives each broker a process of its own if a scenario or a target needs that,
// unless the user has said how many, or there is no room.
func (p *plan) chooseCells() error {
	warnings := slices.Clone(p.warnings)
	fill := func(processes int) (shared bool, err error) {
		p.cells, p.warnings = nil, slices.Clone(warnings)
		for _, s := range p.sizes {
			s.Processes = min(len(s.Brokers), max(processes, 2))
			for i := range len(p.timeouts) * len(p.Targets) {
				t := p.Targets[i%len(p.Targets)]
				if limit, limited := p.Limits[t.String()]; limited && s.Partitions > limit {
					continue
				}
				refusals, err := p.addCell(t, s, p.timeouts[i/len(p.Targets)])
				if shared = shared || errors.Is(refusals, harness.ErrSharedProcesses); err != nil {
					return shared, err
				}
			}
		}
		if len(p.cells) == 0 {
			return false, p.cfg.Errorf("bench.limits", "leaves no target at any size")
		}
		return shared, nil
	}
	shared, refusal := fill(p.cfg.Bench.BrokerProcesses)
	if !shared || p.cfg.IsSet("bench.broker_processes") {
		return refusal
	}
	_, err := fill(len(p.sizes[0].Brokers))
	if err != nil && refusal == nil {
		_, err = fill(p.cfg.Bench.BrokerProcesses)
	}
	return err
}

// addCell also returns why the target cannot play some of the scenarios.
func (p *plan) addCell(t harness.Target, s *size, timeout time.Duration) (refusals, err error) {
	shape := s.on(p.networks[0], timeout)
	needs, err := t.Plan(shape)
	if _, named := errors.AsType[*config.Error](err); err != nil && !named {
		return nil, p.cfg.Errorf("bench.backends", "%s cannot run: %v", t, err)
	} else if err != nil {
		return nil, err
	}
	c := cell{target: t, size: s, timeout: timeout, warmUp: needs.WarmUp, about: &Target{
		Backend: needs.Backend, Mode: needs.Mode, Embedded: needs.Embedded, Name: t.String(), Partitions: s.Partitions, Unplanned: &Unplanned{},
	}}
	if c.about.revise(needs.Report, p.cfg.Quorum); len(p.timeouts) > 1 {
		c.about.AskedTimeoutMS = clock.Milliseconds(timeout)
	}
	for _, sc := range p.Scenarios {
		why := t.Refuse(shape, sc)
		if sc.NeedsStandby() && p.cfg.Quorum == 1 {
			why = errors.New("a quorum of 1 has no standby")
		}
		switch refusals = errors.Join(refusals, why); {
		case why == nil:
			c.scenarios = append(c.scenarios, sc)
		case p.All:
			p.warn("%s is left out on %s: %s", sc.Name, t, why)
		default:
			return refusals, p.cfg.Errorf("bench.scenarios", "%s cannot run on %s: %s", sc.Name, t, why)
		}
	}
	for _, warning := range needs.Warnings {
		p.warn("%s: %s", t, warning)
	}
	p.cells = append(p.cells, c)
	return refusals, p.checkFit(c, needs)
}

// A large load keeps every core busy for long enough to starve heartbeats.
const (
	partitionsPerCore = 100_000
	patientTimeout    = 3 * time.Second
)

func (p *plan) checkFit(c cell, n harness.Needs) error {
	key := "bench.partitions"
	if p.cfg.Topology != "" {
		key = "topology"
	}
	room := p.room()
	for _, resource := range []struct {
		name       string
		need, have int64
	}{{"memory", n.MemoryBytes, room.AvailableBytes}, {"disk", n.DiskBytes, room.DiskFreeBytes}} {
		if resource.have > 0 && resource.need > resource.have {
			return p.cfg.Errorf(key, "%s with %s partitions and %d broker processes needs about %s of %s, and %s is free",
				c.target, humanize.Comma(int64(c.size.Partitions)), c.size.Processes,
				humanize.IBytes(uint64(resource.need)), resource.name, humanize.IBytes(uint64(resource.have)))
		}
	}
	if limit := partitionsPerCore * room.Cores; limit > 0 && c.size.Partitions > limit && c.timeout < patientTimeout {
		p.warn("above %s partitions on %d cores, load alone can end sessions; if trials are flagged, use --failure-timeout %s",
			humanize.Comma(int64(limit)), room.Cores, patientTimeout)
	}
	return nil
}

// rounds returns how many trials each round has.
func (p *plan) rounds() []int {
	counts := make([]int, min(p.cfg.Bench.Rounds, p.cfg.Bench.Trials))
	for i := range p.cfg.Bench.Trials {
		counts[i%len(counts)]++
	}
	return counts
}
