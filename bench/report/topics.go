package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kctl/kctl/bench"
)

// topicsInText is how many topics a line of text names. The page lists them all.
const topicsInText = 5

// topicsLine names the first of the affected topics. It is nil if there are none.
func (g *group) topicsLine() line {
	affected := g.affectedTopics()
	var topics []string
	for _, hit := range affected[:min(len(affected), topicsInText)] {
		topics = append(topics, topicHitText(hit))
	}
	if more := len(affected) - topicsInText; more > 0 {
		topics = append(topics, "and "+count(more)+" more in report.html")
	}
	return listLine("Worst-hit topics, by partitions", topics)
}

// affectedTopics returns those of the group's worst trial, with the most partitions without a leader first.
func (g *group) affectedTopics() []bench.TopicHit {
	var worst bench.Trial
	for _, c := range g.cells {
		for _, t := range c.recovered {
			if len(t.WorstTopics) > 0 && (worst.WorstTopics == nil || compareHarm(t, worst) > 0) {
				worst = t
			}
		}
	}

	// An older release saved them in another order.
	return slices.SortedStableFunc(slices.Values(worst.WorstTopics), func(a, b bench.TopicHit) int {
		return cmp.Or(b.Leaderless-a.Leaderless, b.Offline-a.Offline, b.UnderMinISR-a.UnderMinISR)
	})
}

// compareHarm is positive if the first trial did more. Of trials that did the same, one may name more topics.
func compareHarm(a, b bench.Trial) int {
	return cmp.Or(
		a.PartitionsOffline-b.PartitionsOffline,
		a.PartitionsUnderMinISR-b.PartitionsUnderMinISR,
		len(a.WorstTopics)-len(b.WorstTopics),
	)
}

func topicHitText(hit bench.TopicHit) string {
	counts := commaList(
		textIf(hit.Leaderless > 0, count(hit.Leaderless)+" leaderless"),
		textIf(hit.Offline > 0, count(hit.Offline)+" offline"),
		textIf(hit.UnderMinISR > 0, count(hit.UnderMinISR)+" under the minimum"),
	)
	return fmt.Sprintf("%s (%s)", clean(hit.Topic), counts)
}
