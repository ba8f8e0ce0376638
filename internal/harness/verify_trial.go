package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// verify audits the cluster, and checks it against all that it has acknowledged. It is not timed.
func (c *TestCluster) verify(ctx context.Context, sc scenario.Scenario) (*Audit, error) {
	// The events are read first, so that nothing is demanded of the audit that happened after it.
	if err := c.readEvents(ctx); err != nil {
		return nil, err
	}
	demanded := c.acknowledged
	demanded.epoch = c.record.Timed()[0].Leaders.Epoch
	if sc.Awaits(scenario.NewController) && !c.record.TimedOut() {
		demanded.epoch++
	}

	audit, err := c.Subject.Audit(ctx)
	// And they are read again, so that the record explains whatever the audit has seen.
	observeErr := c.observe(ctx)
	if err := errors.Join(err, observeErr); err != nil {
		return nil, fmt.Errorf("verify: %w", err)
	}
	if c.record.EpochAfter == 0 {
		c.record.EpochAfter = audit.Epoch
	}

	violations := errors.Join(
		demanded.check(audit, c.Shape.Topology),
		audit.Check(c.Fleet.Live()),
		CheckFenced(c.record.Events, c.record.Injections, c.record.ClockError.Hosts),
	)
	if violations != nil {
		return nil, fmt.Errorf("%w: %w", ErrViolation, violations)
	}
	return audit, nil
}

// acknowledged is what a cluster has said that it stored, since its topics were created.
type acknowledged struct {
	// epoch is the least that the controller may have.
	epoch int64
	// write is the number of the last [Subject.Write].
	write int64
	// partitionWrites counts creations and changes. Each leaves its mark in a partition's epoch.
	partitionWrites int64
}

// check says how an audit falls short of the topology, or of what was acknowledged.
func (want acknowledged) check(a *Audit, created *topology.Topology) error {
	var writes int64
	for _, topic := range created.Topics {
		topicWrites, err := checkTopic(a, topic)
		if err != nil {
			return err
		}
		writes += topicWrites
	}

	switch {
	case len(a.Topics) != len(created.Topics):
		return fmt.Errorf("the store has %d topics, not %d", len(a.Topics), len(created.Topics))
	case a.Epoch < want.epoch:
		return fmt.Errorf("the controller's epoch is %d, and must be at least %d", a.Epoch, want.epoch)
	case writes < want.partitionWrites:
		return fmt.Errorf("the store has lost %d of %d acknowledged changes to partitions",
			want.partitionWrites-writes, want.partitionWrites)
	case a.Write < want.write:
		return errors.New("the store has lost the write that was acknowledged just before the fault")
	}
	return nil
}

// checkTopic compares a topic's replicas with those it was created with, and counts the writes to its partitions.
func checkTopic(a *Audit, want topology.Topic) (writes int64, err error) {
	partitions, stored := a.Topics[want.Name]
	if !stored {
		return 0, fmt.Errorf("the store has lost topic %s", want.Name)
	}

	sizes := want.Assignment.Sizes
	unread := want.Assignment.Replicas
	count := 0
	for index, got := range partitions {
		count++
		if count > len(sizes) {
			continue
		}
		replicas := unread[:sizes[count-1]]
		unread = unread[len(replicas):]
		if !slices.Equal(got.Replicas, replicas) {
			return 0, fmt.Errorf("partition %s/%d has the replicas %v, not %v", want.Name, index, got.Replicas, replicas)
		}
		writes += int64(got.Epoch) + 1
	}
	if count != len(sizes) {
		return 0, fmt.Errorf("topic %s has %d partitions, not %d", want.Name, count, len(sizes))
	}
	return writes, nil
}

// checkStep looks for what a controller must not do on the way to a step's milestones.
func checkStep(r *record.Record, step record.Step) error {
	switch {
	case step.Awaits(scenario.Released):
		return checkShutdown(r, step)
	case step.Awaits(scenario.SteppedDown):
		return checkZombie(r, step)
	default:
		return nil
	}
}

// checkShutdown checks that a controlled shutdown took no partition from clients.
func checkShutdown(r *record.Record, step record.Step) error {
	// A controller neither waits for a fenced broker nor elects it, so it cannot be blamed beside another fault.
	if r.LostSessionOrController(step) || !othersAreHealthy(r, step) {
		return nil
	}

	recovery, err := r.Recovery(step)
	if err != nil {
		return err
	}
	drain := recovery.Decisions[0]

	// Only a partition with no other replica has to go without a leader.
	var led, sole int
	for _, topic := range r.Cluster.Topology.Topics {
		topicLed, topicSole := topic.Holdings(drain.Broker)
		led += topicLed
		sole += topicSole
	}
	if drain.Offline > sole {
		return fmt.Errorf("the controlled shutdown of broker %d left %d partitions that have other replicas without a leader",
			drain.Broker, drain.Offline-sole)
	}

	// Kafka's controller on ZooKeeper waits for no broker, by design.
	releasedEarly := recovery.Applied.Sub(recovery.Released) > r.ClockError.Hosts
	if led > 0 && releasedEarly && !drain.Interleaved {
		return fmt.Errorf("broker %d was let go before the others knew the new leaders of its partitions", drain.Broker)
	}
	return nil
}

// othersAreHealthy says whether every other broker was live and in sync, as far as the earlier steps show.
func othersAreHealthy(r *record.Record, shutdown record.Step) bool {
	for _, step := range r.Steps {
		revivedBroker := step.Do.Revives() && len(r.Cluster.BrokersIn(step.Processes...)) > 0
		if step.Do.Emulated() || revivedBroker && !step.Awaits(scenario.InSync) {
			return false
		}
	}
	return len(shutdown.Live) == len(r.Cluster.Names(spec.RoleBroker))-1
}

// checkZombie checks that nobody accepted anything from a deposed controller once it was resumed.
func checkZombie(r *record.Record, step record.Step) error {
	for _, e := range r.ZombieEvents(step) {
		switch e.Kind {
		case trace.Committed:
			return fmt.Errorf("%w: the store accepted a deposed controller's write", ErrViolation)
		case trace.Applied:
			return fmt.Errorf("%w: a broker accepted a deposed controller's update", ErrViolation)
		case trace.Abandoned:
			return errors.New("the store did not answer the deposed controller's write, so its refusal was not tested")
		}
	}
	return nil
}
