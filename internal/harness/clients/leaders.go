package clients

import (
	"math"
	"slices"

	"github.com/kctl/kctl/internal/clock"
)

// noLeader is how a Metadata reply names the leader of a partition that has none.
const noLeader = -1

// leaderFigures is what the brokers' views say about the leaders of partitions.
type leaderFigures struct {
	partitionSeconds float64 // without a live leader
	longestStale     Stretch // in which a live broker named a dead leader
	stillStale       bool
}

// measureLeaders goes by the worst informed of the live brokers at each moment.
// The slice of topics in a broker's latest view stands for all the partitions.
func (l log) measureLeaders(plan Plan, outages []Outage, period Stretch) leaderFigures {
	downtimes := l.downtimes(plan, outages)
	moments := l.momentsOfChange(outages, period)

	var figures leaderFigures
	var stale Stretch // the stretch that is going on, if any
	for i, from := range moments[:len(moments)-1] {
		to := moments[i+1]
		liveViews, dead := l.brokersAt(from, plan, downtimes)
		leaderless := worstLeaderlessShare(liveViews, dead) * float64(plan.Partitions)
		figures.partitionSeconds += leaderless * to.Sub(from).Seconds()

		if !anyNamesDeadLeader(liveViews, dead) {
			stale = Stretch{}
			continue
		}
		if stale.From == 0 {
			stale.From = from
		}
		stale.To = to
		figures.longestStale = longer(figures.longestStale, stale)
	}
	figures.stillStale = stale != Stretch{}
	return figures
}

// downtimes returns, for each broker of the plan, the stretches in which it did not serve.
func (l log) downtimes(plan Plan, outages []Outage) [][]Stretch {
	downtimes := make([][]Stretch, len(plan.Brokers))
	for _, o := range outages {
		down := Stretch{From: o.Began, To: math.MaxInt64}
		views := l.views[o.Broker]
		firstAfter := countViewsUntil(views, o.Revived)
		if o.Revived != 0 && firstAfter < len(views) {
			down.To = views[firstAfter].at
		}
		downtimes[o.Broker] = append(downtimes[o.Broker], down)
	}
	return downtimes
}

// momentsOfChange returns, in order, the ends of a period and each moment in it at which an outage began or a view
// arrived. Nothing changes between two of them.
func (l log) momentsOfChange(outages []Outage, period Stretch) []clock.Stamp {
	moments := []clock.Stamp{period.From, period.To}
	for _, o := range outages {
		moments = append(moments, o.Began)
	}
	for _, views := range l.views {
		for _, v := range views {
			moments = append(moments, v.at)
		}
	}
	moments = slices.DeleteFunc(moments, func(at clock.Stamp) bool { return at < period.From || at > period.To })
	slices.Sort(moments)
	return moments
}

// brokersAt returns the view of each broker that served at a moment, and the ids of the brokers that did not.
func (l log) brokersAt(at clock.Stamp, plan Plan, downtimes [][]Stretch) (liveViews []view, dead []int32) {
	covers := func(s Stretch) bool { return s.From <= at && at < s.To }
	var (
		live     []int
		lastLoss clock.Stamp
	)
	for i, broker := range plan.Brokers {
		down := slices.IndexFunc(downtimes[i], covers)
		if down < 0 {
			live = append(live, i)
			continue
		}
		dead = append(dead, broker.IDs...)
		lastLoss = max(lastLoss, downtimes[i][down].From)
	}

	for _, i := range live {
		if v, answered := viewAt(l.views[i], at, lastLoss); answered {
			liveViews = append(liveViews, v)
		}
	}
	return liveViews, dead
}

// viewAt returns the latest of a broker's views at a moment, if it had answered by then.
//
// A view that was asked for before the last loss of a broker says nothing about that loss: in a controlled
// shutdown the leaders have moved since. The first view that was asked for afterwards stands in for it.
func viewAt(views []view, at, lastLoss clock.Stamp) (view, bool) {
	latest := countViewsUntil(views, at) - 1
	if latest < 0 {
		return view{}, false
	}
	for _, v := range views[latest:] {
		if v.asked >= lastLoss {
			return v, true
		}
	}
	return views[latest], true
}

// worstLeaderlessShare returns the largest share of partitions that any view leaves without a live leader.
// Without a view, a client can find no leader at all.
func worstLeaderlessShare(views []view, dead []int32) float64 {
	if len(views) == 0 {
		return 1
	}
	worst := 0.0
	for _, v := range views {
		leaderless := v.countLedBy(dead) + v.ledBy[noLeader]
		worst = max(worst, float64(leaderless)/float64(v.partitions))
	}
	return worst
}

func anyNamesDeadLeader(views []view, dead []int32) bool {
	return slices.ContainsFunc(views, func(v view) bool { return v.countLedBy(dead) > 0 })
}

// countLedBy counts the partitions that any of these brokers leads.
func (v view) countLedBy(brokers []int32) int {
	n := 0
	for _, id := range brokers {
		n += v.ledBy[id]
	}
	return n
}
