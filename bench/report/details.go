package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/kctl/kctl/bench"
)

// detailLines returns what a group's table has no column for. Whether a line appears follows from the trials'
// own figures, and never from the scenario's name.
//
// Counts of partitions are the worst trial's, since a median would hide an outage that happened once.
func (g *group) detailLines() []line {
	return presentLines(slices.Concat(
		g.attributionLines(),
		[]line{g.linePerTarget("Clock error between hosts, at most", clockErrorText)},
		g.probeLines(),
		g.loadLines(),
		[]line{
			g.linePerTarget("Did not recover", unrecoveredText),
			g.linePerTarget("Controller in the zone of the store's leader", sameZoneText),
			g.linePerTarget("Leaderless partitions, at worst", leaderlessText),
			g.linePerTarget("A broker's leaving and rejoining", rollingRestartText),
			g.linePerTarget("Live heap of Kafka's controller, whose resident size is mostly its -Xms", liveHeapText),
			g.linePerTarget("Partitions left offline, at worst", offlineText),
		},
		g.minISRLines(),
		[]line{
			g.linePerTarget("Stale writes and requests refused", staleRejectedText),
			g.linePerTarget("Stepped down in", stepDownText),
		},
	)...)
}

func clockErrorText(c *cell) string { return ifSet(c.highest(clockErrorOf), duration) }
func liveHeapText(c *cell) string   { return ifSet(c.about.LiveHeapBytes, byteSize) }
func offlineText(c *cell) string    { return ifSet(c.highest(offlinePartitionsOf), wholeNumber) }

// unrecoveredText counts the trials that did not recover, and gives the shortest time that any was given.
func unrecoveredText(c *cell) string {
	if !c.hasUnrecovered() {
		return ""
	}
	share := fmt.Sprintf("%d of %d", len(c.unrecovered), len(c.trials))

	var waits []float64
	for _, t := range c.unrecovered {
		if t.TotalMS > 0 {
			waits = append(waits, t.TotalMS)
		}
	}
	if len(waits) == 0 {
		return "in " + share
	}
	return fmt.Sprintf("in %s (%s)", duration(slices.Min(waits)), share)
}

// sameZoneText counts the trials whose controller was in the same zone as the store's leader.
func sameZoneText(c *cell) string {
	var known, same int
	for _, t := range c.recovered {
		if t.StoreLeaderZone == "" {
			continue
		}
		known++
		if t.StoreLeaderZone == t.ControllerZone {
			same++
		}
	}
	if known == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d", same, known)
}

func leaderlessText(c *cell) string {
	partitions := c.highest(leaderlessPartitionsOf)
	ms := c.highest(leaderlessTimeOf)
	switch {
	case partitions == 0:
		return ""
	case ms == 0:
		return wholeNumber(partitions)
	}
	return wholeNumber(partitions) + " for up to " + duration(ms)
}

func rollingRestartText(c *cell) string {
	leaving := c.median(leavingOf)
	if leaving == 0 {
		return ""
	}
	return duration(leaving) + " and " + duration(c.median(rejoiningOf))
}

func staleRejectedText(c *cell) string {
	return ifSet(math.Ceil(c.median(staleRejectedOf)), wholeNumber)
}

// stepDownText leaves out the trials that ended before the old controller had given up its term, and says so.
func stepDownText(c *cell) string {
	steppedDown := c.where(func(t bench.Trial) bool { return t.StepDownMS > 0 })
	if !steppedDown.hasFigures() {
		return ""
	}
	text := duration(steppedDown.median(stepDownOf))
	if others := len(c.recovered) - len(steppedDown.recovered); others > 0 {
		text += fmt.Sprintf(" (not in the time given in %d of %d)", others, len(c.recovered))
	}
	return text
}

// minISRLines counts the partitions under min.insync.replicas, and names the topics of the worst trial.
func (g *group) minISRLines() []line {
	worstTopics := g.worstTopics()
	if worstTopics == nil {
		return nil
	}
	var topics []string
	for _, hit := range worstTopics {
		topics = append(topics, topicHitText(hit))
	}
	return []line{
		g.linePerTarget("Partitions under min.insync.replicas, at worst", underMinISRText),
		listLine("Worst-hit topics, by partitions", topics),
	}
}

func underMinISRText(c *cell) string {
	if !c.hasFigures() {
		return ""
	}
	return wholeNumber(c.highest(underMinISROf))
}

// worstTopics returns the topics that the group's worst trial names, or nil if no trial names any.
func (g *group) worstTopics() []bench.TopicHit {
	var worst bench.Trial
	for _, c := range g.cells {
		for _, t := range c.recovered {
			if t.WorstTopics == nil {
				continue
			}
			if worst.WorstTopics == nil || didMoreHarm(t, worst) {
				worst = t
			}
		}
	}
	return worst.WorstTopics
}

// didMoreHarm compares two trials by their offline partitions, and then by those under min.insync.replicas.
func didMoreHarm(a, b bench.Trial) bool {
	if a.PartitionsOffline != b.PartitionsOffline {
		return a.PartitionsOffline > b.PartitionsOffline
	}
	return a.PartitionsUnderMinISR > b.PartitionsUnderMinISR
}

func topicHitText(hit bench.TopicHit) string {
	counts := commaList(
		textIf(hit.Offline > 0, count(hit.Offline)+" offline"),
		textIf(hit.UnderMinISR > 0, count(hit.UnderMinISR)+" under the minimum"),
		textIf(hit.Leaderless > 0, count(hit.Leaderless)+" leaderless"),
	)
	return fmt.Sprintf("%s (%s)", clean(hit.Topic), counts)
}
