package kafka

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// The phase lines. A controller logs them as it takes up a request or an expiry, and as its term begins and ends.
const (
	drainLine  = "Unfenced broker %d has requested and been granted"
	expiryLine = "Fencing broker %d "
	activeLine = "Becoming the active controller at epoch %d,"
	resignLine = "We were the leader at epoch %d,"
)

const snapshotLine = "Creating new KRaft snapshot file"

var anyPhaseLine = regexp.MustCompile(
	strings.ReplaceAll(drainLine+"|"+expiryLine+"|"+activeLine+"|"+resignLine, "%d", `\d+`))

// readLogs takes in what the controllers have logged since the last call.
func (j *journal) readLogs() {
	j.logs.Read(j.noteLine)
}

func (j *journal) noteLine(node int32, wall time.Time, line string) {
	at := j.stamp(node, wall)
	if strings.Contains(line, snapshotLine) {
		j.add(trace.Event{At: at, Node: node, Kind: trace.Snapshot})
	}

	text := anyPhaseLine.FindString(line)
	if text == "" {
		return
	}
	j.logged[text] = max(j.logged[text], at)

	var epoch int32
	_, err := fmt.Sscanf(text, activeLine, &epoch)
	if err == nil && epoch > j.lastActive.Epoch {
		j.lastActive = wire.Leader{ID: node, Epoch: epoch}
	}
}

// takeLogged returns when a phase line was last logged with a number, or 0.
// It forgets the line, so that one line never explains two records.
func (j *journal) takeLogged(format string, number int64) clock.Stamp {
	j.readLogs()
	text := fmt.Sprintf(format, number)
	at := j.logged[text]
	delete(j.logged, text)
	return at
}
