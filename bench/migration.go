package bench

// This file is the plan of `kctl migration`. The runner is that of any bench.

import (
	"cmp"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/stats"
)

// A Migration says how a run of [Options.Migration] has sized its clusters.
type Migration struct {
	// Partitions and Brokers are those of the topology, at which the stand-ins run.
	Partitions int `json:"partitions"`
	Brokers    int `json:"brokers"`
	// WholePartitions and WholeBrokers are those of the whole clusters.
	WholePartitions int `json:"whole_partitions"`
	WholeBrokers    int `json:"whole_brokers"`
	// LimitedBy names what keeps the whole clusters smaller, such as "cores" or "budget".
	// It is empty if they have the full size, or one that the user chose.
	LimitedBy string `json:"limited_by,omitempty"`
}

// LimitedByBudget is the [Migration.LimitedBy] of whole clusters that more time would make larger.
const LimitedByBudget = "budget"

// MigrationBudget is the default of bench.budget in a migration.
const MigrationBudget = 30 * time.Minute

const (
	// usableShare is the part of the budget that the size is chosen for. The rest allows for a wrong forecast.
	usableShare = 0.9
	// fewestPartitions is as far as a budget shrinks the whole clusters. Below it, their time is all timers and JVMs.
	fewestPartitions = 500
)

// adaptForMigration makes the settings those of a bench of all four targets of real Kafka.
func adaptForMigration(cfg *config.Config) error {
	if _, err := cfg.OneNetwork(); err != nil {
		return err
	}
	if sizes := len(cfg.Bench.Partitions); sizes > 1 {
		return cfg.Errorf("bench.partitions", "lists %d sizes, and a migration takes one", sizes)
	}
	if timeouts := len(cfg.FailureTimeouts()); timeouts > 1 {
		return cfg.Errorf("bench.failure_timeouts", "lists %d timeouts, and a migration takes one", timeouts)
	}

	cfg.Bench.Backends = []string{"kafka:zk-full", "kafka:full", "kafka:zk", "kafka"}
	// The crash is first. It is mostly a wait, and warms the JVMs for the shutdown.
	cfg.Bench.Scenarios = []string{"crash", "shutdown", "failover", "rolling"}
	cfg.Bench.Budget = cmp.Or(cfg.Bench.Budget, MigrationBudget)
	if !cfg.NamesTimeout() {
		// This is for the stand-ins, whose figures leave out detection. Waiting out Kafka's timers would add nothing.
		cfg.FailureTimeout = timeoutForLargeLoads
	}
	return nil
}

func (p *plan) isMigration() bool { return p.migration != nil }

// layOutMigration makes the cells of the whole clusters, and then those of the stand-ins.
// The machines are not known yet if room is empty.
func (p *plan) layOutMigration(full harness.Shape, room machine.Info) (*layout, error) {
	partitions, limitedBy := p.sizeWholeClusters(full, room)
	l, err := p.migrationCells(full, partitions)
	if err != nil {
		return nil, err
	}
	for _, c := range l.cells {
		if err := p.checkFit(c, room); err != nil {
			return nil, err
		}
	}

	*p.migration = Migration{
		Partitions:      full.Partitions,
		Brokers:         len(full.Brokers),
		WholePartitions: partitions,
		WholeBrokers:    len(l.cells[0].shape.Brokers),
		LimitedBy:       limitedBy,
	}
	return l, nil
}

// migrationCells checks everything but the fit.
func (p *plan) migrationCells(full harness.Shape, wholePartitions int) (*layout, error) {
	l := &layout{}
	scaled := job.Scaled(full, wholePartitions)

	wholeTimeout := config.Stock
	if p.cfg.NamesTimeout() {
		wholeTimeout = p.timeouts[0]
	}
	wholes, standIns := p.choice.Targets[:2], p.choice.Targets[2:]
	for _, target := range wholes {
		if err := p.addCell(l, target, scaled, wholeTimeout, p.choice.Scenarios); err != nil {
			return nil, err
		}
	}

	// The controller's share of a rolling restart is that of a shutdown and a return, for each broker in turn.
	var single []scenario.Scenario
	for _, sc := range p.choice.Scenarios {
		if !sc.Hits(scenario.EachBroker) {
			single = append(single, sc)
		}
	}
	for _, target := range standIns {
		if err := p.addCell(l, target, full, p.timeouts[0], single); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// sizeWholeClusters returns the most partitions that the machines hold, and that leave time to compare the sides.
func (p *plan) sizeWholeClusters(full harness.Shape, room machine.Info) (partitions int, limitedBy string) {
	if chosen := p.cfg.Kafka.WholePartitions; chosen > 0 {
		return min(chosen, full.Partitions), ""
	}
	least := min(fewestPartitions, full.Partitions)
	if room == (machine.Info{}) && !p.isDryRun {
		return least, ""
	}

	// The search ends on the two sizes around the limit, so the last reason is that of the next larger size.
	partitions = job.LargestSize(full.Partitions, func(partitions int) bool {
		reason := p.whyTooLarge(full, partitions, room)
		if reason == LimitedByBudget && partitions <= least {
			return true
		}
		limitedBy = cmp.Or(reason, limitedBy)
		return reason == ""
	})
	// If nothing fits, the caller's check of the fit says why.
	return cmp.Or(partitions, least), limitedBy
}

// whyTooLarge is empty for whole clusters that fit, and for a plan that fails at any size.
func (p *plan) whyTooLarge(full harness.Shape, partitions int, room machine.Info) string {
	l, err := p.migrationCells(full, partitions)
	if err != nil {
		return ""
	}
	for _, c := range l.cells {
		if lacking := shortageOf(c.needs, room); lacking != nil && c.needs.Whole != nil {
			return lacking.resource
		}
	}

	round := newForecast(p).jobs(listRound(l.cells, p.networks, 1, 1))
	rounds := min(stats.FewestToCompare, len(p.askedRounds()))
	if float64(rounds)*round.Seconds() > usableShare*p.cfg.Bench.Budget.Seconds() {
		return LimitedByBudget
	}
	return ""
}
