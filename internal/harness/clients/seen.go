package clients

import (
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
)

// LeadIn is how long a load runs before the fault. The writes of that time count towards its latencies.
const LeadIn = time.Second

// A Stretch is a span of time.
type Stretch struct{ From, To clock.Stamp }

// Length is 0 for the zero Stretch.
func (s Stretch) Length() time.Duration { return s.To.Sub(s.From) }

func longer(a, b Stretch) Stretch {
	if b.Length() > a.Length() {
		return b
	}
	return a
}

// An Outage is a time in which a broker does not serve. It ends with the broker's first answer after it is revived.
type Outage struct {
	// Broker is an index into the plan's brokers.
	Broker int
	Began  clock.Stamp
	// Revived is 0 if the broker never was.
	Revived clock.Stamp
}

// Seen is what the clients saw of a fault.
type Seen struct {
	// Interval is the time between two writes of the probe.
	Interval time.Duration
	// NoWrite is the longest stretch in which no write of the probe succeeded.
	NoWrite Stretch
	// Stale is the longest stretch in which a live broker named a dead leader.
	Stale Stretch
	// PartitionSeconds adds up the time that each partition had no leader, or a dead one.
	PartitionSeconds float64
	// Lateness is the most that a request was sent late.
	Lateness time.Duration
	// StillDown says that the clients had not recovered when they were stopped.
	StillDown bool
	Load      Load
}

// Load is what became of the load's writes. Each has succeeded, has failed, or is waiting.
type Load struct {
	Writes, Failed, Waiting int
	// Latencies has, in rising order, the latency of each write that succeeded and the wait so far of each
	// write that is waiting.
	Latencies []time.Duration
	// ShortestWait is the wait of the youngest write that is waiting. Latencies from there up are lower bounds.
	ShortestWait time.Duration
	// BeforeFault has the latencies of the writes that ended before the fault, in rising order.
	BeforeFault []time.Duration
}

// A timeline has the three moments that a log is measured by, in their order.
type timeline struct {
	fault     clock.Stamp
	recovered clock.Stamp // when the cluster had recovered by its own account
	now       clock.Stamp
}

// measure says what the clients saw from the fault until now.
func (l log) measure(plan Plan, outages []Outage, t timeline) Seen {
	seen := Seen{
		Interval: plan.Interval,
		Lateness: l.worstLateness(t),
		Load:     l.measureLoad(t),
	}
	seen.StillDown = seen.Load.Waiting > 0
	if !plan.Probe {
		return seen
	}

	successes := l.probeSuccessesAfter(t.fault)
	seen.NoWrite = longestGap(t.fault, successes, t.now)
	writesAgain := len(successes) > 0 && successes[len(successes)-1] >= t.recovered

	leaders := l.measureLeaders(plan, outages, Stretch{From: t.fault, To: t.now})
	seen.Stale = leaders.longestStale
	seen.PartitionSeconds = leaders.partitionSeconds

	if !writesAgain || leaders.stillStale {
		seen.StillDown = true
	}
	return seen
}

// worstLateness returns the most that a write was started late since the fault.
func (l log) worstLateness(t timeline) time.Duration {
	var most time.Duration
	for _, late := range l.lateStarts {
		if late.To > t.fault && late.From < t.now {
			most = max(most, late.Length())
		}
	}
	return most
}

// probeSuccessesAfter returns, in order, the moments at which a write of the probe succeeded.
func (l log) probeSuccessesAfter(fault clock.Stamp) []clock.Stamp {
	var successes []clock.Stamp
	for _, w := range l.probeWrites {
		if w.ok && w.done > fault {
			successes = append(successes, w.done)
		}
	}
	slices.Sort(successes)
	return successes
}

// longestGap returns the longest stretch between from and to that has none of the sorted moments inside it.
func longestGap(from clock.Stamp, moments []clock.Stamp, to clock.Stamp) Stretch {
	var longest Stretch
	for _, at := range moments {
		longest = longer(longest, Stretch{From: from, To: at})
		from = at
	}
	return longer(longest, Stretch{From: from, To: to})
}

// measureLoad counts the writes that were due from the lead-in until the recovery.
func (l log) measureLoad(t timeline) Load {
	var load Load
	for _, w := range l.loadWrites {
		if w.due < t.fault-clock.Stamp(LeadIn) || w.due > t.recovered {
			continue
		}
		load.Writes++
		switch {
		case w.done == 0:
			waited := t.now.Sub(w.due)
			load.Waiting++
			load.ShortestWait = waited // The log is in the order of the schedule, so the youngest comes last.
			load.Latencies = append(load.Latencies, waited)
		case w.ok:
			latency := w.done.Sub(w.due)
			load.Latencies = append(load.Latencies, latency)
			if w.done < t.fault {
				load.BeforeFault = append(load.BeforeFault, latency)
			}
		default:
			load.Failed++
		}
	}
	slices.Sort(load.Latencies)
	slices.Sort(load.BeforeFault)
	return load
}

// Percentile returns the nearest rank in a sorted list, which must not be empty.
func Percentile(sorted []time.Duration, percent int) time.Duration {
	rank := (len(sorted)*percent + 99) / 100
	return sorted[rank-1]
}
