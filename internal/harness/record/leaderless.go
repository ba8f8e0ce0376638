package record

import (
	"maps"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// Leaderless counts the partitions that a client could not have written to, from one moment until the next count.
// A client may ask any broker, so the count is that of the live broker whose view is worst.
type Leaderless struct {
	From clock.Stamp
	// Stale counts the partitions whose leader is down. While no broker is live, it counts them all.
	Stale int
	// Offline counts the partitions that have no leader.
	Offline int
}

// Total counts both kinds.
func (l Leaderless) Total() int {
	return l.Stale + l.Offline
}

// Leaderless replays the brokers' outages and views, and returns the count each time that it changes.
// The count is 0 before the first entry.
func (r *Record) Leaderless() []Leaderless {
	views := newViews(r.Cluster)
	moments := inOrder(r.viewChanges(views))

	var (
		counts   []Leaderless
		previous Leaderless
	)
	for i, m := range moments {
		if r.Ended != 0 && m.at.Sub(r.Ended) > r.ClockError.Here {
			break
		}
		m.apply()
		if i+1 < len(moments) && moments[i+1].at == m.at {
			continue
		}

		count := views.worst()
		if count != previous {
			previous = count
			count.From = m.at
			counts = append(counts, count)
		}
	}
	return counts
}

// NamesDownLeader says whether some live broker still names a leader that is down, or no broker is live.
func (r *Record) NamesDownLeader() bool {
	counts := r.Leaderless()
	return len(counts) > 0 && counts[len(counts)-1].Stale > 0
}

// viewChanges lists all that changes which brokers are down, or what a broker knows of the leaders.
func (r *Record) viewChanges(views *views) []moment {
	var moments []moment
	for _, outage := range r.Outages() {
		moments = append(moments, moment{outage.Began, func() { views.beginOutage(outage.Broker) }})
		if outage.Ended != 0 {
			moments = append(moments, moment{outage.Ended, func() { views.endOutage(outage.Broker) }})
		}
	}
	for _, injection := range r.Injections {
		if injection.Action == scenario.Start {
			moments = append(moments, moment{injection.At, func() { views.restart(injection.Process) }})
		}
	}
	for _, e := range r.Events {
		if e.Kind == trace.Applied && len(e.Leaders) > 0 && e.At > r.Settled {
			moments = append(moments, moment{e.At, func() { views.update(processName(e.Node), e.Leaders) }})
		}
	}
	return moments
}

// views is what each broker process knows of the leaders, at one moment of a replay.
type views struct {
	byProcess map[string]*view
	// outages counts, by broker, the outages in force. A broker can be paused and isolated at once.
	outages    map[int32]int
	partitions int
}

type view struct {
	// node is the broker that stands for the process.
	node int32
	// led counts the partitions by their leader.
	led map[int32]int
	// stale is the sum of led over the brokers that are down.
	stale int
}

// newViews starts from a settled cluster, in which every broker knows the preferred leaders.
func newViews(cluster Cluster) *views {
	v := &views{byProcess: map[string]*view{}, outages: map[int32]int{}, partitions: cluster.Partitions()}
	for _, p := range cluster.Processes {
		if p.Has(spec.RoleBroker) {
			v.byProcess[p.Name] = &view{node: p.IDs[0], led: maps.Clone(cluster.Preferred)}
		}
	}
	return v
}

func (v *views) down(broker int32) bool {
	return v.outages[broker] > 0
}

func (v *views) beginOutage(broker int32) {
	if !v.down(broker) {
		for _, view := range v.byProcess {
			view.stale += view.led[broker]
		}
	}
	v.outages[broker]++
}

func (v *views) endOutage(broker int32) {
	v.outages[broker]--
	if !v.down(broker) {
		for _, view := range v.byProcess {
			view.stale -= view.led[broker]
		}
	}
}

// restart empties the view of a process that starts again.
func (v *views) restart(process string) {
	if view, isBroker := v.byProcess[process]; isBroker {
		clear(view.led)
		view.stale = 0
	}
}

func (v *views) update(process string, leaders map[int32]int) {
	view, isBroker := v.byProcess[process]
	if !isBroker {
		return
	}
	for leader, count := range leaders {
		if v.down(leader) {
			view.stale += count - view.led[leader]
		}
		view.led[leader] = count
	}
}

func (v *views) worst() Leaderless {
	var (
		worst   Leaderless
		anyLive bool
	)
	for _, view := range v.byProcess {
		if v.down(view.node) {
			continue
		}
		anyLive = true

		count := Leaderless{Stale: view.stale, Offline: view.led[trace.NoLeader]}
		// Of two views with as many leaderless partitions, the one that has yet to learn of them is the worse.
		if count.Total() > worst.Total() || count.Total() == worst.Total() && count.Stale > worst.Stale {
			worst = count
		}
	}
	if !anyLive {
		return Leaderless{Stale: v.partitions}
	}
	return worst
}
