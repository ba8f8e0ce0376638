package measure

import (
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// A Mark is a moment in a real broker's leaving or return.
type Mark string

// The marks, in their usual order.
const (
	LeadersMoved Mark = "leaders_moved"
	Released     Mark = "released"
	Exited       Mark = "exited"
	LogsLoaded   Mark = "logs_loaded"
	InSync       Mark = "in_sync"
)

// MarksOf times each mark from the fault that took the broker down. Over several such faults it gives the mean.
func MarksOf(r *record.Record) map[Mark]time.Duration {
	times := map[Mark][]time.Duration{}
	for i, step := range r.Steps {
		if !step.Do.TakesDown() || step.TimedOut || len(r.Cluster.BrokersIn(step.Processes...)) == 0 {
			continue
		}
		for mark, at := range marksAfter(r, step, r.Steps[i+1:]) {
			if at != 0 {
				times[mark] = append(times[mark], max(at.Sub(step.At), 0))
			}
		}
	}

	means := map[Mark]time.Duration{}
	for mark, all := range times {
		for _, each := range all {
			means[mark] += each / time.Duration(len(all))
		}
	}
	return means
}

// marksAfter leaves a mark at 0 if the scenario does not have it.
func marksAfter(r *record.Record, fault record.Step, later []record.Step) map[Mark]clock.Stamp {
	brokers := r.Cluster.BrokersIn(fault.Processes...)
	marks := map[Mark]clock.Stamp{LeadersMoved: leadersMoved(r, fault, brokers)}
	if fault.Do == scenario.Stop {
		marks[Released] = lastToSay(r, fault.At, trace.Released, brokers)
		marks[Exited] = lastOfEach(brokers, func(b int32) clock.Stamp { return firstExit(r, fault.At, b) })
	}

	returns := slices.IndexFunc(later, func(step record.Step) bool {
		return step.Awaits(scenario.InSync) && slices.Contains(step.Processes, fault.Processes[0])
	})
	if returns < 0 {
		return marks
	}
	back := later[returns]
	marks[LogsLoaded] = lastToSay(r, back.At, trace.LogsLoaded, brokers)
	if recovery, err := r.Recovery(back); err == nil {
		marks[InSync] = recovery.Applied
	}
	return marks
}

// leadersMoved is when the last live broker named other leaders for all that some brokers led.
func leadersMoved(r *record.Record, fault record.Step, brokers []int32) clock.Stamp {
	leading := slices.DeleteFunc(slices.Clone(brokers), func(b int32) bool { return r.Cluster.Preferred[b] == 0 })
	return lastOfEach(fault.Live, func(node int32) clock.Stamp {
		return lastOfEach(leading, func(b int32) clock.Stamp { return firstEvent(r, fault.At, trace.Moved, node, b) })
	})
}

// lastToSay is when the last of some brokers said something of itself, after a moment.
func lastToSay(r *record.Record, after clock.Stamp, kind trace.Kind, brokers []int32) clock.Stamp {
	return lastOfEach(brokers, func(b int32) clock.Stamp { return firstEvent(r, after, kind, b, b) })
}

// lastOfEach returns the latest of some brokers' stamps, or 0 if one of them has none.
func lastOfEach(brokers []int32, stampOf func(int32) clock.Stamp) clock.Stamp {
	var last clock.Stamp
	for _, broker := range brokers {
		at := stampOf(broker)
		if at == 0 {
			return 0
		}
		last = max(last, at)
	}
	return last
}

// firstEvent finds what a node says of a broker after a moment, and before the cluster is restored.
func firstEvent(r *record.Record, after clock.Stamp, kind trace.Kind, node, broker int32) clock.Stamp {
	for _, e := range r.Events {
		inTime := e.At > after && (r.Restoring == 0 || e.At < r.Restoring)
		if inTime && e.Kind == kind && e.Node == node && e.Broker == broker {
			return e.At
		}
	}
	return 0
}

func firstExit(r *record.Record, after clock.Stamp, broker int32) clock.Stamp {
	for _, exit := range r.Exits {
		if exit.At > after && slices.Contains(r.Cluster.BrokersIn(exit.Process), broker) {
			return exit.At
		}
	}
	return 0
}
