package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/kctl/kctl/bench"
)

// A migration is the groups that have both of Kafka's controllers, on one cluster under the same settings.
//
// Their brokers are stand-ins, so the times are only the controller's share of a fault. What real brokers add
// would change a ratio between the two beyond recognition. So a report gives their difference, and never a ratio.
type migration []*group

func (s *summary) migrations() (all []migration) {
	for _, g := range s.groups() {
		has := func(key targetKey) bool { return g.anyCellOf(key) != nil }
		i := slices.IndexFunc(all, func(m migration) bool {
			a, b := m[0].scenario, g.scenario
			return a.setup == b.setup && a.settings == b.settings && a.network == b.network && m[0].shape == g.shape
		})
		switch {
		case !has(kafkaZK) || !has(kafkaKRaft):
		case i < 0:
			all = append(all, migration{g})
		default:
			all[i] = append(all[i], g)
		}
	}
	return all
}

func (g *group) anyCellOf(key targetKey) *cell {
	if i := slices.IndexFunc(g.cells, func(c *cell) bool { return c.target.key == key }); i >= 0 {
		return g.cells[i]
	}
	return nil
}

func (g *group) move() step { return step{g.anyCellOf(kafkaZK), g.anyCellOf(kafkaKRaft)} }

// betweenKafkas says whether two cells are Kafka's two controllers.
func betweenKafkas(a, b *cell) bool { return a != b && !a.ours() && !b.ours() }

// A share is one row of a migration's table.
type share struct {
	what   string
	of     quantity
	format func(float64) string
}

// shares lists the rows of a group. The first stands for it in the finding.
func (g *group) shares() []share {
	timed := func(what string, of quantity) share { return share{what: what, of: of, format: duration} }
	var all []share
	switch g.scenario.name {
	case "shutdown":
		all = append(all, timed("until the controller lets the broker go", totalOf))
	case "crash":
		all = append(all, timed("until brokers have the new leaders", totalOf))
	case "failover":
		all = append(all, timed("until brokers hear the new controller", totalOf))
	case "rolling":
		all = append(all,
			timed("a broker's leaving", leavingOf),
			timed("its wait to be registered", registeringOf),
			timed("its rejoining", rejoiningOf))
	default:
		all = append(all, timed("detection and recovery", totalOf))
	}
	leaderless := func(t bench.Trial) float64 { return t.LeaderlessPartitionSeconds }
	move := g.move()
	if move.from.median(leaderless)+move.to.median(leaderless) > 0 {
		all = append(all, share{what: "partition-seconds without a leader", of: leaderless, format: whole})
	}
	return all
}

func leavingOf(t bench.Trial) float64   { return t.LeavingMS }
func rejoiningOf(t bench.Trial) float64 { return t.RejoiningMS }

func registeringOf(t bench.Trial) float64 {
	return t.TotalMS/float64(t.Brokers) - t.LeavingMS - t.RejoiningMS
}

func (s step) measured() bool { return s.from.measured() && s.to.measured() }

func (s step) saved(of quantity) float64 { return s.from.median(of) - s.to.median(of) }

func (sh share) row(g *group) []string {
	move := g.move()
	row := []string{g.scenario.name + ": " + sh.what}
	for _, c := range []*cell{move.from, move.to} {
		figure := c.lack()
		if c.measured() {
			figure = sh.format(c.median(sh.of))
		}
		row = append(row, figure, c.tally())
	}
	if !move.measured() {
		return append(row, markNone)
	}
	saved := sh.format(math.Abs(move.saved(sh.of)))
	if move.saved(sh.of) < 0 && saved != "0" {
		saved = "-" + saved
	}
	return append(row, move.mark(saved, sh.of))
}

func (m migration) table() *table {
	t := &table{
		title: "From ZooKeeper to KRaft: " + m[0].shape.String(),
		rows:  [][]string{{"the controller's share, with stand-in brokers", "ZooKeeper", "n", "KRaft", "n", "saved"}},
	}
	missing := []string{"shutdown", "crash", "failover", "rolling"}
	for _, g := range m {
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == g.scenario.name })
		for _, sh := range g.shares() {
			t.rows = append(t.rows, sh.row(g))
		}
	}
	var timeouts []string
	for _, c := range []*cell{m[0].move().from, m[0].move().to} {
		timeouts = appendNew(timeouts, exactly(c.trials[0].FailureTimeoutMS))
	}
	t.say("Medians, with detection at a failure timeout of "+series(timeouts)+" on both sides; Kafka's stock timeouts differ. "+
		"Saved is the first less the second. "+m[0].scenario.where(),
		"This is not what a migration gains. Left out: all that real brokers do, such as switching replicas "+
			"and flushing, recovering and copying logs; their start; clients' retries; and the migration itself.")
	if slices.ContainsFunc(m, func(g *group) bool { return g.scenario.strikesController() }) {
		t.say("Also left out: the partitions that lose their leader with a ZooKeeper controller, which is also a broker.")
	}
	if !slices.Contains(missing, "rolling") {
		t.say("KRaft registers a broker again only once its old session has expired. " +
			"One that is slow to restart waits less than these do.")
	}
	if len(missing) > 0 {
		t.say("Not run: " + series(missing) + ".")
	}
	return t
}

// migrationFinding is about the largest cluster that has figures from both of Kafka's controllers, or else empty.
func (s *summary) migrationFinding() string {
	var text string
	largest := 0
	for _, m := range s.migrations() {
		var items []string
		for _, g := range m {
			if g.move().measured() {
				items = append(items, g.saving())
			}
		}
		if items == nil || m[0].shape.Partitions <= largest {
			continue
		}
		largest = m[0].shape.Partitions
		where := plural(largest, "partition")
		if settings := m[0].scenario.settings; settings != "" {
			where += " (" + settings + ")"
		}
		text = fmt.Sprintf("At %s, the controller's share on KRaft, against ZooKeeper, is %s.", where, series(items))
	}
	return text
}

// saving is a clause of the finding, such as "2.80s shorter in shutdown".
func (g *group) saving() string {
	move := g.move()
	of := g.shares()[0].of
	where := " in " + g.scenario.name
	if g.scenario.name == "rolling" {
		where = " for a broker's leaving in rolling"
	}
	text := duration(move.saved(of)) + " shorter" + where
	if move.saved(of) < 0 {
		text = duration(-move.saved(of)) + " longer" + where
	}
	switch {
	case !move.enough():
		return text + " (too few trials to tell)"
	case pValue(move.from, move.to, of) >= alpha:
		return "not significantly different" + where
	}
	return text
}

// leadInTime says how far one of Kafka's controllers is ahead of the other, in groups that it has won.
func leadInTime(groups []*group) string {
	var leads []float64
	for _, g := range groups {
		leads = append(leads, g.ranking.order[1].recovery.median-g.ranking.order[0].recovery.median)
	}
	if len(groups) > 1 {
		return "; the next takes " + duration(slices.Min(leads)) + " to " + duration(slices.Max(leads)) + " longer"
	}
	order := groups[0].ranking.order
	return fmt.Sprintf(", in %s; %s takes %s longer",
		duration(order[0].recovery.median), order[1].target.name, duration(leads[0]))
}
