package report

import (
	"fmt"
	"io"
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

	d := document{tables: []*table{tuningTable(found)}, notes: tuningNotes(found)}
	settings := ""
	for _, a := range found.Advice {
		settings += settingsBlock(a)
	}

	switch f {
	case Table:
		return writeText(w, d.terminal()+settings)
	case Markdown:
		if settings != "" {
			settings = "\n### Settings\n" + settings
		}
		return writeText(w, d.markdown()+settings)
	}
	return fmt.Errorf("advice has no format %q; use one of %s", f, []Format{Table, Markdown, JSON})
}

// tuningTable has a row for each target. It answers a search, or the question whether one timeout is safe.
func tuningTable(found *bench.Tuning) *table {
	t := searchTable(found)
	if found.AskedMS > 0 {
		t = verdictTable(found)
	}
	t.addText("Network: " + found.Network + ".")
	for _, a := range found.Advice {
		t.addText(evidence(a)...)
	}
	return t
}

func tuningSize(found *bench.Tuning) string {
	return plural(found.Partitions, "partition") + ", " + plural(found.Brokers, "broker")
}

// disturbancesText names what a timeout was to ride out.
func disturbancesText(found *bench.Tuning) string {
	var named []string
	if found.PauseMS > 0 {
		named = append(named, "pauses of "+exactDuration(found.PauseMS))
	}
	if found.StallMS > 0 {
		named = append(named, "disk stalls of "+exactDuration(found.StallMS))
	}
	if found.Loss > 0 {
		named = append(named, "a loss of "+humanize.Ftoa(100*found.Loss)+"% of packets")
	}
	return andList(named)
}

func searchTable(found *bench.Tuning) *table {
	t := &table{
		title: fmt.Sprintf("The shortest failure timeout that rides out %s: %s", disturbancesText(found), tuningSize(found)),
		rows:  [][]string{{"target", "timeout", "failover", "survived", "false alarms", "failed at"}},
	}
	for _, a := range found.Advice {
		t.rows = append(t.rows, dashIfEmpty([]string{
			clean(a.Target),
			ifSet(a.FailureTimeoutMS, exactDuration),
			ifSet(a.FailoverMS, duration),
			ifSet(a.Disturbances, count),
			ifSet(a.FalseAlarmBound, upperBound),
			ifSet(a.FailedAtMS, exactDuration),
		}))
	}
	return t
}

// verdictTable shows the timeout that was judged, which is the nearest to the one asked for that the store honours.
func verdictTable(found *bench.Tuning) *table {
	t := &table{
		title: fmt.Sprintf("Is a failure timeout of %s safe with %s? %s",
			exactDuration(found.AskedMS), disturbancesText(found), tuningSize(found)),
		rows: [][]string{{"target", "timeout", "safe", "failover", "survived", "false alarms"}},
	}
	answers := map[bench.Verdict]string{bench.Safe: "yes", bench.Unsafe: "no", bench.Unknown: "unknown"}
	for _, a := range found.Advice {
		var judged bench.Attempt
		if len(a.Tried) > 0 {
			judged = a.Tried[0]
		}
		t.rows = append(t.rows, dashIfEmpty([]string{
			clean(a.Target),
			ifSet(judged.FailureTimeoutMS, exactDuration),
			answers[a.Verdict],
			ifSet(a.FailoverMS, duration),
			ifSet(judged.Survived, count),
			ifSet(a.FalseAlarmBound, upperBound),
		}))
	}
	return t
}

// upperBound writes a share as a percentage. It rounds up, so that the bound still holds.
func upperBound(share float64) string { return fmt.Sprintf("under %.1f%%", 100*share+0.05) }

