package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/kctl/kctl/bench"
)

// Whether a line appears below a table follows from the trials' own figures, and never from the scenario's name.

// harmLines say what the fault did to clients and partitions. Every format has them.
// Counts of partitions are the worst trial's, since a median would hide an outage that happened once.
func (g *group) harmLines() []line {
	return presentLines(slices.Concat(
		[]line{g.linePerTarget("Did not recover", unrecoveredText)},
		g.producerLines(),
		g.probeLines(),
		g.loadLines(),
		[]line{
			g.linePerTarget("Leaderless partitions, at worst", leaderlessText),
			g.linePerTarget("Partitions left offline, at worst", offlineText),
			g.linePerTarget("Partitions under min.insync.replicas, at worst", underMinISRText),
		},
	)...)
}

// detailLines returns all else that a group's tables have no column for.
func (g *group) detailLines() []line {
	return presentLines(slices.Concat(
		g.wholeDetailLines(),
		g.attributionLines(),
		[]line{
			g.timeoutsLine(),
			g.clockErrorLine(),
			g.linePerTarget("Controller in the zone of the store's leader", sameZoneText),
			g.linePerTarget("A broker's leaving and rejoining", rollingRestartText),
			g.linePerTarget("Live heap of Kafka's controller, whose resident size is mostly its -Xms", liveHeapText),
			g.linePerTarget("Stale writes and requests refused", staleRejectedText),
			g.linePerTarget("Stepped down in", stepDownText),
		},
	)...)
}

// roundsDisagree reports whether the cell took twice as long in one round as in another.
func (c *cell) roundsDisagree() bool {
	lowest, highest := c.sample(recoveryOf).Spread()
	return lowest > 0 && highest >= 2*lowest
}

func (g *group) disagreementLine() line {
	return g.linePerTarget("Rounds disagree", func(c *cell) string {
		lowest, highest := c.sample(recoveryOf).Spread()
		return textIf(c.roundsDisagree(), "from "+duration(lowest)+" to "+duration(highest))
	})
}

func (g *group) clockErrorLine() line {
	return g.linePerTarget("Clock error between hosts, at most", clockErrorText)
}

func clockErrorText(c *cell) string { return ifSet(c.highest(clockErrorOf), duration) }
func liveHeapText(c *cell) string   { return ifSet(c.about.LiveHeapBytes, byteSize) }
func offlineText(c *cell) string    { return ifSet(c.highest(offlinePartitionsOf), wholeNumber) }

func underMinISRText(c *cell) string { return ifSet(c.highest(underMinISROf), wholeNumber) }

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
