package own

import (
	"time"

	"github.com/kctl/kctl/internal/harness"
)

// Pace implements harness.Target. A run's elapsed_ms and cluster_start_ms show how well its figures fit.
func (t Target) Pace(shape harness.Shape) harness.Pace {
	write := shape.Network.RTT + shape.Network.Fsync
	pace := harness.Pace{
		Start:             800*time.Millisecond + 50*write,
		Upkeep:            400*time.Millisecond + 10*write,
		Drain:             4 * write,
		Refill:            100*time.Millisecond + 10*write,
		Takeover:          4 * write,
		ControllerRestart: 100*time.Millisecond + 10*write,
		StoreRestart:      500 * time.Millisecond,
	}
	if t.runsOnJVM() {
		pace.Start += 2 * time.Second
		pace.Upkeep += 200 * time.Millisecond
		pace.StoreRestart += 2 * time.Second
	}

	if t.Mode.Pull {
		pace.Start += shape.ForEachPartition(4 * time.Microsecond)
		pace.Upkeep += shape.ForEachPartition(3 * time.Microsecond)
		pace.Drain += shape.ForEachReplicaOfABroker(time.Microsecond)
		pace.Refill += shape.ForEachReplicaOfABroker(2 * time.Microsecond)
		return pace
	}

	pace.Start += shape.ForEachPartition(40 * time.Microsecond)
	pace.Upkeep += shape.ForEachPartition(15 * time.Microsecond)
	pace.Refill += shape.ForEachReplicaOfABroker(30 * time.Microsecond)
	if !t.Mode.Waves {
		pace.Drain += shape.ForEachReplicaOfABroker(20 * time.Microsecond)
		pace.Takeover += shape.ForEachPartition(6 * time.Microsecond)
		return pace
	}

	// Ten writes are in flight, and each partition takes a few round trips.
	oneByOne := 500*time.Microsecond + write/3
	pace.Drain += shape.ForEachReplicaOfABroker(oneByOne)
	pace.Takeover += shape.ForEachPartition(70*time.Microsecond + write/200)
	if t.warmsUpBySeeding(shape) {
		pace.Start += shape.ForEachPartition(oneByOne)
	}
	return pace
}
