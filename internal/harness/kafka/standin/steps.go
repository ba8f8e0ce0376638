package standin

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/scenario"
)

// Refuse says why a scenario cannot be played on real Kafka's controllers, or returns nil.
func Refuse(shape harness.Shape, sc scenario.Scenario) error {
	for i, step := range sc.Steps {
		if !canFollow(step) {
			return fmt.Errorf("real Kafka runs only shutdown, crash, failover, rolling, store-failover, "+
				"the faults of a network, and files made of their steps; step %d (%s) is not one of those", i+1, step.Do)
		}
	}
	if sc.Hits(scenario.EachBroker) && !sc.Does(scenario.Start) {
		return errors.New("real Kafka's controller is watched through its brokers, so each must be started again")
	}
	if shape.Processes < len(shape.Brokers) {
		return harness.ErrSharedProcesses
	}
	return nil
}

// canFollow says whether Kafka's records, its log lines and the stand-ins' trace show a step's milestones.
// They do where one thing happens at a time, so every step needs a milestone.
func canFollow(step scenario.Step) bool {
	oneBroker := step.SelectsOnly(scenario.Victim, scenario.EachBroker)

	switch {
	case step.Do.Emulated() && awaitsOnly(step, scenario.Steady):
		return true
	case step.Do == scenario.Stop:
		return oneBroker && awaitsOnly(step, scenario.Released)
	case step.Do == scenario.Start:
		return oneBroker && awaitsOnly(step, scenario.InSync)
	case step.Do == scenario.Kill && oneBroker:
		return awaitsOnly(step, scenario.Fenced)
	case step.Do == scenario.Kill:
		return hitsOnlyLeaders(step) && awaitsOnly(step, scenario.NewController)
	case step.Do == scenario.Isolate:
		return step.SelectsOnly(scenario.Controller, scenario.ControllerZone) && step.Awaits(scenario.NewController)
	default:
		return false
	}
}

func awaitsOnly(step scenario.Step, milestone scenario.Milestone) bool {
	return slices.Equal(step.Until, []scenario.Milestone{milestone})
}

// hitsOnlyLeaders says whether a step is for the controller, alone or with the store's leader.
func hitsOnlyLeaders(step scenario.Step) bool {
	for _, who := range step.Who {
		if who != scenario.Controller && who != scenario.StoreLeader {
			return false
		}
	}
	return step.Selects(scenario.Controller)
}
