package harness

import (
	"cmp"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/harness/scenario"
)

// A Pace is a rough guess at how long a target works on one shape, on two cores.
// It only forecasts how long a run will take. No figure of a trial comes from it.
type Pace struct {
	// Start lasts until the cluster serves its topics, and is ready for its warm-up.
	Start time.Duration
	// Upkeep is the settling and the audit around every trial.
	Upkeep time.Duration
	// Drain takes one broker out of every ISR, and Refill starts it again and puts it back.
	Drain, Refill time.Duration
	// Takeover is a new controller's work, and ControllerRestart the return of the old one.
	Takeover, ControllerRestart time.Duration
	// StoreRestart is the return of a member of the store.
	StoreRestart time.Duration
	// ControllerTimeout is 0 unless a dead controller is noticed at another time than the failure timeout.
	ControllerTimeout time.Duration
	// KeepsTitle says that a controller which loses only its brokers leads on, so that such a step lasts until the limit.
	KeepsTitle bool
}

// Trial guesses all the time that one trial of a scenario takes.
func (p Pace) Trial(sc scenario.Scenario, shape Shape) time.Duration {
	var steps time.Duration
	for _, step := range sc.Steps {
		steps += step.After + p.timeoutsOf(step, shape) + p.workOf(step, shape)
	}
	if sc.Hits(scenario.EachBroker) {
		steps *= time.Duration(len(shape.Brokers))
	}
	return p.Upkeep + steps
}

// timeoutsOf is the time for which a step waits on timers.
func (p Pace) timeoutsOf(step scenario.Step, shape Shape) time.Duration {
	timeout := shape.Config.FailureTimeout
	if step.SelectsOnly(scenario.Controller) {
		timeout = cmp.Or(p.ControllerTimeout, timeout)
	}

	var waits time.Duration
	if step.Do.Fault() && step.Do != scenario.Stop {
		waits += timeout
	}
	if step.Hits(scenario.StoreLeader, scenario.Everything) && step.Do.TakesDown() {
		waits += timeout
	}
	if step.Awaits(scenario.Steady, scenario.Resigned) {
		waits += 3 * timeout
	}
	if p.KeepsTitle && step.Hits(scenario.Controller) && slices.Contains(step.From, scenario.Brokers) {
		waits += shape.RecoveryLimit
	}
	return waits
}

func (p Pace) workOf(step scenario.Step, shape Shape) time.Duration {
	brokers := time.Duration(len(shape.Brokers))

	var work time.Duration
	switch {
	case step.Do == scenario.CreateTopics, step.Do == scenario.DeleteTopics:
		work += p.Drain
	case !step.Do.TakesDown():
	case step.Hits(scenario.Everything, scenario.Brokers):
		work += brokers*p.Drain + p.Refill
	case step.Hits(scenario.ControllerZone):
		work += (brokers+2)/3*p.Drain + p.Refill
	case step.Hits(scenario.Victim, scenario.EachBroker):
		work += p.Drain + p.Refill
	}

	if step.Awaits(scenario.NewController) {
		work += p.Takeover + p.ControllerRestart
	}
	if step.Do.EndsProcess() && step.Hits(scenario.StoreLeader, scenario.StoreFollower, scenario.Everything) {
		work += p.StoreRestart
	}
	return work
}

// ForEachPartition multiplies a time by the shape's partitions.
func (s Shape) ForEachPartition(each time.Duration) time.Duration {
	return time.Duration(s.Partitions) * each
}

// ForEachReplicaOfABroker multiplies a time by the replicas that a broker has on average.
func (s Shape) ForEachReplicaOfABroker(each time.Duration) time.Duration {
	return time.Duration(s.Replicas/len(s.Brokers)) * each
}
