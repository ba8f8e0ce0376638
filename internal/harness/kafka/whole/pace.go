package whole

import (
	"cmp"
	"time"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
)

// Pace implements harness.Target.
func (t Target) Pace(shape harness.Shape) harness.Pace {
	// All brokers work at once, so they take the longer the more of them share a core.
	// The times below are those of four brokers on two cores.
	brokers := len(shape.Brokers)
	crowding := max(float64(brokers)/float64(cmp.Or(shape.Cores, 2)), 1) / 2
	shared := func(d time.Duration) time.Duration { return time.Duration(crowding * float64(d)) }
	perReplica := func(each time.Duration) time.Duration { return shared(shape.ForEachReplicaOfABroker(each)) }

	if t.onZooKeeper() {
		pace := harness.Pace{
			Start:        6*time.Second + shared(14*time.Second) + perReplica(17*time.Millisecond),
			Upkeep:       4*time.Second + perReplica(2*time.Millisecond),
			Drain:        3*time.Second + perReplica(4*time.Millisecond),
			Refill:       6*time.Second + perReplica(5*time.Millisecond),
			StoreRestart: 3 * time.Second,
			KeepsTitle:   true,
		}
		// The controller is one of the brokers.
		pace.Takeover = pace.Drain
		pace.ControllerRestart = pace.Refill
		return pace
	}
	return harness.Pace{
		Start:             8*time.Second + shared(18*time.Second) + perReplica(10*time.Millisecond),
		Upkeep:            3*time.Second + perReplica(time.Millisecond),
		Drain:             3*time.Second + perReplica(1500*time.Microsecond),
		Refill:            6*time.Second + perReplica(3*time.Millisecond),
		ControllerRestart: 3 * time.Second,
		ControllerTimeout: serverconf.OnKRaft(shape.Config).ControllerTimeout(),
		KeepsTitle:        true,
	}
}
