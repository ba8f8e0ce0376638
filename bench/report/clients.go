package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

func ofClient(figure func(bench.Client) float64) quantity {
	return func(t bench.Trial) float64 { return figure(*cmp.Or(t.Client, &bench.Client{})) }
}

var (
	writeOutageOf = ofClient(func(c bench.Client) float64 { return c.WriteOutageMS })
	staleOf       = ofClient(func(c bench.Client) float64 { return c.StaleMetadataMS })
)

func (c *cell) probed() bool { return c.measured() && c.verified[0].Client != nil }
func (c *cell) loaded() bool { return c.measured() && c.verified[0].Load != nil }

// felt lists what clients saw, as medians.
func (g *group) felt() [][]string {
	probed := func(label string, of quantity, format func(float64) string) [][]string {
		return g.extra(label, func(c *cell) string { return ifSet(c.probed(), func(bool) string { return format(c.median(of)) }) })
	}
	return slices.Concat(
		probed("Clients' write outage", writeOutageOf, duration),
		probed("Clients' stale metadata", staleOf, duration),
		probed("Clients' partition-seconds without a live leader", ofClient(func(c bench.Client) float64 { return c.LeaderlessPartitionSeconds }), whole),
		g.load())
}

// harm counts the partitions under min.insync.replicas, and names the topics of the worst trial.
func (g *group) harm() [][]string {
	var worst bench.Trial
	for _, c := range g.cells {
		for _, t := range c.verified {
			if t.WorstTopics != nil && (worst.WorstTopics == nil || cmp.Or(t.PartitionsOffline-worst.PartitionsOffline, t.PartitionsUnderMinISR-worst.PartitionsUnderMinISR) > 0) {
				worst = t
			}
		}
	}
	if worst.WorstTopics == nil {
		return nil
	}
	var topics []string
	for _, hit := range worst.WorstTopics {
		var counts []string
		for j, n := range []int{hit.Offline, hit.UnderMinISR, hit.Leaderless} {
			if n > 0 {
				counts = append(counts, count(n)+[]string{" offline", " under the minimum", " leaderless"}[j])
			}
		}
		topics = append(topics, fmt.Sprintf("%s (%s)", clean(hit.Topic), strings.Join(counts, ", ")))
	}
	return append(g.extra("Partitions under min.insync.replicas, at worst", func(c *cell) string {
		return ifSet(c.measured(), func(bool) string {
			return whole(c.highest(func(t bench.Trial) float64 { return float64(t.PartitionsUnderMinISR) }))
		})
	}), labelled("Worst-hit topics, by partitions", topics)...)
}

// timeoutFindings says how the totals grow from a run's shortest failure timeout to its longest.
func (s *summary) timeoutFindings() (all []string) {
	for _, short := range s.groups() {
		a := short.scenario
		axis := slices.DeleteFunc(s.groups(), func(g *group) bool {
			b := g.scenario
			return !b.onAxis || a.name != b.name || a.setup != b.setup || a.network != b.network || short.shape != g.shape
		})
		slices.SortFunc(axis, func(x, y *group) int { return cmp.Compare(x.scenario.timeoutMS, y.scenario.timeoutMS) })
		if len(axis) < 2 || axis[0] != short {
			continue
		}
		long := axis[len(axis)-1]
		var items []string
		for _, from := range short.ranking.order {
			if to := long.cellOf(from.target.key); to != nil {
				items = append(items, fmt.Sprintf("from %s to %s on %s", duration(from.median(totalOf)), duration(to.median(totalOf)), from.target.name))
			}
		}
		if items != nil {
			where := short.size + ifSet(a.network.name, func(string) string { return " on " + a.network.label() })
			all = append(all, fmt.Sprintf("From a failure timeout of %s to one of %s, the median total in %s at %s goes %s.",
				exactly(a.timeoutMS), exactly(long.scenario.timeoutMS), a.name, where, series(items)))
		}
	}
	return all
}
