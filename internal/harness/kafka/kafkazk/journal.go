package kafkazk

import (
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// A journal turns the controller's log lines and the stand-ins' trace into the events of kctl's own controllers.
//
// Reading ZooKeeper would slow the controller, so what it wrote is known from what it tells one stand-in, the reporter.
type journal struct {
	// events has those that have not been handed over yet.
	events []trace.Event
	// warming says that elections and departures are part of the warm-up.
	warming bool

	reporter int32
	// reported is the reporter's position.
	reported backend.Position
	// unreportedProbes counts the harness's writes that are acknowledged, but not in that position yet.
	unreportedProbes int64

	// sole counts each broker's replicas that are their partition's only one, and shared counts its other replicas.
	sole   map[int32]int
	shared map[int32]int

	// terms has the epoch of each node that takes itself for the controller, and controller is the latest of them.
	terms      map[int32]int64
	controller wire.Leader

	brokers map[int32]*brokerState
}

// A brokerState is what is known of one broker's coming or going.
type brokerState struct {
	// last is the cause of the last change that a reporter traced for the broker.
	last trace.Cause
	// began has when the controller took up its drain, its expiry and its return.
	began map[trace.Cause]clock.Stamp
	// A drain is over once the broker is released and the reporter has the result, in either order.
	released *trace.Event
	drained  *trace.Event
	// shutDown says that the broker left by a controlled shutdown.
	shutDown bool
}

func newJournal(t *topology.Topology) *journal {
	j := &journal{
		reporter: wire.Nobody,
		sole:     map[int32]int{},
		shared:   map[int32]int{},
		terms:    map[int32]int64{},
		brokers:  map[int32]*brokerState{},
	}
	for _, topic := range t.Topics {
		for _, replicas := range topic.Assignment.All() {
			// The seeding has written each partition once.
			j.reported.Seq++

			counts := j.shared
			if len(replicas) == 1 {
				counts = j.sole
			}
			for _, id := range replicas {
				counts[id]++
			}
		}
	}
	return j
}

// take hands over the events so far.
func (j *journal) take() []trace.Event {
	events := j.events
	j.events = nil
	return events
}

func (j *journal) broker(id int32) *brokerState {
	if j.brokers[id] == nil {
		j.brokers[id] = &brokerState{began: map[trace.Cause]clock.Stamp{}}
	}
	return j.brokers[id]
}

// noteLine takes in one line of a node's log.
func (j *journal) noteLine(node int32, at clock.Stamp, line string) {
	for _, mark := range logline.Parse(line) {
		switch mark.Kind {
		case logline.Draining:
			j.noteBegan(trace.Drain, at, mark.Numbers)
		case logline.Unfencing:
			j.noteBegan(trace.Unfence, at, mark.Numbers)
		case logline.Fencing:
			j.noteBegan(trace.Expire, at, mark.Numbers)
		case logline.Elected:
			j.noteElection(node, at, int64(mark.Numbers[0]))
		default:
			j.noteTerm(node, at, mark.Kind)
		}
	}
}

// noteTerm takes in what a node says in the course of its term.
func (j *journal) noteTerm(node int32, at clock.Stamp, kind logline.Kind) {
	epoch, leads := j.terms[node]
	if !leads {
		return
	}
	e := trace.Event{At: at, Node: node, Epoch: epoch}
	switch kind {
	case logline.Loaded:
		e.Kind = trace.Loaded
	case logline.Active:
		// Any position in the epoch will do, since a stand-in traces none until it has all the partitions.
		j.addCommit(trace.NewTerm, trace.Event{At: at, Position: backend.Position{Epoch: epoch}})
		e.Kind = trace.Active
	case logline.Resigned:
		delete(j.terms, node)
		e.Kind = trace.Resigned
	default:
		return
	}
	j.events = append(j.events, e)
}

// noteBegan notes when the controller took up a change for some brokers.
func (j *journal) noteBegan(cause trace.Cause, at clock.Stamp, brokers []int32) {
	for _, id := range brokers {
		j.broker(id).began[cause] = at
	}
}

func (j *journal) noteElection(node int32, at clock.Stamp, epoch int64) {
	j.terms[node] = epoch
	if int32(epoch) > j.controller.Epoch {
		j.controller = wire.Leader{ID: node, Epoch: int32(epoch)}
	}

	e := trace.Event{At: at, Node: node, Kind: trace.Elected, Epoch: epoch}
	if j.warming {
		e.Cause = trace.Maintain
	}
	j.events = append(j.events, e)
}

// noteTraced takes in one of the stand-ins' events.
func (j *journal) noteTraced(e trace.Event) {
	j.events = append(j.events, e)

	fromReporter := e.Node == j.reporter
	switch {
	case e.Kind == trace.Released:
		j.noteRelease(e)
	case fromReporter && e.Kind == trace.Applied:
		j.noteUpdate(e)
	case fromReporter && e.Kind == trace.Learned:
		j.noteBrokerChange(e)
	}
}

func (j *journal) noteRelease(e trace.Event) {
	b := j.broker(e.Broker)
	b.released = &e
	b.shutDown = true
	// A broker that shares no partition is in no ISR that could change, so no update will tell of its drain.
	if j.shared[e.Broker] == 0 {
		b.drained = &trace.Event{Position: j.reported}
	}
	j.endDrain(e.Broker)
}

// noteUpdate makes a commit of the writes that an update shows, apart from the harness's own.
func (j *journal) noteUpdate(e trace.Event) {
	if e.Position.Compare(j.reported) <= 0 {
		return
	}
	writes := max(e.Position.Seq-j.reported.Seq, 0)
	probes := min(writes, j.unreportedProbes)
	j.reported = e.Position
	j.unreportedProbes -= probes

	if writes > probes {
		e.Changed = int(writes - probes)
		e.Bytes = 0 // those were sent to the broker, not written to the store
		j.addCommit(trace.ISR, e)
	}
}

// noteBrokerChange makes a commit of a broker's coming or going.
func (j *journal) noteBrokerChange(e trace.Event) {
	b := j.broker(e.Broker)
	// The previous reporter may have traced the same change.
	if b.last == e.Cause {
		return
	}
	b.last = e.Cause
	e.Began = b.began[e.Cause]

	switch {
	case e.Cause == trace.Drain:
		b.drained = &e
		j.endDrain(e.Broker)
	case e.Cause == trace.Unfence:
		b.shutDown = false
		j.addCommit(trace.Unfence, e)
	case b.shutDown:
		j.addCommit(trace.Release, e)
	case j.warming:
		j.addCommit(trace.Maintain, e)
	default:
		j.addCommit(trace.Expire, e)
	}
}

// endDrain makes the commit of a controlled shutdown, once both its halves are known.
func (j *journal) endDrain(broker int32) {
	b := j.broker(broker)
	if b.released == nil || b.drained == nil {
		return
	}
	j.addCommit(trace.Drain, trace.Event{
		Broker:   broker,
		Began:    b.began[trace.Drain],
		At:       b.released.At,
		Position: b.drained.Position,
		// Kafka leaves a broker's sole replicas alone, and they are offline as soon as it stops.
		Offline: b.released.Offline + j.sole[broker],
	})
	b.released = nil
	b.drained = nil
}

// noteProbe makes a commit of an acknowledged write of one partition that the harness asked for.
func (j *journal) noteProbe(by wire.Leader, asked, acknowledged clock.Stamp) {
	j.unreportedProbes++
	j.addCommit(trace.Admin, trace.Event{
		Began:    asked,
		At:       acknowledged,
		Changed:  1,
		Position: backend.Position{Epoch: int64(by.Epoch), Seq: j.reported.Seq + j.unreportedProbes},
	})
}

func (j *journal) addCommit(cause trace.Cause, e trace.Event) {
	e.Kind = trace.Committed
	e.Cause = cause
	e.Node = j.controller.ID
	e.Epoch = e.Position.Epoch
	e.Interleaved = true
	j.events = append(j.events, e)
}
