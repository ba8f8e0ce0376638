package report

// This file words the figures that only a whole Kafka cluster gives: its marks, and what producers felt.

import (
	"fmt"
	"slices"

	"github.com/kctl/kctl/bench"
)

func marksOf(t bench.Trial) bench.Marks       { return valueOrZero(t.Marks) }
func producerOf(t bench.Trial) bench.Producer { return valueOrZero(t.Producer) }

func leadersMovedOf(t bench.Trial) float64 { return marksOf(t).LeadersMoved }
func releasedOf(t bench.Trial) float64     { return marksOf(t).Released }
func exitedOf(t bench.Trial) float64       { return marksOf(t).Exited }
func logsLoadedOf(t bench.Trial) float64   { return marksOf(t).LogsLoaded }
func inSyncOf(t bench.Trial) float64       { return marksOf(t).InSync }

func longestGapOf(t bench.Trial) float64   { return producerOf(t).LongestGapMS }
func ledGapOf(t bench.Trial) float64       { return producerOf(t).LedGapMS }
func followedGapOf(t bench.Trial) float64  { return producerOf(t).FollowedGapMS }
func untouchedGapOf(t bench.Trial) float64 { return producerOf(t).UntouchedGapMS }

// lacksNo reports whether every trial that counts has a figure which is 0 where it is absent.
func (c *cell) lacksNo(of quantity) bool {
	return !slices.ContainsFunc(c.counted, func(t bench.Trial) bool { return of(t) == 0 })
}

// optionalTimeLine lists the targets whose trials have a figure.
func (g *group) optionalTimeLine(label string, of quantity) line {
	return g.linePerTarget(label, func(c *cell) string {
		having := c.where(func(t bench.Trial) bool { return of(t) > 0 })
		return textIf(having.hasFigures(), having.timeText(of))
	})
}

// producerLines are among the harm that a fault did.
func (g *group) producerLines() []line {
	return []line{
		g.optionalTimeLine("Producers' longest gap", longestGapOf),
		g.linePerTarget("Sends that would have passed the delivery timeout", timedOutText),
		g.linePerTarget("Messages lost, doubled or reordered", damageText),
	}
}

// wholeDetailLines have each mark, and the gaps by what the lost broker was to a partition.
func (g *group) wholeDetailLines() []line {
	return []line{
		g.optionalTimeLine("Leaders moved", leadersMovedOf),
		g.optionalTimeLine("Released", releasedOf),
		g.optionalTimeLine("Exited", exitedOf),
		g.optionalTimeLine("Logs loaded", logsLoadedOf),
		g.optionalTimeLine("In sync", inSyncOf),
		g.optionalTimeLine("Producers' gap where a lost broker led", ledGapOf),
		g.optionalTimeLine("Producers' gap where it followed", followedGapOf),
		g.optionalTimeLine("Producers' gap where no lost broker had a replica", untouchedGapOf),
	}
}

// totalProduced adds up the messages of all trials. A trial that lost some has failed, and must not be left out.
func totalProduced(cells ...*cell) bench.Producer {
	var total bench.Producer
	for _, c := range cells {
		for _, t := range c.trials {
			one := producerOf(t)
			total.Sent += one.Sent
			total.Acknowledged += one.Acknowledged
			total.TimedOut += one.TimedOut
			total.Lost += one.Lost
			total.Duplicated += one.Duplicated
			total.Reordered += one.Reordered
			total.IntervalMS = max(total.IntervalMS, one.IntervalMS)
			total.DeliveryTimeoutMS = max(total.DeliveryTimeoutMS, one.DeliveryTimeoutMS)
		}
	}
	return total
}

func timedOutText(c *cell) string {
	total := totalProduced(c)
	return textIf(total.TimedOut > 0, count(total.TimedOut)+" of "+count(total.Sent))
}

func damageText(c *cell) string {
	total := totalProduced(c)
	damaged := total.Lost+total.Duplicated+total.Reordered > 0
	return textIf(damaged, count(total.Lost)+", "+count(total.Duplicated)+" and "+count(total.Reordered))
}

// messagesText is empty if no message was sent.
func messagesText(cells []*cell) string {
	total := totalProduced(cells...)
	if total.Sent == 0 {
		return ""
	}

	kept := "none was lost, doubled or reordered"
	if total.Lost+total.Duplicated+total.Reordered > 0 {
		kept = fmt.Sprintf("%s were lost, %s doubled and %s reordered",
			count(total.Lost), count(total.Duplicated), count(total.Reordered))
	}
	late := "No send"
	if total.TimedOut > 0 {
		late = plural(total.TimedOut, "send")
	}
	return fmt.Sprintf("Of %s, %s. %s would have passed a delivery timeout of %s.",
		plural(total.Acknowledged, "acknowledged message"), kept, late, exactDuration(total.DeliveryTimeoutMS))
}

// keyToGap is empty if no message was sent.
func keyToGap(cells []*cell) string {
	interval := totalProduced(cells...).IntervalMS
	return textIf(interval > 0, "The producers' gap is the longest time in which a partition acknowledged nothing; "+
		"undisturbed, it is about "+duration(interval)+".")
}
