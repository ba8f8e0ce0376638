package local

import (
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
)

const (
	heartbeatFlag = "heartbeat-interval"
	electionFlag  = "election-timeout"

	// stockElection is etcd's default election timeout.
	stockElection = time.Second
	// roundTripsPerElection is the least that etcd's guide to tuning allows.
	roundTripsPerElection = 10
)

// advise adds what `kctl tune` needs to the report of a local etcd.
func (t tuning) advise(r *backend.Report) {
	r.Timers = map[string]string{
		heartbeatFlag: fmt.Sprint(t.heartbeat().Milliseconds()),
		electionFlag:  fmt.Sprint(t.Election.Milliseconds()),
	}
	r.Rollout = t.rollout()
	r.Objection = t.objection
}

// rollout orders the two flags so that, while members differ, every leader's heartbeat interval
// stays well inside every follower's election timeout.
func (t tuning) rollout() []backend.RolloutStep {
	const where = "every etcd member, as a flag"
	heartbeat := backend.RolloutStep{Where: where, Prefix: "--", Keys: []string{heartbeatFlag}}
	election := backend.RolloutStep{
		Where:  where,
		Prefix: "--",
		Keys:   []string{electionFlag},
		Note:   fmt.Sprintf("etcd then grants no client a lease under %v.", t.shortestLease()),
	}

	if t.Election > stockElection {
		heartbeat.Note = "It comes last, or a member with the old election timeout could give up on its leader."
		return []backend.RolloutStep{election, heartbeat}
	}
	heartbeat.Note = "It comes first, so that any leader's heartbeats suit the new election timeout."
	return []backend.RolloutStep{heartbeat, election}
}

// shortestLease is one and a half election timeouts, which etcd rounds up to whole seconds.
func (t tuning) shortestLease() time.Duration {
	return (t.Election*3/2 + time.Second - 1).Truncate(time.Second)
}

// objection says why the election timeout is too short for the conditions, and is empty if it is not.
func (t tuning) objection(c backend.Conditions) string {
	switch {
	case t.Election < roundTripsPerElection*c.RoundTrip:
		return fmt.Sprintf("etcd needs an election timeout of %d round trips of %v, and kctl gives it %v",
			roundTripsPerElection, c.RoundTrip, t.Election)
	case t.Election < c.Pause+t.heartbeat():
		return fmt.Sprintf("a pause of %v after a heartbeat interval of %v outlasts the election timeout of %v "+
			"that kctl gives etcd", c.Pause, t.heartbeat(), t.Election)
	}
	return ""
}
