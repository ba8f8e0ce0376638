package record

import (
	"errors"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/trace"
)

// A Write is a small change that the harness asked for, to see whether the cluster works.
type Write struct {
	Asked  clock.Stamp
	Commit trace.Event
	// Applied is when the last live broker had the change. It is 0 if the write failed or did not reach them all.
	Applied clock.Stamp
}

// WriteLimit is how long a write may take to reach every live broker in a cluster that works.
func (c Cluster) WriteLimit() time.Duration {
	return c.FailureTimeout + 10*c.RTT
}

// SteadyFor is how long a cluster must work before it counts as steady.
// A session that a fault has cut off can last two failure timeouts.
func (c Cluster) SteadyFor() time.Duration {
	return 3*c.FailureTimeout + 20*c.RTT
}

// Prompt says whether a write reached every live broker within the write limit.
func (c Cluster) Prompt(w Write) bool {
	return w.Applied != 0 && w.Applied.Sub(w.Asked) <= c.WriteLimit()
}

// FollowWrite finds the commit of an acknowledged write, and when the live brokers had it.
func (r *Record) FollowWrite(step Step, asked clock.Stamp) (Write, error) {
	write := Write{Asked: asked}
	commit, found := r.first(step, func(e trace.Event) bool {
		return e.Commits(trace.Admin) && e.At.Sub(asked) > -r.ClockError.Here
	})
	if !found {
		return write, errors.New("waiting for the write's commit")
	}

	applied, err := r.Applied(step, commit.Position)
	write.Commit = commit
	write.Applied = applied
	return write, err
}

// SteadyFrom returns the index of the write from which a step's cluster has been steady.
// The error says why it is not steady yet.
//
// A cluster is steady once it has a live broker, none of its live brokers is fenced, and write after write
// has been prompt for long enough, with no election and no commit of the controller's own accord.
func (r *Record) SteadyFrom(step Step) (int, error) {
	if len(step.Live) == 0 {
		return 0, errors.New("no broker is live")
	}

	first, found := r.startOfLastRun(step)
	if !found {
		return 0, errors.New("waiting for writes to go through")
	}
	last := len(step.Writes) - 1
	if step.Writes[last].Applied.Sub(step.Writes[first].Applied) < r.Cluster.SteadyFor() {
		return 0, errors.New("waiting for writes to keep going through")
	}

	fenced := r.Fenced(step)
	for _, node := range step.Live {
		for _, broker := range r.Cluster.BrokersIn(processName(node)) {
			if fenced[broker] {
				return 0, fmt.Errorf("broker %d is live, but fenced", broker)
			}
		}
	}
	return first, nil
}

// startOfLastRun returns the index of the earliest write after which all writes were prompt and nothing else happened.
// That write itself may have been slow, since it may have waited for the recovery.
func (r *Record) startOfLastRun(step Step) (int, bool) {
	lastChange := r.LastChange(step)
	first := len(step.Writes)
	for first > 0 {
		write := step.Writes[first-1]
		if write.Applied == 0 || write.Commit.At < lastChange {
			break
		}
		first--
		if !r.Cluster.Prompt(write) {
			break
		}
	}
	return first, first < len(step.Writes)
}

// LastChange returns when, during a step, a controller was last elected or last wrote of its own accord.
func (r *Record) LastChange(step Step) clock.Stamp {
	var last clock.Stamp
	for e := range r.EventsOf(step) {
		if e.Kind == trace.Elected || e.OwnCommit() {
			last = max(last, e.At)
		}
	}
	return last
}
