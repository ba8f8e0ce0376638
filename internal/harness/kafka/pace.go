package kafka

import (
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
)

// Pace implements harness.Target. Most of it is the warming up of each JVM that starts.
func (Target) Pace(shape harness.Shape) harness.Pace {
	// A broker is registered again only once its old session has expired.
	session := shape.Config.FailureTimeout
	return harness.Pace{
		Start:             22*time.Second + 3*session + shape.ForEachPartition(220*time.Microsecond),
		Upkeep:            1200 * time.Millisecond,
		Drain:             shape.ForEachReplicaOfABroker(25 * time.Microsecond),
		Refill:            session + shape.ForEachReplicaOfABroker(50*time.Microsecond),
		ControllerRestart: 10*time.Second + session + shape.ForEachPartition(150*time.Microsecond),
		ControllerTimeout: serverconf.OnKRaft(shape.Config).ControllerTimeout(),
		KeepsTitle:        true,
	}
}
