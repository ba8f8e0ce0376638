package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/host/hosting"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// A plan is a run whose settings have all been checked.
// Making one writes nothing, and starts nothing but the agents on the user's machines.
type plan struct {
	// cfg has the shortest of the timeouts.
	cfg    *config.Config
	choice targets.Choice
	// timeouts and networks are in rising order.
	timeouts []config.Timeout
	networks []spec.Network
	// out is the directory of the results.
	out   string
	began time.Time

	// given and settings are for resuming: see [Pending.Set] and [Pending.Work].
	given, settings map[string]string
	// listing is nil unless the topics are the user's own.
	listing *topology.Topology

	// here describes this machine.
	here machine.Info
	// cores counts those of all the machines, or is 0 if they have not been looked at.
	cores int
	// provider must be closed by whoever has made the plan.
	provider hosting.Provider

	// migration is nil in a plan of any other kind.
	migration *Migration
	isDryRun  bool

	cells    []cell
	warnings warnings
}

// warnings lists each text once, in the order in which they first came.
type warnings []string

// add says whether the text is new.
func (w *warnings) add(text string) bool {
	if slices.Contains(*w, text) {
		return false
	}
	*w = append(*w, text)
	return true
}

func (w *warnings) addf(format string, args ...any) { w.add(fmt.Sprintf(format, args...)) }

// newPlan runs the usual selection of targets unless the config names some.
func newPlan(ctx context.Context, cfg *config.Config, opts Options, usual targets.Selection) (*plan, error) {
	if err := cfg.ReadProperties(); err != nil {
		return nil, err
	}
	p := emptyPlan(cfg, opts)
	if err := p.choose(ctx, opts, usual); err != nil {
		p.provider.Close()
		return nil, err
	}
	for _, warning := range p.warnings {
		opts.Warn(warning)
	}
	p.tellOfProperties(opts)
	return p, nil
}

// emptyPlan has the settings, and no cells yet.
func emptyPlan(cfg *config.Config, opts Options) *plan {
	p := &plan{
		cfg:      atShortestTimeout(cfg),
		timeouts: cfg.FailureTimeouts(),
		networks: cfg.Networks(),
		out:      cfg.Bench.Out,
		began:    time.Now(),
		given:    cfg.GivenOutsideFile(opts.input()),
		settings: settingsOfTheWork(cfg),
		provider: harness.ChooseHosting(cfg),
		isDryRun: opts.dryRun,
	}
	if opts.Migration {
		p.migration = &Migration{}
	}
	if p.out == "" {
		p.out = filepath.Join("kctl-results", p.began.Format("2006-01-02-150405"))
	}
	return p
}

// choose fills in the plan. The checks that take least time come first.
func (p *plan) choose(ctx context.Context, opts Options, usual targets.Selection) error {
	named, err := targets.Choose(p.cfg)
	if err != nil {
		return err
	}
	p.choice = named
	if err := p.checkSettings(); err != nil {
		return err
	}
	if err := p.checkTimeouts(); err != nil {
		return err
	}
	shapes, err := p.chooseShapes(ctx, opts)
	if err != nil {
		return err
	}

	if p.isMigration() && !p.isDryRun {
		if err := targets.Fetch(ctx, p.cfg, opts.say); err != nil {
			return err
		}
	}

	opts.say("looking at the machine and the stores")
	warn := func(text string) { p.warnings.add(text) }
	p.choice.Targets, err = named.Resolve(ctx, p.cfg, usual, warn)
	if err != nil {
		return err
	}
	p.here = machine.Probe(p.out)
	if err := p.connectAndChooseCells(ctx, opts, shapes); err != nil {
		return err
	}

	p.warnOfNetworks()
	p.warnOfUnusedProperties()
	if err := p.provider.Check(); err != nil {
		return err
	}
	if p.isMigration() && p.isDryRun {
		return targets.CheckJava(ctx, p.cfg)
	}
	return targets.Check(ctx, p.cfg, named.Targets)
}

func (p *plan) connectAndChooseCells(ctx context.Context, opts Options, shapes []harness.Shape) error {
	// A login takes long, so each target first refuses what it can without knowing the machines.
	var unknownRoom machine.Info
	if _, err := p.chooseCells(shapes, unknownRoom); err != nil {
		return err
	}
	announce := func(addresses []string) {
		opts.say("logging in to " + strings.Join(addresses, ", ") + ", and copying kctl to those that lack it")
	}
	// A login copies kctl to the host, and starts an agent there.
	if !p.isDryRun {
		if err := p.provider.Connect(ctx, announce); err != nil {
			return err
		}
	}

	room := p.provider.Room(p.here)
	p.cores = room.Cores
	chosen, err := p.chooseCells(shapes, room)
	if err != nil {
		return err
	}
	p.cells = chosen.cells
	for _, warning := range chosen.warnings {
		p.warnings.add(warning)
	}
	return nil
}

// checkSettings speaks up about those that are meant for a cluster of the user's own, or that have no effect.
func (p *plan) checkSettings() error {
	cfg := p.cfg
	if cfg.Combined {
		return cfg.Errorf("combined",
			"a bench times the loss of a controller and of a broker apart, so each needs its own process")
	}
	if cfg.IsSet("kafka.whole_partitions") && !p.isMigration() {
		p.warnOfKey("kafka.whole_partitions", "has no effect outside a migration; a bench takes --partitions")
	}
	if cfg.IsSet("backend") && !p.choice.NamesTargets() {
		p.warnOfKey("backend", "has no effect in a bench; choose its targets with --backends")
	}
	if cfg.Bench.ProbeInterval > 0 && !cfg.Bench.Probe {
		p.warnOfKey("bench.probe_interval", "has no effect without --probe")
	}
	hasClients := cfg.Bench.Probe || cfg.Bench.Load > 0
	for _, sc := range p.choice.Scenarios {
		if hasClients && sc.Does(scenario.DeleteTopics) {
			p.warnings.addf("%s runs without clients, since it leaves them no topic", sc.Name)
		}
	}
	unused := cfg.Changed(
		"cluster_id", "nodes", "topics", "controller.rebalance_interval", "controller.max_partitions_per_request")
	for _, key := range unused {
		p.warnOfKey(key, "has no effect in a bench, which lays out its own clusters")
	}
	return nil
}

// warnOfKey also says where the key was set.
func (p *plan) warnOfKey(key, problem string) {
	p.warnings.add(p.cfg.Errorf(key, "%s", problem).Error())
}

// warnOfNetworks names the settings that defeat the purpose of an emulated network.
func (p *plan) warnOfNetworks() {
	farthest := p.networks[len(p.networks)-1]
	safeTimeout := 10 * (farthest.RTT + farthest.Jitter)
	isTooShort := func(c cell) bool { return c.shape.Config.FailureTimeout < safeTimeout }
	if slices.ContainsFunc(p.cells, isTooShort) {
		p.warnings.addf("at a round trip of %v, distance alone can end sessions; %s %v",
			farthest.RTT, measure.IfFlagged, safeTimeout)
	}
	if !p.provider.About().Zoned {
		return
	}

	// Every shape has the same brokers, in as many processes.
	shape := p.cells[0].shape
	zones := len(topology.Zones(shape.Brokers))
	if zones < 3 && p.cfg.Quorum > 1 {
		p.warnings.add("the brokers are in fewer than three racks, " +
			"so one zone holds a majority of the controllers and of the store")
	}
	if shape.Processes < len(shape.Brokers) && shape.Processes <= zones {
		p.warnings.add("brokers of different racks share a process, and so a zone; raise --broker-processes")
	}
}
