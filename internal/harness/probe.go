package harness

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness/clients"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// slicePartitions is the least that one Metadata request asks for.
	slicePartitions = 100
	// timePerViewed is the probe's interval for each partition in its answers. It keeps them to a few percent of a core.
	timePerViewed = 10 * time.Microsecond
	// shortestInterval keeps the probe's writes from making the controller busy.
	shortestInterval = 20 * time.Millisecond
)

// startClients starts the probe and the load, if either was asked for and there is a topic to write to.
// Otherwise it returns nil.
func (c *TestCluster) startClients(ctx context.Context, sc scenario.Scenario) (*clients.Clients, error) {
	asked := c.Shape.Config.Bench
	if !asked.Probe && asked.Load == 0 || sc.Does(scenario.DeleteTopics) {
		return nil, nil
	}

	plan := c.clientPlan(sc)
	plan.Probe = asked.Probe
	plan.Load = asked.Load
	started, err := clients.Start(ctx, plan)
	if err != nil {
		return nil, err
	}
	if asked.Load > 0 {
		wait.For(ctx, clients.LeadIn)
	}
	return started, nil
}

// clientPlan says whom clients ask, how often, and about which topics.
func (c *TestCluster) clientPlan(sc scenario.Scenario) clients.Plan {
	plan := clients.Plan{Dial: c.Fleet.Dial, Topic: c.Shape.Topology.Topics[0].Name}
	for _, name := range c.Fleet.Names(spec.RoleBroker) {
		m := c.Fleet.Member(name)
		plan.Brokers = append(plan.Brokers, clients.Broker{IDs: m.IDs, Addr: m.Kafka})
	}

	largest := 0
	for _, slice := range sliceTopics(c.watchedTopics(sc)) {
		plan.Slices = append(plan.Slices, slice.topics)
		plan.Partitions += slice.partitions
		largest = max(largest, slice.partitions)
	}

	network := c.Shape.Network
	forWrites := max(shortestInterval, 8*(network.RTT+network.Fsync))
	forViews := time.Duration(largest*len(plan.Brokers)) * timePerViewed
	plan.Interval = cmp.Or(c.Shape.Config.Bench.ProbeInterval, max(forWrites, forViews))

	// Where no broker is harmed, no view should go stale, and watching closely would only slow the recovery.
	// In a whole cluster the controller may be a broker too.
	plan.ViewInterval = plan.Interval
	if !hitsSeveralBrokers(sc) && !sc.Hits(scenario.Victim) && !c.Shape.Whole {
		plan.ViewInterval *= 10
	}
	return plan
}

func hitsSeveralBrokers(sc scenario.Scenario) bool {
	return slices.ContainsFunc(sc.Steps, func(step scenario.Step) bool {
		mayHitOthers := slices.ContainsFunc(step.Who, scenario.Selector.IsName) && step.MayHitBroker()
		return mayHitOthers || step.Hits(scenario.EachBroker, scenario.Brokers, scenario.ControllerZone, scenario.Everything)
	})
}

// watchedTopics returns the topics that a scenario can leave without a leader, or all if there are none.
func (c *TestCluster) watchedTopics(sc scenario.Scenario) []topology.Topic {
	all := c.Shape.Topology.Topics
	if hitsSeveralBrokers(sc) || c.Shape.Whole && sc.Hits(scenario.Controller) {
		return all
	}

	var ledByVictim []topology.Topic
	for _, topic := range all {
		if led, _ := topic.Holdings(c.Shape.Victim); led > 0 {
			ledByVictim = append(ledByVictim, topic)
		}
	}
	if len(ledByVictim) == 0 {
		return all
	}
	return ledByVictim
}

// A topicSlice is what one Metadata request asks for.
type topicSlice struct {
	topics     []string
	partitions int
}

func sliceTopics(topics []topology.Topic) []topicSlice {
	var all []topicSlice
	for _, topic := range topics {
		if len(all) == 0 || all[len(all)-1].partitions >= slicePartitions {
			all = append(all, topicSlice{})
		}
		last := &all[len(all)-1]
		last.topics = append(last.topics, topic.Name)
		last.partitions += topic.Assignment.Len()
	}
	return all
}

// hearClients waits until the clients have recovered too, and writes down what they saw.
func (c *TestCluster) hearClients(ctx context.Context, watchers *clients.Clients) {
	ctx, cancel := context.WithTimeout(ctx, c.afterwardsLimit())
	defer cancel()

	processes := c.Fleet.Names(spec.RoleBroker)
	var outages []clients.Outage
	for _, outage := range c.record.Outages() {
		// Clients see processes, each of which has the name of its first broker.
		if index := slices.Index(processes, Name(outage.Broker)); index >= 0 {
			outages = append(outages, clients.Outage{Broker: index, Began: outage.Began, Revived: outage.Undone})
		}
	}

	seen := watchers.Finish(ctx, c.record.FirstFault(), outages)
	c.record.Clients = &seen
}
