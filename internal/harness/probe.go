package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness/clients"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// slicePartitions is the least that one Metadata request asks for.
	slicePartitions = 100
	// timePerViewed keeps the probe's answers to a few percent of a core.
	timePerViewed = 10 * time.Microsecond
)

// clientPlan has a probe watch the topics that the faults can leave without a leader.
func (r *TestCluster) clientPlan(probe bool, load int, sc scenario.Scenario) clients.Plan {
	s, victimAlone := r.Shape, !sc.Hits(scenario.EachBroker, scenario.Brokers, scenario.ControllerZone, scenario.Everything)
	plan := clients.Plan{Dial: r.Fleet.Dial, Topic: s.Topology.Topics[0].Name, Probe: probe, Load: load}
	for _, name := range r.Fleet.Names(spec.RoleBroker) {
		m := r.Fleet.Member(name)
		plan.Brokers = append(plan.Brokers, clients.Broker{IDs: m.IDs, Addr: m.Kafka})
	}
	watched := slices.DeleteFunc(slices.Clone(s.Topology.Topics), func(t topology.Topic) bool {
		led, _ := t.Holdings(s.Victim)
		return victimAlone && led == 0
	})
	if len(watched) == 0 {
		watched = s.Topology.Topics
	}
	size, largest := slicePartitions, 0
	for _, t := range watched {
		if size >= slicePartitions {
			plan.Slices, size = append(plan.Slices, nil), 0
		}
		last := len(plan.Slices) - 1
		plan.Slices[last], size = append(plan.Slices[last], t.Name), size+t.Assignment.Len()
		plan.Partitions, largest = plan.Partitions+t.Assignment.Len(), max(largest, size)
	}
	// The writes must leave the controller mostly idle.
	plan.Interval = cmp.Or(s.Config.Bench.ProbeInterval,
		max(20*time.Millisecond, 8*(s.Network.RTT+s.Network.Fsync), time.Duration(largest*len(plan.Brokers))*timePerViewed))
	// Where no broker is struck, no view should go stale, and watching closely would only slow the recovery.
	if plan.ViewInterval = plan.Interval; victimAlone && !sc.Hits(scenario.Victim) {
		plan.ViewInterval *= 10
	}
	return plan
}

// startClients starts none where there is no topic to write to.
func (t *trial) startClients(ctx context.Context, sc scenario.Scenario) (err error) {
	b := t.Shape.Config.Bench
	if !b.Probe && b.Load == 0 || sc.Does(scenario.DeleteTopics) {
		return nil
	}
	if t.clients, err = clients.Start(ctx, t.clientPlan(b.Probe, b.Load, sc)); err == nil && b.Load > 0 {
		wait.For(ctx, clients.LeadIn)
	}
	return err
}

func (t *trial) stopClients() {
	if t.clients != nil {
		t.clients.Close()
		t.clients = nil
	}
}

// hearClients gives them a while longer than the cluster took.
func (t *trial) hearClients(ctx context.Context) {
	if t.clients == nil || t.Stuck {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*t.calm()+2*time.Second)
	defer cancel()
	felt := t.clients.Finish(ctx, t.origin, t.outages())
	if t.Felt = &felt; felt.Behind > felt.Interval {
		t.Flags = append(t.Flags, fmt.Sprintf("the clients fell %v behind their own schedule", felt.Behind.Round(time.Millisecond)))
	}
	if felt.StillDown {
		t.Flags = append(t.Flags, "the clients were still waiting when they were stopped, so their figures are lower bounds")
	}
}

// outages says when each broker was down.
func (t *trial) outages() (all []clients.Outage) {
	blows, released := t.Injections()[t.earlierBlows:], trace.Only(trace.Released, t.events)
	for broker, name := range t.Fleet.Names(spec.RoleBroker) {
		for i, b := range blows {
			o := clients.Outage{Broker: broker, Began: b.At, Revived: undoing(b, blows[i+1:])}
			switch {
			case b.Process != name:
			case b.Action == scenario.Kill || b.Action == scenario.Pause || b.Action == scenario.Isolate:
				all = append(all, o)
			case b.Action == scenario.Stop:
				if i := slices.IndexFunc(released, func(e trace.Event) bool { return Name(e.Broker) == name && e.At > b.At }); i >= 0 {
					o.Began = released[i].At
					all = append(all, o)
				}
			}
		}
	}
	return all
}
