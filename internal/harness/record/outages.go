package record

import (
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// An Outage is a time in which a broker could not serve as a leader.
type Outage struct {
	Broker int32
	// Fault is the injection that caused it.
	Fault Injection
	// Began is the moment of the fault or, in a controlled shutdown, that of the broker's release.
	Began clock.Stamp
	// Undone is when the broker was started, resumed or reconnected. It is 0 if it never was.
	Undone clock.Stamp
	// Ended is when the broker could lead again. It is 0 if it never could.
	// A new process can lead only once the controller has unfenced it.
	Ended clock.Stamp
}

// Outages returns every broker's outages, in the order of their faults.
func (r *Record) Outages() []Outage {
	releases := map[int32][]clock.Stamp{}
	unfencings := map[int32][]clock.Stamp{}
	for _, e := range r.Events {
		if e.Kind == trace.Released {
			releases[e.Broker] = append(releases[e.Broker], e.At)
		}
		if e.Commits(trace.Unfence) {
			unfencings[e.Broker] = append(unfencings[e.Broker], e.At)
		}
	}

	var outages []Outage
	for i, fault := range r.Injections {
		if !fault.Action.TakesDown() {
			continue
		}
		later := r.Injections[i+1:]
		for _, broker := range r.Cluster.BrokersIn(fault.Process) {
			outage := Outage{Broker: broker, Fault: fault, Began: fault.At, Undone: fault.UndoneAt(later)}
			if fault.Action == scenario.Stop {
				outage.Began = firstAfter(releases[broker], fault.At)
			}
			outage.Ended = outage.Undone
			if fault.Action.EndsProcess() && outage.Undone != 0 {
				outage.Ended = firstAfter(unfencings[broker], outage.Undone)
			}
			if outage.Began != 0 {
				outages = append(outages, outage)
			}
		}
	}
	return outages
}

// firstAfter returns the first of the stamps that follows a moment, or 0.
func firstAfter(stamps []clock.Stamp, moment clock.Stamp) clock.Stamp {
	for _, at := range stamps {
		if at > moment {
			return at
		}
	}
	return 0
}
