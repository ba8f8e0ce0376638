package topology

import (
	"regexp"
	"strings"
)

var (
	// commandStart is a line after which an earlier command's filter no longer applies.
	commandStart = regexp.MustCompile(`^\$ |kafka-topics|^Metadata for `)
	// filterForms each find something that has kept a tool from listing everything.
	filterForms = []*regexp.Regexp{
		regexp.MustCompile(`(--(?:under-replicated|unavailable|under-min-isr|at-min-isr)-partitions)\b`),
		regexp.MustCompile(`(--exclude-internal|--topic(?:-id)?[ =]+[^ ]+)`),
		regexp.MustCompile(`(?:--describe|\b(?:kcat|kafkacat) ).*(\| *(?:e?grep|head|tail))\b`),
		// Without a filter, kcat prints "Metadata for all topics", which this does not match.
		regexp.MustCompile(`^(Metadata for [^ ]+) \(from broker`),
	}
	// everyTopic is an argument of --topic that leaves nothing out.
	everyTopic = regexp.MustCompile(`^--topic[ =]+['"]?\.[*+]['"]?$`)
	// ellipsis is a line that someone has put in the place of other lines.
	ellipsis = regexp.MustCompile(`^[\[(<]?(?:\.\.\.+|…|snip)[\])>]?$`)
)

// A filterDetector warns if a listing seems to be only part of a cluster.
// It goes by the lines around the listing, such as a pasted command, and in the end by the rows themselves.
type filterDetector struct {
	listed *collection
	// current is the filter of the last command. Its text is empty if that command had none.
	current filter
	warned  bool
}

// A filter is an option or a pipe in a pasted command.
type filter struct {
	text       string
	line       int
	rowsBefore int // how many rows had been read before the command
}

// read takes a line that is no data.
func (f *filterDetector) read(line int, text string) {
	if ellipsis.MatchString(text) {
		f.listed.warnings.addOnce(line, "lines seem to be left out here, so this may be only part of a cluster")
	}
	if !couldBeCommand(text) {
		return
	}

	if commandStart.MatchString(text) {
		f.endCommand()
	}
	if f.current.text == "" {
		f.current = filter{text: findFilter(text), line: line, rowsBefore: f.listed.rowCount}
	}
}

// couldBeCommand spares most lines the cost of the regular expressions.
func couldBeCommand(text string) bool {
	return strings.Contains(text, "-") || strings.HasPrefix(text, "$ ") || strings.HasPrefix(text, "Metadata for ")
}

// findFilter returns "" if the text has no filter.
func findFilter(text string) string {
	for _, form := range filterForms {
		m := form.FindStringSubmatch(text)
		if m != nil && !everyTopic.MatchString(m[1]) {
			return m[1]
		}
	}
	return ""
}

// endCommand warns of the last command's filter, unless that command listed nothing.
func (f *filterDetector) endCommand() {
	if f.current.text != "" && f.listed.rowCount > f.current.rowsBefore {
		f.listed.warnOfFilter(f.current.line, f.current.text)
		f.warned = true
	}
	f.current = filter{}
}

func (c *collection) warnOfFilter(line int, filter string) {
	c.warnings.addOnce(line, "this listing is filtered (%.100s), so it may be only part of a cluster; "+
		"for the whole, list it again with no filter", filter)
}

// finish also recognises a filter by its output, since a saved listing seldom includes its command.
func (f *filterDetector) finish() {
	f.endCommand()
	if !f.warned && f.listed.looksFiltered() {
		f.listed.warnings.add(f.listed.firstLine, "no topic has a header and no partition is healthy, "+
			"as with --under-replicated-partitions, so this may be only part of a cluster; "+
			"for the whole, list it again with no filter")
	}
}

// looksFiltered reports whether the rows are as the filters of kafka-topics.sh print them:
// only partitions that are not healthy, and no topic's header. A single row is too little to tell by.
func (c *collection) looksFiltered() bool {
	if c.format != FormatDescribe || c.rowCount < 2 {
		return false
	}
	for _, t := range c.topics {
		if t.promised != notPromised {
			return false
		}
		for _, r := range t.rows {
			if !r.underReplicated && !r.leaderless {
				return false
			}
		}
	}
	return true
}
