package whole

import (
	"maps"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// A journal turns Kafka's log lines and the brokers' Metadata into the events that kctl's own nodes trace.
//
// A commit is a change that a controller has taken up. The journal numbers them itself,
// and a broker has applied one once its Metadata shows the result.
type journal struct {
	// events has those that have not been handed over yet.
	events []trace.Event
	// deliberate says that the harness is bringing about an election.
	deliberate bool

	// controller is the last to be elected, and active the last to begin its work.
	controller, active wire.Leader
	// terms has the epoch of each node that takes itself for the controller.
	terms map[int32]int64
	// departures has the brokers that are out, with Drain or Expire as the cause.
	departures map[int32]trace.Cause
	// unconfirmed has when a controller said that it fences a broker, until something shows that it could.
	// One that has lost its quorum says so too.
	unconfirmed map[int32]clock.Stamp

	// changes has the commits of this trial, and commits counts those of all trials.
	changes []change
	commits int64

	brokers map[int32]*brokerState
	// reporter is the broker whose Metadata stands for the store's, as long as it runs.
	reporter int32
	runs     func(broker int32) bool
}

// A change is a commit, and how to tell that a broker has it.
type change struct {
	position backend.Position
	began    clock.Stamp
	shownBy  func(sight) bool
}

// A brokerState is what the journal knows of one broker process's Metadata.
type brokerState struct {
	process host.ID
	// sights has those of this trial, after the last one before it.
	sights  []sight
	applied backend.Position
	traced  trace.TracedLeaders
	// ledBy has the brokers that it has named as leaders, and has not been seen to replace.
	ledBy map[int32]bool
}

func newJournal(runs func(broker int32) bool) *journal {
	return &journal{
		terms:       map[int32]int64{},
		departures:  map[int32]trace.Cause{},
		unconfirmed: map[int32]clock.Stamp{},
		brokers:     map[int32]*brokerState{},
		reporter:    wire.Nobody,
		runs:        runs,
	}
}

// take hands over the events so far.
func (j *journal) take() []trace.Event {
	events := j.events
	j.events = nil
	return events
}

// beginTrial forgets what only the earlier trials needed.
func (j *journal) beginTrial() {
	j.changes = nil
	clear(j.unconfirmed)
	for _, b := range j.brokers {
		b.sights = []sight{b.latest()}
	}
}

// noteMark takes in what one line of a node's log says.
func (j *journal) noteMark(node int32, at clock.Stamp, mark logline.Mark) {
	e := trace.Event{At: at, Node: node, Epoch: j.terms[node]}
	switch mark.Kind {
	case logline.Elected:
		j.noteElection(e, mark.Numbers[0])
	case logline.Loaded:
		j.add(trace.Loaded, e)
		j.noteLiveBrokers(at, mark.Numbers)
	case logline.Active:
		j.active = wire.Leader{ID: node, Epoch: mark.Numbers[0]}
		j.add(trace.Active, e)
	case logline.Resigned:
		if e.Epoch > 0 {
			j.add(trace.Resigned, e)
		}
		delete(j.terms, node)
	case logline.Snapshot:
		j.add(trace.Snapshot, e)
	case logline.Released:
		e.Broker = node
		j.add(trace.Released, e)
	case logline.LogsLoaded:
		e.Broker = node
		j.add(trace.LogsLoaded, e)
	case logline.Registered:
		j.addCommit(trace.Register, trace.Event{At: at, Began: at, Broker: node}, nil)
	default:
		// A deposed controller can write nothing.
		if node == j.controller.ID {
			j.noteBrokerChange(mark.Kind, at, mark.Numbers...)
		}
	}
}

func (j *journal) add(kind trace.Kind, e trace.Event) {
	e.Kind = kind
	j.events = append(j.events, e)
}

func (j *journal) noteElection(e trace.Event, epoch int32) {
	e.Epoch = int64(epoch)
	j.terms[e.Node] = e.Epoch
	if epoch > j.controller.Epoch {
		j.controller = wire.Leader{ID: e.Node, Epoch: epoch}
	}
	if j.deliberate {
		e.Cause = trace.Maintain
	}
	j.add(trace.Elected, e)
}

// noteLiveBrokers finds those that came or went while there was no controller on ZooKeeper to say so.
func (j *journal) noteLiveBrokers(at clock.Stamp, live []int32) {
	for _, broker := range slices.Sorted(maps.Keys(j.brokers)) {
		wasOut := j.departures[broker] != ""
		isLive := slices.Contains(live, broker)
		switch {
		case !isLive && !wasOut:
			j.noteBrokerChange(logline.Fencing, at, broker)
		case isLive && wasOut && j.runs(broker):
			j.noteBrokerChange(logline.Unfencing, at, broker)
		}
	}
}

func (j *journal) noteBrokerChange(kind logline.Kind, at clock.Stamp, brokers ...int32) {
	for _, broker := range brokers {
		switch {
		case kind == logline.Unfencing:
			j.noteReturn(broker, at)
		case j.departures[broker] != "":
			// The broker has asked again, or its session has ended after its controlled shutdown.
		case kind == logline.Draining:
			j.noteDeparture(trace.Drain, broker, at)
		case kind == logline.Fencing:
			j.unconfirmed[broker] = at
		}
	}
	for _, b := range j.brokers {
		j.confirmFencings(b.latest())
	}
}

// confirmFencings takes a broker's absence from another's Metadata for proof.
func (j *journal) confirmFencings(s sight) {
	for _, broker := range slices.Sorted(maps.Keys(j.unconfirmed)) {
		if s.complete && !slices.Contains(s.brokers, broker) {
			j.noteDeparture(trace.Expire, broker, j.unconfirmed[broker])
		}
	}
}

func (j *journal) noteDeparture(cause trace.Cause, broker int32, at clock.Stamp) {
	delete(j.unconfirmed, broker)
	j.departures[broker] = cause
	j.addCommit(cause, trace.Event{At: at, Began: at, Broker: broker}, func(s sight) bool { return s.hasReplaced(broker) })
}

func (j *journal) noteReturn(broker int32, at clock.Stamp) {
	// The fencing may have been too brief to be seen.
	if fenced, pending := j.unconfirmed[broker]; pending {
		j.noteDeparture(trace.Expire, broker, fenced)
	}
	delete(j.departures, broker)

	commit := trace.Event{At: at, Began: at, Broker: broker}
	j.addCommit(trace.Unfence, commit, func(s sight) bool { return slices.Contains(s.brokers, broker) })
}

// noteProbe makes a commit of a write that the harness asked for.
func (j *journal) noteProbe(cause trace.Cause, asked, acknowledged clock.Stamp, order []int32) {
	commit := trace.Event{Began: asked, At: acknowledged}
	j.addCommit(cause, commit, func(s sight) bool { return slices.Equal(s.probed, order) })
}

// addCommit gives the commit a position only if there is a way to tell who has it.
func (j *journal) addCommit(cause trace.Cause, commit trace.Event, shownBy func(sight) bool) {
	commit.Cause = cause
	commit.Node = j.controller.ID
	commit.Epoch = int64(j.controller.Epoch)
	// From outside, deciding, committing and the brokers' applying cannot be told apart.
	commit.Interleaved = true
	if reporter := j.brokers[j.reporter]; reporter != nil {
		commit.UnderReplicated = reporter.latest().underReplicated
		commit.Offline = reporter.latest().led[trace.NoLeader]
	}
	if shownBy != nil {
		j.commits++
		commit.Position = backend.Position{Epoch: commit.Epoch, Seq: j.commits}
	}
	j.add(trace.Committed, commit)
	if shownBy == nil {
		return
	}

	c := change{position: commit.Position, began: commit.Began, shownBy: shownBy}
	j.changes = append(j.changes, c)
	// A broker may have been seen with the result before the controller's line was read.
	for _, b := range j.brokers {
		for _, s := range b.sightsSince(c.began) {
			j.noteShown(b, s, c)
		}
	}
}
