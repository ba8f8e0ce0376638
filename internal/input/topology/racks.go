package topology

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
)

const (
	maxRackBytes = 255
	// maxRacksFileBytes has room for what kafka-broker-api-versions.sh prints of a thousand brokers.
	maxRacksFileBytes = 4 << 20
)

// ReadRacks gives every one of the brokers its rack, from a table or from lines that each have an id and a rack.
// It passes over other lines, and over brokers that only the file has.
func ReadRacks(ctx context.Context, r io.Reader, brokers []Broker) error {
	lines, err := readRackLines(ctx, r)
	if err != nil {
		return err
	}

	racks := brokerRacks{}
	for _, b := range brokers {
		racks[b.ID] = ""
	}
	table := findRackTable(lines)
	if table != nil {
		err = table.read(lines, racks)
	} else {
		err = readPairs(lines, racks)
	}
	if err != nil {
		return err
	}

	for i, b := range brokers {
		if racks[b.ID] == "" {
			return missingRackError(b.ID, lines, table)
		}
		brokers[i].Rack = racks[b.ID]
	}
	return nil
}

// missingRackError says what the file lacks. The table is nil if the file has none.
func missingRackError(broker int32, lines []string, table *rackTable) error {
	switch {
	case len(lines) == 0:
		return inputErrorf(noLine, "the file is empty")
	case table != nil:
		return inputErrorf(table.headerLine(), "no row below this header has %d in the column %q; add that broker",
			broker, table.layout.headings[table.idColumn])
	}
	return inputErrorf(noLine, `no line starts with the id of broker %d and then its rack, as in "%d eu-west-1a"; `+
		"add one, or a header that names the columns ID and RACK", broker, broker)
}

func readRackLines(ctx context.Context, r io.Reader) ([]string, error) {
	in := newLineReader(ctx, r)
	var lines []string
	size := 0
	for {
		line, err := in.next()
		size += len(line)
		switch {
		case errors.Is(err, io.EOF):
			return lines, nil
		case err != nil:
			return nil, err
		case in.partial:
			return nil, in.tooLongError()
		case size > maxRacksFileBytes:
			return nil, inputErrorf(noLine, "larger than the limit of %d MiB", maxRacksFileBytes>>20)
		}
		lines = append(lines, plainTableLine(strings.TrimRight(string(line), " \n")))
	}
}

// brokerRacks has a key for each broker that needs a rack. The rack is empty until it has been read.
type brokerRacks map[int32]string

// needs returns the id that some digits stand for, and whether that broker needs a rack.
func (r brokerRacks) needs(digits string) (id int32, needed bool) {
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0, false
	}
	id = int32(n)
	_, needed = r[id]
	return id, needed
}

func (r brokerRacks) add(line int, id int32, rack string) error {
	earlier := r[id]
	switch {
	case meansNothing(rack):
		return inputErrorf(line, "broker %d has no rack", id)
	case len(rack) > maxRackBytes:
		return inputErrorf(line, "broker %d has a rack of more than %d bytes", id, maxRackBytes)
	case earlier != "" && earlier != rack:
		return inputErrorf(line, "broker %d is in the racks %q and %q", id, earlier, rack)
	}
	r[id] = rack
	return nil
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "# ") }

// withoutComment cuts a text at a "#" that stands alone, or else at one that follows a space.
func withoutComment(text string) string {
	// The padding finds a "#" at either end too. It shifts the text by one, so the index is that of the "#".
	padded := " " + untabbed(text) + " "
	if at := strings.Index(padded, " # "); at >= 0 {
		return text[:at]
	}
	beforeComment, _, _ := strings.Cut(text, " #")
	return beforeComment
}
