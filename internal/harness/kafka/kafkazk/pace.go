package kafkazk

import (
	"time"

	"github.com/kctl/kctl/internal/harness"
)

// Pace implements harness.Target.
func (Target) Pace(shape harness.Shape) harness.Pace {
	// Ten writes are in flight, and each partition takes a few round trips.
	oneByOne := 400*time.Microsecond + (shape.Network.RTT+shape.Network.Fsync)/3
	pace := harness.Pace{
		Start:             20*time.Second + shape.ForEachPartition(oneByOne),
		Upkeep:            1500 * time.Millisecond,
		Drain:             shape.ForEachReplicaOfABroker(oneByOne),
		Refill:            time.Second + shape.ForEachReplicaOfABroker(oneByOne*5/4),
		Takeover:          300*time.Millisecond + shape.ForEachPartition(oneByOne/5),
		ControllerRestart: 6*time.Second + shape.ForEachPartition(200*time.Microsecond),
		StoreRestart:      3 * time.Second,
		KeepsTitle:        true,
	}

	if shape.Replicas/len(shape.Brokers) < warmReplicas {
		exercise := pace.Drain + pace.Refill
		pace.Start += time.Duration(shape.Config.Quorum) * exercise
		pace.ControllerRestart += exercise
	}
	return pace
}
