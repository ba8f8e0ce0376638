package bench

// This file asks each target what it can play.

import (
	"errors"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/measure"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/input/config"
)

// A large load keeps every core busy for long enough to starve heartbeats.
const (
	partitionsPerCore    = 100_000
	timeoutForLargeLoads = 3 * time.Second
)

// A cell is one target at one size and one failure timeout. It gets a job in every round, on every network.
type cell struct {
	target harness.Target
	// shape is on the first of the plan's networks.
	shape harness.Shape
	// asked is the plan's timeout that the cell belongs to. The target may run at its default instead.
	asked config.Timeout
	// scenarios are those that the target can play.
	scenarios []scenario.Scenario
	needs     harness.Needs
	// about is the cell's entry in the manifest, as far as it is known before a cluster has run.
	about Target
}

// A layout is the plan's cells at one number of broker processes.
type layout struct {
	cells    []cell
	warnings warnings
	// wantsOwnProcesses says that some scenario was refused because brokers share processes.
	wantsOwnProcesses bool
}

// chooseCells gives each broker a process of its own if a scenario or a target needs that,
// unless the user has said how many processes there are, or there is no room for more.
func (p *plan) chooseCells(shapes []harness.Shape, room machine.Info) (*layout, error) {
	if p.isMigration() {
		return p.layOutMigration(shapes[0], room)
	}
	shared, sharedErr := p.layOut(shapes, p.cfg.Bench.BrokerProcesses, room)
	if !shared.wantsOwnProcesses || p.cfg.IsSet("bench.broker_processes") {
		return shared, sharedErr
	}
	separate, separateErr := p.layOut(shapes, len(shapes[0].Brokers), room)
	if separateErr != nil && sharedErr == nil {
		return shared, nil
	}
	return separate, separateErr
}

// layOut makes a cell for each shape, timeout and target, in that order.
// Beside an error, it returns the layout as far as it has got.
func (p *plan) layOut(shapes []harness.Shape, brokerProcesses int, room machine.Info) (*layout, error) {
	l := &layout{}
	for _, shape := range shapes {
		// The victim needs one process, and the other brokers at least one more.
		shape.Processes = min(len(shape.Brokers), max(brokerProcesses, 2))
		for _, asked := range p.timeouts {
			if err := p.addCompared(l, shape, asked, room); err != nil {
				return l, err
			}
		}
	}
	if len(l.cells) == 0 {
		return l, p.cfg.Errorf("bench.limits", "leaves no target at any size")
	}
	return l, nil
}

// addCompared adds a cell for each target that runs at one size and one of the plan's timeouts.
func (p *plan) addCompared(l *layout, shape harness.Shape, asked config.Timeout, room machine.Info) error {
	for _, target := range p.targetsAt(shape.Partitions) {
		timeout, runs := p.timeoutFor(target, asked)
		if !runs {
			continue
		}
		if err := p.addCell(l, target, shape, timeout, p.choice.Scenarios); err != nil {
			return err
		}

		added := &l.cells[len(l.cells)-1]
		added.asked = asked
		if err := p.checkFit(*added, room); err != nil {
			return err
		}
		l.warnOfLoad(added.shape, room)
	}
	return nil
}

// targetsAt leaves out the targets that the user has limited to fewer partitions.
func (p *plan) targetsAt(partitions int) []harness.Target {
	var within []harness.Target
	for _, target := range p.choice.Targets {
		limit, limited := p.choice.Limits[target.String()]
		if !limited || partitions <= limit {
			within = append(within, target)
		}
	}
	return within
}

func (p *plan) addCell(
	l *layout, target harness.Target, shape harness.Shape, timeout config.Timeout, wanted []scenario.Scenario,
) error {
	shape = p.shapeAt(shape, target, timeout)
	needs, err := target.Plan(shape)
	if _, isUsage := errors.AsType[*config.Error](err); isUsage {
		return err
	}
	if err != nil {
		return p.cfg.Errorf("bench.backends", "%s cannot run: %v", target, err)
	}
	scenarios, err := p.playableScenarios(l, target, shape, wanted)
	if err != nil {
		return err
	}

	shape.BatchesWrites = needs.BatchesWrites
	shape.FixedElection = needs.FixedElection
	shape.Whole = needs.Whole != nil
	c := cell{target: target, shape: shape, asked: timeout, scenarios: scenarios, needs: needs}
	c.about = p.describeTarget(c)
	for _, warning := range needs.Warnings {
		l.warnings.addf("%s: %s", target, warning)
	}
	l.cells = append(l.cells, c)
	return nil
}

// playableScenarios refuses a scenario that the user has named and that the target cannot play.
// If the user has asked for all scenarios, it leaves that one out with a warning.
func (p *plan) playableScenarios(
	l *layout, target harness.Target, shape harness.Shape, wanted []scenario.Scenario,
) ([]scenario.Scenario, error) {
	var playable []scenario.Scenario
	for _, sc := range wanted {
		why := whyUnplayable(target, shape, sc)
		if why == nil {
			playable = append(playable, sc)
			continue
		}
		if errors.Is(why, harness.ErrSharedProcesses) {
			l.wantsOwnProcesses = true
		}
		if !p.choice.All {
			return nil, p.cfg.Errorf("bench.scenarios", "%s cannot run on %s: %s", sc.Name, target, why)
		}
		l.warnings.addf("%s is left out on %s: %s", sc.Name, target, why)
	}
	return playable, nil
}

func whyUnplayable(target harness.Target, shape harness.Shape, sc scenario.Scenario) error {
	sc, err := shape.InWords(sc)
	if err != nil {
		return err
	}
	if sc.NeedsStandby() && shape.Config.Quorum == 1 {
		return errors.New("a quorum of 1 has no standby")
	}
	return target.Refuse(shape, sc)
}

func (p *plan) describeTarget(c cell) Target {
	needs := c.needs
	about := Target{
		Backend:    needs.Backend,
		Mode:       needs.Mode,
		Partitions: c.shape.Partitions,
		Name:       c.target.String(),
		Title:      needs.Title,
		Liveness:   needs.Liveness,
		ModelOf:    needs.ModelOf,
		NoElection: needs.NoElection,
		Embedded:   needs.Embedded,
		OwnTimers:  c.shape.Config.Kafka.OwnTimers,
		Unplanned:  &Unplanned{},
	}
	if about.OwnTimers {
		about.ControllerTimeoutMS = clock.Milliseconds(needs.ControllerTimeout)
	}
	about.revise(needs.Report, p.cfg.Quorum)
	if len(p.timeouts) > 1 {
		about.AskedTimeoutMS = clock.Milliseconds(c.shape.Config.FailureTimeout)
	}
	return about
}

func (l *layout) warnOfLoad(shape harness.Shape, room machine.Info) {
	limit := partitionsPerCore * room.Cores
	if limit > 0 && shape.Partitions > limit && shape.Config.FailureTimeout < timeoutForLargeLoads {
		l.warnings.addf("above %s partitions on %d cores, load alone can end sessions; %s %v",
			thousands(limit), room.Cores, measure.IfFlagged, timeoutForLargeLoads)
	}
}
