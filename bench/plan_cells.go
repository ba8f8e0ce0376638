package bench

// This file asks each target what it can play, and whether that fits the machines.

import (
	"errors"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/job"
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
		for _, timeout := range p.timeouts {
			for _, target := range p.targetsAt(shape.Partitions) {
				if err := p.addCell(l, target, job.At(shape, p.networks[0], timeout), room); err != nil {
					return l, err
				}
			}
		}
	}
	if len(l.cells) == 0 {
		return l, p.cfg.Errorf("bench.limits", "leaves no target at any size")
	}
	return l, nil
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

func (p *plan) addCell(l *layout, target harness.Target, shape harness.Shape, room machine.Info) error {
	needs, err := target.Plan(shape)
	if _, isUsage := errors.AsType[*config.Error](err); isUsage {
		return err
	}
	if err != nil {
		return p.cfg.Errorf("bench.backends", "%s cannot run: %v", target, err)
	}
	scenarios, err := p.playableScenarios(l, target, shape)
	if err != nil {
		return err
	}

	shape.BatchesWrites = needs.BatchesWrites
	c := cell{target: target, shape: shape, scenarios: scenarios, needs: needs}
	c.about = p.describeTarget(c)
	if err := p.checkFit(c, room); err != nil {
		return err
	}
	for _, warning := range needs.Warnings {
		l.warnings.addf("%s: %s", target, warning)
	}
	l.warnOfLoad(shape, room)
	l.cells = append(l.cells, c)
	return nil
}

// playableScenarios refuses a scenario that the user has named and that the target cannot play.
// If the user has asked for all scenarios, it leaves that one out with a warning.
func (p *plan) playableScenarios(l *layout, target harness.Target, shape harness.Shape) ([]scenario.Scenario, error) {
	var playable []scenario.Scenario
	for _, sc := range p.choice.Scenarios {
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
		Embedded:   needs.Embedded,
		Unplanned:  &Unplanned{},
	}
	about.revise(needs.Report, p.cfg.Quorum)
	if len(p.timeouts) > 1 {
		about.AskedTimeoutMS = clock.Milliseconds(c.shape.Config.FailureTimeout)
	}
	return about
}

// checkFit refuses a cell that needs more memory or disk than is free. A figure of 0 in room is not known.
func (p *plan) checkFit(c cell, room machine.Info) error {
	needs := c.needs
	if room.AvailableBytes > 0 && needs.MemoryBytes > room.AvailableBytes {
		return p.tooLarge(c, "memory", needs.MemoryBytes, room.AvailableBytes)
	}
	if room.DiskFreeBytes > 0 && needs.DiskBytes > room.DiskFreeBytes {
		return p.tooLarge(c, "disk", needs.DiskBytes, room.DiskFreeBytes)
	}
	return nil
}

func (p *plan) tooLarge(c cell, resource string, needed, free int64) error {
	key := "bench.partitions"
	if p.cfg.Topology != "" {
		key = "topology"
	}
	return p.cfg.Errorf(key, "%s with %s partitions and %d broker processes needs about %s of %s, and %s is free",
		c.target, humanize.Comma(int64(c.shape.Partitions)), c.shape.Processes,
		humanize.IBytes(uint64(needed)), resource, humanize.IBytes(uint64(free)))
}

func (l *layout) warnOfLoad(shape harness.Shape, room machine.Info) {
	limit := partitionsPerCore * room.Cores
	if limit > 0 && shape.Partitions > limit && shape.Config.FailureTimeout < timeoutForLargeLoads {
		l.warnings.addf("above %s partitions on %d cores, load alone can end sessions; %s %v",
			humanize.Comma(int64(limit)), room.Cores, measure.IfFlagged, timeoutForLargeLoads)
	}
}
