package measure

import (
	"time"

	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// Recovered says whether every step reached its milestones, and the last left a broker to serve clients.
// A controlled shutdown is done even if it was the only broker's.
func Recovered(r *record.Record) bool {
	if len(r.Steps) == 0 || r.TimedOut() {
		return false
	}
	last := r.Steps[len(r.Steps)-1]
	return len(last.Live) > 0 || last.Awaits(scenario.Released)
}

// Restarts sums up the brokers that were shut down and started again.
type Restarts struct {
	// Leaving runs from each SIGTERM until the broker was released.
	Leaving time.Duration
	// Rejoining runs from each registration until the broker was in every ISR.
	Rejoining time.Duration
}

// RestartsOf pairs each shutdown with the next return.
func RestartsOf(r *record.Record) Restarts {
	var (
		sum     Restarts
		leaving time.Duration
	)
	for _, step := range r.Timed() {
		timeline, reached := stepTimeline(r, step)
		elapsed := timeline.End.Sub(timeline.Start)
		switch {
		case !reached:
			return sum
		case step.Awaits(scenario.Released):
			leaving = elapsed
		case step.Awaits(scenario.InSync) && leaving > 0:
			sum.Leaving += leaving
			sum.Rejoining += elapsed - timeline.Duration(Detect)
			leaving = 0
		}
	}
	return sum
}

// StepDown returns how long a deposed controller took to give up its term, or 0 if that was not seen.
func StepDown(r *record.Record) time.Duration {
	var took time.Duration
	for _, step := range r.Timed() {
		if !step.Awaits(scenario.SteppedDown) && !step.Awaits(scenario.Resigned) {
			continue
		}
		if resigned, err := r.Resignation(step); err == nil {
			took = resigned.At.Sub(step.At)
		}
	}
	return took
}

// StaleRejected counts a zombie's writes that the store refused, and its updates that brokers refused.
func StaleRejected(r *record.Record) int {
	count := 0
	for _, step := range r.Timed() {
		if !step.Awaits(scenario.SteppedDown) {
			continue
		}
		for _, e := range r.ZombieEvents(step) {
			if e.Kind == trace.Refused || e.Kind == trace.Rejected {
				count++
			}
		}
	}
	return count
}

// Traffic is the metadata that was written and sent during the timed steps.
type Traffic struct {
	PartitionsChanged int
	StoreBytes        int64
	BrokerBytes       int64
}

// TrafficOf adds up the commits and the applied updates.
func TrafficOf(r *record.Record) Traffic {
	var traffic Traffic
	for e := range r.EventsOf(allTimedSteps(r)) {
		switch e.Kind {
		case trace.Committed:
			traffic.PartitionsChanged += e.Changed
			traffic.StoreBytes += int64(e.Bytes)
		case trace.Applied:
			traffic.BrokerBytes += int64(e.Bytes)
		}
	}
	return traffic
}

// allTimedSteps returns a step that lasts from the first timed step until the last.
func allTimedSteps(r *record.Record) record.Step {
	timed := r.Timed()
	return record.Step{At: timed[0].At, EventsRead: timed[len(timed)-1].EventsRead}
}

// Leaders returns who led just before the clock started, and who led when the last step ended.
func Leaders(r *record.Record) (before, after record.Leadership) {
	before = r.Timed()[0].Leaders
	after = before
	for e := range r.EventsOf(allTimedSteps(r)) {
		after.Note(e)
	}
	return before, after
}

// ClockError bounds the error of the trial's times.
// A signal is stamped on its process's host. A start and a request are stamped on the machine that runs kctl,
// and so is all that is seen of a whole Kafka cluster.
func ClockError(r *record.Record) time.Duration {
	bound := r.ClockError.Hosts
	if r.Cluster.Whole {
		return max(bound, r.ClockError.Here)
	}
	for _, step := range r.Timed() {
		if step.Do == scenario.Start || step.Do == scenario.CreateTopics || step.Awaits(scenario.Steady) {
			bound = max(bound, r.ClockError.Here)
		}
	}
	return bound
}
