package bench

import (
	"context"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
)

// runTrial plays a scenario, and adds its figures to t, which says what was run.
func runTrial(ctx context.Context, rig *harness.TestCluster, t Trial, sc scenario.Scenario, pause time.Duration) (Trial, Unplanned, error) {
	o, err := rig.Trial(ctx, sc, pause)
	usage := func(role spec.Role) RoleUsage {
		return RoleUsage{CPUMS: clock.Milliseconds(o.Usage[role].CPU), PeakRSSBytes: o.Usage[role].PeakRSS}
	}
	t.Phases, t.MergedPhases, t.Flags = Phases(o.Phases), o.Merged, o.Flags
	if t.Recovered = new(err == nil && !o.Stuck); t.Network != "" && t.Network != "loopback" {
		t.ControllerZone, t.StoreLeaderZone = o.ControllerZone, o.StoreZone
	}
	t.TotalMS, t.ClockErrorMS = t.Phases.Detect+t.Phases.Recovery(), clock.Milliseconds(o.ClockError)
	t.EpochBefore, t.EpochAfter, t.StaleRejected, t.StepDownMS = o.EpochBefore, o.EpochAfter, o.StaleRejected, o.StepDownMS
	t.PartitionsChanged, t.PartitionsOffline, t.PartitionsUnderMinISR = o.Changed, o.Offline, o.UnderMinISR
	for _, hit := range o.Worst {
		t.WorstTopics = append(t.WorstTopics, TopicHit(hit))
	}
	for _, span := range o.Spans {
		t.Timeline = append(t.Timeline, Span(span))
	}
	if o.Felt != nil && rig.Shape.Config.Bench.Probe {
		t.Client = clientFigures(*o.Felt)
	}
	if o.Felt != nil && rig.Shape.Config.Bench.Load > 0 {
		t.Load = loadFigures(rig.Shape.Config.Bench.Load, o.Felt.Load)
	}
	t.PartitionsLeaderless, t.LeaderlessMS = o.Leaderless, o.LeaderlessMS
	t.LeaderlessPartitionSeconds = o.LeaderlessPartitionMS / 1000
	t.LeavingMS, t.RejoiningMS = o.LeavingMS/float64(t.Brokers), o.RejoiningMS/float64(t.Brokers)
	t.Resources = Resources{
		Controller: usage(spec.RoleController), Broker: usage(spec.RoleBroker), Store: usage(spec.RoleStore),
		StoreBytesWritten: o.StoreBytes, BrokerBytesSent: o.BrokerBytes, DiskBytes: rig.Fleet.DiskUsage(), Switch: switchUsage(o.Switch),
	}
	t.ControllerPeakRSSBytes = t.Resources.Controller.PeakRSSBytes
	return t, Unplanned(o.Unplanned), err
}
