package measure

import (
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
)

// Leaderless sums up the time in which partitions had no live leader, from the first fault on.
type Leaderless struct {
	// Partitions counts those that lost their leader at some point.
	Partitions int
	// Longest is the longest unbroken time in which some partition had none.
	// For partitions that stayed offline, it runs until every live broker knew that.
	Longest time.Duration
	// PartitionSeconds adds up the time over the partitions.
	PartitionSeconds float64
	// Remaining counts those that still had no live leader at the end.
	Remaining int
}

// LeaderlessOf follows from the brokers' outages and views alone, whichever milestones the scenario waited for.
func LeaderlessOf(r *record.Record) Leaderless {
	var sum Leaderless
	for _, s := range leaderlessStretches(r) {
		// Two hosts' clocks cannot say which of two such close events came first.
		if s.over() && s.length() <= r.ClockError.Hosts {
			continue
		}
		sum.Partitions += s.partitions()
		sum.PartitionSeconds += s.partitionSeconds()
		sum.Longest = max(sum.Longest, s.length())
		sum.Remaining = s.last().Total()
	}
	sum.Partitions = min(sum.Partitions, r.Cluster.Partitions())
	return sum
}

// A stretch is an unbroken time in which some partition had no live leader.
type stretch struct {
	// counts ends with a count of 0, unless the trial ended first.
	counts []record.Leaderless
	end    clock.Stamp
}

func leaderlessStretches(r *record.Record) []stretch {
	var (
		stretches []stretch
		current   stretch
	)
	for _, count := range r.Leaderless() {
		current.counts = append(current.counts, count)
		if current.over() {
			current.end = count.From
			stretches = append(stretches, current)
			current = stretch{}
		}
	}
	if len(current.counts) == 0 {
		return stretches
	}

	// Partitions that never got a leader count for as long as the trial was timed, or was waiting for them.
	current.end = max(current.last().From, TimelineOf(r).End)
	if r.TimedOut() {
		current.end = max(current.end, r.Ended)
	}
	return append(stretches, current)
}

func (s stretch) last() record.Leaderless {
	return s.counts[len(s.counts)-1]
}

func (s stretch) over() bool {
	return s.last().Total() == 0
}

func (s stretch) length() time.Duration {
	start := s.counts[0].From
	if s.last().Stale == 0 {
		return s.last().From.Sub(start)
	}
	return s.end.Sub(start)
}

// partitions adds up each rise of the count, so that it covers faults that overlap only in part.
func (s stretch) partitions() int {
	var lost, before int
	for _, count := range s.counts {
		lost += max(count.Total()-before, 0)
		before = count.Total()
	}
	return lost
}

func (s stretch) partitionSeconds() float64 {
	sum := 0.0
	for i, count := range s.counts {
		until := s.end
		if i+1 < len(s.counts) {
			until = s.counts[i+1].From
		}
		sum += float64(count.Total()) * until.Sub(count.From).Seconds()
	}
	return sum
}
