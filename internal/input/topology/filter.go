package topology

import (
	"regexp"
	"strings"
)

var (
	// commandStart is a line after which an earlier command's filter no longer applies.
	commandStart = regexp.MustCompile(`^\$ |kafka-topics|^Metadata for `)
	// filterForms each find what has kept a tool from listing everything.
	filterForms = []*regexp.Regexp{
		regexp.MustCompile(`(--(?:under-replicated|unavailable|under-min-isr|at-min-isr)-partitions)\b`),
		regexp.MustCompile(`(--exclude-internal|--topic(?:-id)?[ =]+[^ ]+)`),
		regexp.MustCompile(`(?:--describe|\b(?:kcat|kafkacat) ).*(\| *(?:e?grep|head|tail))\b`),
		regexp.MustCompile(`^(Metadata for [^ ]+) \(from broker`), // of everything, kcat says "all topics"
	}
	// everyTopic is an argument of --topic that leaves nothing out.
	everyTopic = regexp.MustCompile(`^--topic[ =]+['"]?\.[*+]['"]?$`)
	ellipsis   = regexp.MustCompile(`^[\[(<]?(?:\.\.\.+|…|snip)[\])>]?$`)
)

// A filterReader finds in the lines around a listing that it is only part of a cluster.
type filterReader struct {
	into *collection
	// filter is that of the last command, which was on a line and came after so many rows.
	filter     string
	line       int
	rowsBefore int
	found      bool
}

// read takes a line that is no data.
func (f *filterReader) read(line int, text string) {
	if ellipsis.MatchString(text) {
		f.into.warnOnce(line, "lines seem to be left out here, so this may be only part of a cluster")
	}
	if !strings.Contains(text, "-") && !strings.HasPrefix(text, "$ ") && !strings.HasPrefix(text, "Metadata for ") {
		return
	}
	if commandStart.MatchString(text) {
		f.endCommand()
	}
	for _, form := range filterForms {
		m := form.FindStringSubmatch(text)
		if m != nil && f.filter == "" && !everyTopic.MatchString(m[1]) {
			f.filter = m[1]
			f.line = line
			f.rowsBefore = f.into.rows
		}
	}
}

// endCommand warns of the last command's filter, unless that command listed nothing.
func (f *filterReader) endCommand() {
	if f.filter != "" && f.into.rows > f.rowsBefore {
		f.found = true
		f.into.warnOfFilter(f.line, f.filter)
	}
	f.filter = ""
}

func (c *collection) warnOfFilter(line int, filter string) {
	c.warnOnce(line, "this listing is filtered (%.100s), so it may be only part of a cluster; "+
		"for the whole, list it again with no filter", filter)
}

// finish knows a filter by its output too, since a saved listing seldom has its command.
// The filters of kafka-topics.sh print troubled partitions alone, and no topic's header.
func (f *filterReader) finish() {
	f.endCommand()
	// One row shows no pattern.
	if f.found || f.into.format != FormatDescribe || f.into.rows < 2 {
		return
	}
	for _, t := range f.into.topics {
		if t.promised >= 0 {
			return
		}
		for _, r := range t.rows {
			if !r.underReplicated && !r.leaderless {
				return
			}
		}
	}
	f.into.warn(f.into.firstLine, "no topic has a header and no partition is healthy, "+
		"as with --under-replicated-partitions, so this may be only part of a cluster; "+
		"for the whole, list it again with no filter")
}
