package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kctl/kctl/bench"
)

// WriteTuning renders what [bench.Tune] has found as [Table], [Markdown] or [JSON].
func WriteTuning(w io.Writer, f Format, found *bench.Tuning) error {
	if f == JSON {
		return writeJSON(w, found)
	}
	ridden := slices.DeleteFunc([]string{
		ifSet(found.PauseMS, func(ms float64) string { return "pauses of " + exactly(ms) }),
		ifSet(found.StallMS, func(ms float64) string { return "disk stalls of " + exactly(ms) }),
		ifSet(found.Loss, func(share float64) string { return "a loss of " + humanize.Ftoa(100*share) + "% of packets" }),
	}, func(s string) bool { return s == "" })
	t := &table{
		title: fmt.Sprintf("The shortest failure timeout that rides out %s: %s, %s", series(ridden), plural(found.Partitions, "partition"), plural(found.Brokers, "broker")),
		rows:  [][]string{{"target", "timeout", "failover", "survived", "false alarms", "failed at"}},
	}
	t.say("Network: " + found.Network + ".")
	var text strings.Builder
	for _, a := range found.Advice {
		row := []string{clean(a.Target), ifSet(a.FailureTimeoutMS, exactly), ifSet(a.FailoverMS, duration), ifSet(a.Disturbances, count),
			ifSet(a.FalseAlarmBound, func(share float64) string { return fmt.Sprintf("under %.1f%%", 100*share+0.05) }), ifSet(a.FailedAtMS, exactly)}
		for i := range row {
			row[i] = cmp.Or(row[i], markNone)
		}
		t.rows = append(t.rows, row)
		t.say(evidence(a)...)
		if a.FailureTimeoutMS > 0 {
			fmt.Fprintf(&text, "\n    # %s, at failure_timeout: %s\n", clean(a.Target), exactly(a.FailureTimeoutMS))
			for _, key := range slices.Sorted(maps.Keys(a.Settings)) {
				fmt.Fprintf(&text, "    %s=%s\n", clean(key), clean(a.Settings[key]))
			}
		}
	}
	what := "The disturbances go in turn to the controller, a broker, the store's leader and a follower; a stall only to the last two."
	if found.PauseMS+found.StallMS == 0 {
		what = "A disturbance is one second of that loss."
	}
	d := document{tables: []*table{t}, notes: []string{
		what + " A false alarm is an election or a fenced broker, and its bound is for one disturbance, with 95% confidence.",
		"The failover is the median time from a SIGKILL until every broker is under a new controller. " +
			"Only kafka and kafka:zk run Kafka's controllers. Anything longer than what was named can still set off a failover.",
	}}
	switch f {
	case Table:
		return writeText(w, d.terminal()+text.String())
	case Markdown:
		return writeText(w, d.markdown()+ifSet(text.Len(), func(int) string { return "\n### Settings\n" + text.String() }))
	}
	return fmt.Errorf("advice has no format %q; use one of %s", f, []Format{Table, Markdown, JSON})
}

// evidence says why nothing shorter is advised, and what is missing.
func evidence(a bench.Advice) (lines []string) {
	name := clean(a.Target)
	for _, try := range a.Tried {
		if try.FailureTimeoutMS == a.FailedAtMS {
			lines = append(lines, fmt.Sprintf("%s at %s, having survived %d: %s.", name, exactly(a.FailedAtMS), try.Survived, clean(try.Failure)))
		} else if try.Failure == "" && a.FailureTimeoutMS == 0 {
			lines = append(lines, fmt.Sprintf("%s at %s has survived %d, too few to advise it.", name, exactly(try.FailureTimeoutMS), try.Survived))
		}
	}
	if a.Floor != "" {
		lines = append(lines, name+"'s floor: "+clean(a.Floor)+".")
	}
	if a.Unfinished != "" {
		lines = append(lines, name+" is unfinished: "+clean(a.Unfinished)+".")
	}
	return lines
}
