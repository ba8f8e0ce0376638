package kafka

import (
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// A journal turns Kafka's records and log lines into the events that kctl's own controllers trace.
type journal struct {
	// events has those that have not been handed over yet.
	events []trace.Event
	// err is set once a record cannot be explained.
	err error
	// records counts those that have been noted.
	records int
	// warming says that elections and fencings are part of the warm-up.
	warming bool

	// decision gathers the records of the commit that is being read, and controller is the one that wrote them.
	decision   trace.Event
	controller int32
	// terms has the last two epochs, as long as their controllers have not been seen to resign.
	terms []int64
	// lastWrite is the position of the last grant of producer ids.
	lastWrite backend.Position

	// rejoining says that a broker has been unfenced, and that some ISR is not full yet.
	rejoining bool
	// lastChange is the stamp of the last change to a partition.
	lastChange clock.Stamp

	logs launch.Logs
	// logged has when each of the phase lines was last logged.
	logged map[phaseLine]clock.Stamp
	// lastActive is the last controller to log that it is active.
	lastActive wire.Leader

	// since is a moment on both clocks, by which Kafka's wall-clock times become stamps.
	since clock.Instant
	runs  func(name string) bool
	wall  func(node int32, theirs time.Time) time.Time
	tally func() metalog.Tally
}

func newJournal(fleet *harness.Fleet, logs launch.Logs, tally func() metalog.Tally) *journal {
	return &journal{
		logs:   logs,
		logged: map[phaseLine]clock.Stamp{},
		since:  clock.Both(),
		runs:   fleet.Runs,
		wall:   fleet.Wall,
		tally:  tally,
	}
}

func (j *journal) add(events ...trace.Event) {
	j.events = append(j.events, events...)
}

// take hands over the events so far.
func (j *journal) take() []trace.Event {
	events := j.events
	j.events = nil
	return events
}

// stamp puts a time of a node's wall clock on the harness's clock.
func (j *journal) stamp(node int32, wall time.Time) clock.Stamp {
	return j.since.Stamp(j.wall(node, wall))
}

// checkClock fails if the wall clock has jumped since the trial began, which would spoil Kafka's stamps.
func (j *journal) checkClock() error {
	return j.since.CheckSteady(clock.Both())
}

// beginTrial keeps the records before a fault out of the commits that follow it.
func (j *journal) beginTrial() {
	j.endDecision(trace.ISR)
	j.since = clock.Both()
}

// note takes in one record of the metadata log.
func (j *journal) note(c metalog.Change) {
	j.records++
	if c.Kind == metalog.NewController {
		j.controller = c.Node
	}
	at := j.stamp(j.controller, c.Appended)
	position := backend.Position{Epoch: int64(c.Epoch), Seq: c.Offset}

	switch c.Kind {
	case metalog.NewController:
		j.noteElection(at, position.Epoch)
	case metalog.BrokerRegistered:
		j.noteRegistration(c.Node, at, position)
	case metalog.ProducerIDs:
		j.lastWrite = position
	case metalog.BrokerDraining:
		j.beginDecision(at, position)
	case metalog.PartitionChanged:
		j.beginDecision(at, position)
		j.notePartition(c, at, position)
	case metalog.BrokerFenced:
		j.beginDecision(at, position)
		j.noteFencing(c.Node, position)
	case metalog.BrokerUnfenced:
		j.noteUnfencing(c.Node, at, position)
	}
}

func (j *journal) noteElection(at clock.Stamp, epoch int64) {
	e := trace.Event{At: at, Node: j.controller, Kind: trace.Elected, Epoch: epoch}
	if j.warming {
		e.Cause = trace.Maintain
	}
	j.add(e)

	j.terms = append(j.terms, epoch)
	if len(j.terms) > 2 {
		j.terms = j.terms[1:]
	}
}

func (j *journal) noteRegistration(broker int32, at clock.Stamp, position backend.Position) {
	j.add(trace.Event{
		At:       at,
		Began:    at,
		Node:     j.controller,
		Kind:     trace.Committed,
		Cause:    trace.Register,
		Broker:   broker,
		Epoch:    position.Epoch,
		Position: position,
	})
}

// beginDecision stamps a decision by its first record.
// The controller opens a decision's first batch once it has computed all the records.
func (j *journal) beginDecision(at clock.Stamp, position backend.Position) {
	if j.decision.Decided == 0 {
		j.decision.Decided = at
		j.decision.Position = position
	}
}

func (j *journal) notePartition(c metalog.Change, at clock.Stamp, position backend.Position) {
	j.lastChange = at
	j.decision.Changed++
	j.decision.Position = position

	hadLeader := c.Node != metalog.NoLeader
	if hadLeader && c.Leader == metalog.NoLeader {
		j.decision.Offline++
	}
}

// noteFencing ends the decision that took a broker out. Only the log lines tell why and when it began.
func (j *journal) noteFencing(broker int32, position backend.Position) {
	drained := j.takeLogged(logline.Draining, int64(broker))
	expired := j.takeLogged(logline.Fencing, int64(broker))
	j.decision.Broker = broker
	j.decision.Began = max(drained, expired)
	j.decision.At = j.decision.Decided
	j.decision.Unstamped = true

	switch {
	case j.warming:
		j.endDecision(trace.Maintain)
	case j.decision.Began == 0 && !j.runs(harness.Name(broker)):
		j.err = fmt.Errorf("controller %d did not log why it fenced broker %d", j.controller, broker)
	case drained > expired:
		j.endDecision(trace.Drain)
	default:
		j.decision.Position = position
		j.endDecision(trace.Expire)
	}
}

func (j *journal) noteUnfencing(broker int32, at clock.Stamp, position backend.Position) {
	tally := j.tally()
	j.rejoining = tally.UnderReplicated > 0

	j.decision.Broker = broker
	j.decision.Began = at
	j.decision.Decided = at
	j.decision.At = at
	j.decision.Position = position
	j.decision.Offline = tally.Offline
	j.decision.UnderReplicated = tally.UnderReplicated
	j.endDecision(trace.Unfence)
}

// noteRejoined takes all the requests that filled the ISRs again as one decision.
func (j *journal) noteRejoined() {
	if !j.rejoining || j.decision.Changed == 0 || j.tally().UnderReplicated > 0 {
		return
	}
	j.rejoining = false
	j.decision.Decided = 0
	j.decision.At = j.lastChange
	j.decision.Unstamped = true
	j.endDecision(trace.ISR)
}

// noteProbe makes a commit of the last grant of producer ids, which the harness asked for.
func (j *journal) noteProbe(asked, acknowledged clock.Stamp) {
	j.decision.Began = asked
	j.endWrite(trace.Admin, acknowledged)
}

// noteFirstWrite makes a takeover of the last grant of producer ids, which was a new controller's first write.
func (j *journal) noteFirstWrite(committed clock.Stamp) error {
	epoch := j.lastWrite.Epoch
	active := j.takeLogged(logline.Active, epoch)
	if active == 0 {
		return fmt.Errorf("controller %d did not log that it became active", j.controller)
	}

	// Kafka logs no end of its loading, but becomes active right after it.
	j.add(
		trace.Event{At: active, Node: j.controller, Kind: trace.Loaded, Epoch: epoch},
		trace.Event{At: active, Node: j.controller, Kind: trace.Active, Epoch: epoch},
	)
	j.endWrite(trace.NewTerm, committed)
	return nil
}

// noteResignation looks for the end of the term before the present one, which only its controller's log tells of.
func (j *journal) noteResignation() {
	if len(j.terms) < 2 {
		return
	}
	previous := j.terms[0]
	if at := j.takeLogged(logline.Resigned, previous); at != 0 {
		j.add(trace.Event{At: at, Kind: trace.Resigned, Epoch: previous})
		j.terms = j.terms[1:]
	}
}

func (j *journal) endWrite(cause trace.Cause, committed clock.Stamp) {
	j.decision.Decided = 0
	j.decision.At = committed
	j.decision.Position = j.lastWrite
	j.endDecision(cause)
}

func (j *journal) endDecision(cause trace.Cause) {
	commit := j.decision
	commit.Kind = trace.Committed
	commit.Cause = cause
	commit.Node = j.controller
	commit.Epoch = commit.Position.Epoch
	j.add(commit)
	j.decision = trace.Event{}
}
