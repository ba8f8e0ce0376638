package kafka

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// The lines that a controller logs as it takes up a request or an expiry, and as it becomes active or ceases to be.
const (
	resignLine = "We were the leader at epoch %d,"
	drainLine  = "Unfenced broker %d has requested and been granted"
	expiryLine = "Fencing broker %d "
	activeLine = "Becoming the active controller at epoch %d,"
)

const snapshotLine = "Creating new KRaft snapshot file"

var phaseLines = regexp.MustCompile(strings.ReplaceAll(drainLine+"|"+expiryLine+"|"+activeLine+"|"+resignLine, "%d", `\d+`))

// A journal turns Kafka's records and log lines into the events that kctl's own controllers trace.
type journal struct {
	events []trace.Event // not yet handed over
	err    error
	noted  int // records
	// warming says that elections and fencings are the cluster's own doing.
	warming bool

	open   trace.Event // the decision whose records are being read
	author int32
	// reigns has the epochs whose controllers have not been seen to resign.
	reigns []int64
	// write is the last grant of producer ids.
	write backend.Position

	// rejoining says that a broker has been unfenced, and that some ISR is not full yet. changed is the last such record's stamp.
	rejoining bool
	changed   clock.Stamp
	// heir is the last controller to log that it is active.
	heir wire.Leader

	since   clock.Instant
	brokers host.Tail // their trace
	logs    launch.Logs
	said    map[string]clock.Stamp // each of the phaseLines, as it was last logged
	runs    func(name string) bool
	wall    func(node int32, theirs time.Time) time.Time
	tally   func() metalog.Tally
}

func newJournal(fleet *harness.Fleet, logs launch.Logs, tally func() metalog.Tally) journal {
	return journal{
		since: clock.Both(), brokers: host.Tail{Host: fleet.Host, Path: fleet.Dir.Trace()}, logs: logs,
		said: map[string]clock.Stamp{}, runs: fleet.Runs, wall: fleet.Wall, tally: tally,
	}
}

func (j *journal) note(c metalog.Change) {
	j.noted++
	if c.Kind == metalog.NewController {
		j.author = c.Node
	}
	at, position := j.since.Stamp(j.wall(j.author, c.Appended)), backend.Position{Epoch: int64(c.Epoch), Seq: c.Offset}
	switch c.Kind {
	case metalog.NewController:
		e := trace.Event{At: at, Node: c.Node, Kind: trace.Elected, Epoch: position.Epoch}
		if j.warming {
			e.Cause = trace.Maintain
		}
		j.events, j.reigns = append(j.events, e), append(j.reigns[max(len(j.reigns)-1, 0):], e.Epoch)
	case metalog.BrokerRegistered:
		j.events = append(j.events, trace.Event{
			At: at, Began: at, Node: j.author, Kind: trace.Committed, Cause: trace.Register, Broker: c.Node, Epoch: position.Epoch, Position: position,
		})
	case metalog.ProducerIDs:
		j.write = position
	case metalog.PartitionChanged, metalog.BrokerDraining, metalog.BrokerFenced:
		// The controller opens a decision's first batch once it has computed all the records.
		if j.open.Decided == 0 {
			j.open.Decided, j.open.Position = at, position
		}
	}
	switch c.Kind {
	case metalog.PartitionChanged:
		j.open.Changed, j.changed = j.open.Changed+1, at
		if j.open.Position = position; c.Leader == metalog.NoLeader && c.Node != metalog.NoLeader {
			j.open.Offline++
		}
	case metalog.BrokerFenced:
		j.depart(c.Node, position)
	case metalog.BrokerUnfenced:
		j.open.Broker, j.open.Began, j.open.Decided, j.open.At, j.open.Position = c.Node, at, at, at, position
		tally := j.tally()
		j.open.Offline, j.open.UnderReplicated, j.rejoining = tally.Offline, tally.UnderReplicated, tally.UnderReplicated > 0
		j.close(trace.Unfence)
	}
}

// noteRejoined takes all the requests that filled the ISRs again as one decision.
func (j *journal) noteRejoined() {
	if j.rejoining && j.open.Changed > 0 && j.tally().UnderReplicated == 0 {
		j.rejoining, j.open.Decided, j.open.At, j.open.Unstamped = false, 0, j.changed, true
		j.close(trace.ISR)
	}
}

// noteResignation looks for the end of the term before the present one, which only its controller's log tells of.
func (j *journal) noteResignation() {
	if len(j.reigns) < 2 {
		return
	}
	if at := j.logged(resignLine, j.reigns[0]); at != 0 {
		j.events, j.reigns = append(j.events, trace.Event{At: at, Kind: trace.Resigned, Epoch: j.reigns[0]}), j.reigns[1:]
	}
}

// depart ends the decision that took a broker out. Only the log lines tell why and when it began.
func (j *journal) depart(broker int32, fenced backend.Position) {
	drained, expired := j.logged(drainLine, int64(broker)), j.logged(expiryLine, int64(broker))
	j.open.Broker, j.open.Began, j.open.At, j.open.Unstamped = broker, max(drained, expired), j.open.Decided, true
	switch {
	case j.warming:
		j.close(trace.Maintain)
	case j.open.Began == 0 && !j.runs(harness.Name(broker)):
		j.err = fmt.Errorf("controller %d did not log why it fenced broker %d", j.author, broker)
	case drained > expired:
		j.close(trace.Drain)
	default:
		j.open.Position = fenced
		j.close(trace.Expire)
	}
}

func (j *journal) close(cause trace.Cause) {
	j.open.Kind, j.open.Cause, j.open.Node, j.open.Epoch = trace.Committed, cause, j.author, j.open.Position.Epoch
	j.events, j.open = append(j.events, j.open), trace.Event{}
}

// turnPage puts an end to all that came before a fault.
func (j *journal) turnPage() {
	j.close(trace.ISR)
	j.since = clock.Both()
}

func (j *journal) readLogs() {
	j.logs.Read(func(node int32, wall time.Time, line string) {
		at, heir := j.since.Stamp(j.wall(node, wall)), wire.Leader{ID: node}
		if strings.Contains(line, snapshotLine) {
			j.events = append(j.events, trace.Event{At: at, Node: node, Kind: trace.Snapshot})
		}
		if text := phaseLines.FindString(line); text != "" {
			j.said[text] = max(j.said[text], at)
			if _, err := fmt.Sscanf(text, activeLine, &heir.Epoch); err == nil && heir.Epoch > j.heir.Epoch {
				j.heir = heir
			}
		}
	})
}

// logged returns when a line was last logged, or 0. It answers once for each.
func (j *journal) logged(format string, number int64) clock.Stamp {
	j.readLogs()
	text := fmt.Sprintf(format, number)
	defer delete(j.said, text)
	return j.said[text]
}