// evidence says what was survived, why nothing shorter is advised, and what is missing.
func evidence(a bench.Advice) []string {
	name := clean(a.Target)

	var lines []string
	for _, try := range a.Tried {
		at := name + " at " + exactDuration(try.FailureTimeoutMS)
		switch {
		case try.FailureTimeoutMS == a.FailedAtMS && try.Survived == 0:
			lines = append(lines, fmt.Sprintf("%s: %s.", at, clean(try.Failure)))
		case try.FailureTimeoutMS == a.FailedAtMS:
			lines = append(lines, fmt.Sprintf("%s, having survived %d: %s.", at, try.Survived, clean(try.Failure)))
		case try.Failure == "" && a.FailureTimeoutMS == 0:
			lines = append(lines, fmt.Sprintf("%s was cut short, having survived %d.", at, try.Survived))
		}
	}
	if len(a.Played) > 0 {
		timeout := exactDuration(a.FailureTimeoutMS)
		lines = append(lines, fmt.Sprintf("%s at %s survived %s.", name, timeout, playedText(a)))
	}
	if a.NoElection {
		const why = "nothing replaces it, so writes stop until it is back"
		lines = append(lines, name+"'s primary was not restarted: "+why+".")
	}
	if a.Floor != "" {
		lines = append(lines, name+"'s lower limit: "+clean(a.Floor)+".")
	}
	if a.Unfinished != "" {
		lines = append(lines, name+" is unfinished: "+clean(a.Unfinished)+".")
	}
	return lines
}

// playedText counts the disturbances of each kind.
func playedText(a bench.Advice) string {
	var counts []string
	for _, kind := range []string{"pause", "stall", "restart"} {
		if a.Played[kind] > 0 {
			counts = append(counts, plural(a.Played[kind], kind))
		}
	}
	if a.Played["loss"] > 0 {
		counts = append(counts, plural(a.Played["loss"], "spell")+" of loss alone")
	}
	return andList(counts)
}

// tuningNotes explains the figures, if there are any.
func tuningNotes(found *bench.Tuning) []string {
	advised := func(a bench.Advice) bool { return a.FailureTimeoutMS > 0 }
	if !slices.ContainsFunc(found.Advice, advised) {
		return nil
	}

	var how []string
	if found.PauseMS > 0 {
		how = append(how, "Pauses go in turn to the controller, a broker, the store's leader and a follower.")
	}
	if found.StallMS > 0 {
		how = append(how, "Stalls go in turn to the store's leader and a follower.")
	}
	if found.Loss > 0 {
		how = append(how, "Packets are lost from the first disturbance on, and a spell of loss alone lasts a second.")
	}
	how = append(how, "The store's leader and a follower are each killed and restarted once. "+
		"A store of your own is never disturbed.")

	return []string{
		strings.Join(how, " "),
		"A false alarm is a needless election or a fenced broker. Its bound is for one disturbance, with 95% confidence. " +
			"Anything longer than what was named can still set off a failover.",
		"The failover is the median time from a SIGKILL until every broker is under a new controller.",
		"Only the targets kafka and kafka:zk give settings for Kafka. A timeout from any other may be far too short for it.",
	}
}

// settingsBlock lists the changes that put advice into effect. All but the settings themselves are comments,
// so that each step can be pasted into a config file.
func settingsBlock(a bench.Advice) string {
	if len(a.Changes) == 0 {
		return ""
	}
	heading := fmt.Sprintf("%s at %s.", a.Target, exactDuration(a.FailureTimeoutMS))
	if len(a.Changes) > 1 {
		heading += " Coming from the defaults, finish each step before the next."
	}

	lines := configComment(heading)
	for i, change := range a.Changes {
		step := fmt.Sprintf("On %s. %s", change.Where, change.Note)
		if len(a.Changes) > 1 {
			step = fmt.Sprintf("%d. %s", i+1, step)
		}
		lines = append(lines, configComment(step)...)
		for _, setting := range change.Lines {
			lines = append(lines, clean(setting))
		}
	}
	return "\n" + strings.Join(prefixed(settingsIndent, lines), "\n") + "\n"
}

const settingsIndent = "    "

// configComment breaks text into the lines of a comment in a config file.
func configComment(text string) []string {
	var lines []string
	current := "#"
	for word := range strings.FieldsSeq(clean(text)) {
		if width(settingsIndent+current+" "+word) > terminalWidth {
			lines = append(lines, current)
			current = "#"
		}
		current += " " + word
	}
	return append(lines, current)
}
