package topology

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// This file reads racks from a file that has no header, where each line gives a broker's id and then its rack.

var (
	// versionsLine heads each broker in the output of kafka-broker-api-versions.sh.
	versionsLine = regexp.MustCompile(`\(id: (\d+) rack: (.*?)(?: isFenced: \w+)?\)`)
	// pairLine finds an id, the separator that follows it, and the rest of the line.
	pairLine = regexp.MustCompile(`(?i)^[\s"'|,;-]*(?:broker[ -]?)?(\d+)(?:\.0)?["']?` +
		`(?:(\s*[-=]>\s*|\s+-\s+|[\s,;:=|]+)(.*))?$`)

	// separatedValue is a value that follows a comma or the like. It may have single spaces within it.
	separatedValue = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s,;|]+(?: [^\s,;|]+)*`)
	// spacedValue is a value that follows a space or a colon. It ends at the next space, unless it is in quotes.
	spacedValue = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s,;|]+`)

	// addressForm is a URL, a host with its port, a full host name, or the usual name of a broker's machine.
	addressForm = regexp.MustCompile(`(?i)://|:\d{4,5}$|` +
		`^[\w-]+(?:\.[\w-]+)+\.[a-z]{2,}$|\.(?:com|net|org|io|local|internal|lan|svc|test|example)$|` +
		`^(?:localhost|(?:kafka|broker|redpanda)[a-z_-]*\d+)$`)
)

func readPairs(lines []string, into brokerRacks) error {
	for i, line := range lines {
		if err := readPair(i+1, strings.TrimSpace(line), into); err != nil {
			return err
		}
	}
	return nil
}

// readPair passes over a line that is not about a broker that needs a rack.
func readPair(line int, text string, into brokerRacks) error {
	if m := matchToolsBrokerLine(text); m != nil {
		digits, rack := m[1], m[2]
		if id, needed := into.needs(digits); needed {
			return into.add(line, id, rack)
		}
		return nil
	}

	// A line such as kcat's "3 brokers:" looks like a pair, but is none.
	m := pairLine.FindStringSubmatch(text)
	if m == nil || kcatCountLine.MatchString(text) {
		return nil
	}
	digits, separator, rest := m[1], m[2], m[3]
	id, needed := into.needs(digits)
	if !needed {
		return nil
	}

	rack, err := onlyRack(valuesAfter(separator, rest))
	if err != nil {
		return inputErrorf(line, "the id %d %w", id, err)
	}
	return into.add(line, id, rack)
}

// matchToolsBrokerLine finds the id and the rack in a line of kafka-broker-api-versions.sh or of kcat.
func matchToolsBrokerLine(text string) []string {
	if m := matchIfContains(versionsLine, "(id: ", text); m != nil {
		return m
	}
	return matchIfContains(kcatBrokerLine, "broker ", text)
}

// valuesAfter splits the text that follows an id and a separator.
func valuesAfter(separator, text string) []string {
	form := spacedValue
	if strings.ContainsAny(separator, ",;|=\t") {
		form = separatedValue
	}
	values := form.FindAllString(withoutComment(text), -1)
	for i, value := range values {
		values[i] = strings.Trim(value, `"' `)
	}
	return withoutEmpty(values)
}

// onlyRack returns the one value that follows an id, or "" if there is none.
// It refuses values of which it is not sure that they are a rack.
func onlyRack(values []string) (string, error) {
	switch {
	case len(values) == 0:
		return "", nil
	case len(values) > 1:
		return "", fmt.Errorf("is followed by %d values, and any could be its rack; "+
			"keep only the rack, in quotes if it has spaces, or add a header that names the columns ID and RACK", len(values))
	case looksLikeAddress(values[0]):
		return "", fmt.Errorf("is followed by %.100q, which looks like an address and not a rack; "+
			"give the racks, or if these are racks, add a header that names the columns ID and RACK", values[0])
	}
	return values[0], nil
}

func looksLikeAddress(value string) bool {
	_, err := netip.ParseAddr(value)
	return err == nil || addressForm.MatchString(value)
}
