package topology

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxRackBytes = 255
	// maxRacksFileBytes has room for what kafka-broker-api-versions.sh prints of a thousand brokers.
	maxRacksFileBytes = 4 << 20
)

var (
	// versionsLine heads each broker in the output of kafka-broker-api-versions.sh.
	versionsLine = regexp.MustCompile(`\(id: (\d+) rack: (.*?)(?: isFenced: \w+)?\)`)
	// pairLine is an id, what parts it from the rest, and the rest.
	pairLine = regexp.MustCompile(`(?i)^[\s"'|,;-]*(?:broker[ -]?)?(\d+)(?:\.0)?["']?` +
		`(?:(\s*[-=]>\s*|\s+-\s+|[\s,;:=|]+)(.*))?$`)
	// A value ends at a separator or at several spaces. Unless a separator came before it, it ends at one space too.
	separatedValue = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s,;|]+(?: [^\s,;|]+)*`)
	spacedValue    = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s,;|]+`)

	// addressForm is a URL, a host with its port, a full host name, or the usual name of a broker's machine.
	addressForm = regexp.MustCompile(`(?i)://|:\d{4,5}$|` +
		`^[\w-]+(?:\.[\w-]+)+\.[a-z]{2,}$|\.(?:com|net|org|io|local|internal|lan|svc|test|example)$|` +
		`^(?:localhost|(?:kafka|broker|redpanda)[a-z_-]*\d+)$`)
)

// ReadRacks gives every one of the brokers its rack, from a table or from lines that each have an id and a rack.
// Other lines, and brokers that the file adds, are passed over.
func ReadRacks(ctx context.Context, r io.Reader, brokers []Broker) error {
	lines, err := readRackLines(ctx, r)
	if err != nil {
		return err
	}
	found := rackList{}
	for _, b := range brokers {
		found[b.ID] = ""
	}
	table := findRackTable(lines)
	if table != nil {
		err = table.read(lines, found)
	} else {
		err = readPairs(lines, found)
	}
	if err != nil {
		return err
	}
	for i, b := range brokers {
		switch {
		case found[b.ID] != "":
			brokers[i].Rack = found[b.ID]
		case len(lines) == 0:
			return inputErrorf(0, "the file is empty")
		case table != nil:
			return inputErrorf(table.header+1, "no row below this header has %d in the column %q; add that broker",
				b.ID, table.layout.headings[table.id])
		default:
			return inputErrorf(0, "no line starts with the id of broker %d and then its rack, as in \"%[1]d eu-west-1a\"; "+
				"add one, or a header that names the columns ID and RACK", b.ID)
		}
	}
	return nil
}

func readRackLines(ctx context.Context, r io.Reader) ([]string, error) {
	var lines []string
	size := 0
	for in := newLines(ctx, r); ; {
		line, err := in.next()
		size += len(line)
		switch {
		case errors.Is(err, io.EOF):
			return lines, nil
		case err != nil:
			return nil, err
		case in.partial:
			return nil, inputErrorf(in.number, "longer than the limit of %d MiB", maxLineBytes>>20)
		case size > maxRacksFileBytes:
			return nil, inputErrorf(0, "larger than the limit of %d MiB", maxRacksFileBytes>>20)
		}
		lines = append(lines, tableLine(strings.TrimRight(string(line), " \n")))
	}
}

// A rackList has a key for each broker that needs a rack, and the racks that have been read.
type rackList map[int32]string

// broker returns the id in a text of digits, if that broker needs a rack.
func (l rackList) broker(digits string) (id int32, needed bool) {
	n, err := strconv.ParseInt(digits, 10, 32)
	_, needed = l[int32(n)]
	return int32(n), needed && err == nil
}

func (l rackList) add(line int, id int32, rack string) error {
	switch earlier := l[id]; {
	case isAbsent(rack):
		return inputErrorf(line, "broker %d has no rack", id)
	case len(rack) > maxRackBytes:
		return inputErrorf(line, "broker %d has a rack of more than %d bytes", id, maxRackBytes)
	case earlier != "" && earlier != rack:
		return inputErrorf(line, "broker %d is in the racks %q and %q", id, earlier, rack)
	}
	l[id] = rack
	return nil
}

// readPairs reads a file that has no table.
func readPairs(lines []string, into rackList) error {
	for i, line := range lines {
		if err := readPair(i+1, strings.TrimSpace(line), into); err != nil {
			return err
		}
	}
	return nil
}

func readPair(line int, text string, into rackList) error {
	labelled := match(versionsLine, "(id: ", text)
	if labelled == nil {
		labelled = match(kcatBrokerLine, "broker ", text)
	}
	if labelled != nil {
		if id, needed := into.broker(labelled[1]); needed {
			return into.add(line, id, labelled[2])
		}
		return nil
	}
	m := pairLine.FindStringSubmatch(text)
	if m == nil || kcatCountLine.MatchString(text) {
		return nil
	}
	id, needed := into.broker(m[1])
	if !needed {
		return nil
	}
	rack, err := onlyValue(m[2], m[3])
	if err != nil {
		return inputErrorf(line, "the id %d %w", id, err)
	}
	return into.add(line, id, rack)
}

// onlyValue returns the one value in what follows an id and a separator, or nothing if there is none.
func onlyValue(separator, text string) (string, error) {
	form := spacedValue
	if strings.ContainsAny(separator, ",;|=\t") {
		form = separatedValue
	}
	values := form.FindAllString(withoutComment(text), -1)
	for i, value := range values {
		values[i] = strings.Trim(value, `"' `)
	}
	values = withoutEmpty(values)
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

func withoutComment(text string) string {
	if at := strings.Index(" "+untabbed(text)+" ", " # "); at >= 0 {
		return text[:at]
	}
	text, _, _ = strings.Cut(text, " #")
	return text
}

func looksLikeAddress(value string) bool {
	_, err := netip.ParseAddr(value)
	return err == nil || addressForm.MatchString(value)
}
