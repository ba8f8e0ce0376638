package local

import (
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
)

func TestRolloutNeverHasAHeartbeatNearAnElectionTimeout(t *testing.T) {
	firstFlags := map[time.Duration]string{
		500 * time.Millisecond: "heartbeat-interval",
		5 * time.Second:        "election-timeout",
	}
	for election, want := range firstFlags {
		steps := tuning{Election: election}.rollout()
		if len(steps) != 2 || steps[0].Keys[0] != want {
			t.Errorf("an election timeout of %v is set by %+v, want %s first", election, steps, want)
		}
	}
}

func TestAdviceNamesTheShortestLeaseThatEtcdWillGrant(t *testing.T) {
	leases := map[time.Duration]time.Duration{
		500 * time.Millisecond: time.Second,
		2 * time.Second:        3 * time.Second,
		5 * time.Second:        8 * time.Second,
	}
	for election, want := range leases {
		got := tuning{Election: election}.shortestLease()
		if got != want {
			t.Errorf("at an election timeout of %v the shortest lease is %v, want %v", election, got, want)
		}
	}
}

func TestElectionTimeoutMustCoverThePauseAndTenRoundTrips(t *testing.T) {
	unsafe := map[backend.Conditions]bool{
		{RoundTrip: 50 * time.Millisecond}: false,
		{RoundTrip: 51 * time.Millisecond}: true,
		{Pause: 450 * time.Millisecond}:    false,
		{Pause: 451 * time.Millisecond}:    true,
	}
	for conditions, want := range unsafe {
		objection := tuning{Election: 500 * time.Millisecond}.objection(conditions)
		if (objection != "") != want {
			t.Errorf("under %+v the objection is %q", conditions, objection)
		}
	}
}
