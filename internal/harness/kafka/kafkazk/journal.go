package kafkazk

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// The lines that KafkaController logs as it takes up an event, and in the course of its term.
var (
	electedLine = regexp.MustCompile(`successfully elected as the controller\. Epoch incremented to (\d+)`)
	loadedLine  = regexp.MustCompile(`\] Currently active brokers in the cluster`)
	activeLine  = regexp.MustCompile(`\] Ready to serve as the new controller`)
	resignLine  = regexp.MustCompile(`\] Resigned$`)
	drainLine   = regexp.MustCompile(`\] Shutting down broker (\d+)`)
	changeLine  = regexp.MustCompile(`Newly added brokers: ([\d,]*), deleted brokers: ([\d,]*), bounced brokers: ([\d,]*),`)
)

// A journal turns the controller's log lines and the stand-ins' trace into the events that kctl's own controllers trace.
// Nothing reads ZooKeeper meanwhile: what was written is known from what one stand-in, the witness, is told.
type journal struct {
	events []trace.Event // not yet handed over
	// warming says that elections and departures are the cluster's own doing.
	warming bool
	witness int32

	// shared counts each broker's replicas that are not their partition's only one, and sole the others.
	shared, sole map[int32]int

	reigns map[int32]int64 // the epoch of each node that takes itself for the controller
	author wire.Leader
	// seen is the witness's position, and owed the probes that are acknowledged but not in it yet.
	seen backend.Position
	owed int64

	passages map[int32]*passage
}

// A passage is what is known of one broker's coming or going.
type passage struct {
	standing trace.Cause
	// began has when the controller took up its drain, its expiry and its return.
	began map[trace.Cause]clock.Stamp
	// A drain is over once the broker is released and the witness has its result, in either order.
	released, drained *trace.Event
	left              bool // by a controlled shutdown
}

func newJournal(t *topology.Topology) journal {
	j := journal{shared: map[int32]int{}, sole: map[int32]int{}, reigns: map[int32]int64{}, passages: map[int32]*passage{}, witness: wire.Nobody}
	for _, topic := range t.Topics {
		for _, replicas := range topic.Assignment.All() {
			if j.seen.Seq++; len(replicas) == 1 {
				j.sole[replicas[0]]++
				continue
			}
			for _, id := range replicas {
				j.shared[id]++
			}
		}
	}
	return j
}

func (j *journal) of(broker int32) *passage {
	if j.passages[broker] == nil {
		j.passages[broker] = &passage{began: map[trace.Cause]clock.Stamp{}}
	}
	return j.passages[broker]
}

func (j *journal) logged(node int32, at clock.Stamp, line string) {
	began := func(cause trace.Cause, ids string) {
		for field := range strings.SplitSeq(ids, ",") {
			if id, err := strconv.ParseInt(field, 10, 32); err == nil {
				j.of(int32(id)).began[cause] = at
			}
		}
	}
	if m := drainLine.FindStringSubmatch(line); m != nil {
		began(trace.Drain, m[1])
	} else if m := changeLine.FindStringSubmatch(line); m != nil {
		began(trace.Unfence, m[1]+","+m[3])
		began(trace.Expire, m[2]+","+m[3])
	}
	e := trace.Event{At: at, Node: node, Epoch: j.reigns[node]}
	switch m := electedLine.FindStringSubmatch(line); {
	case m != nil:
		e.Kind = trace.Elected
		e.Epoch, _ = strconv.ParseInt(m[1], 10, 32)
		if j.reigns[node] = e.Epoch; int32(e.Epoch) > j.author.Epoch {
			j.author = wire.Leader{ID: node, Epoch: int32(e.Epoch)}
		}
		if j.warming {
			e.Cause = trace.Maintain
		}
	case e.Epoch == 0:
		return
	case loadedLine.MatchString(line):
		e.Kind = trace.Loaded
	case activeLine.MatchString(line):
		// A stand-in traces nothing of an epoch until it has all the partitions from it.
		j.commit(trace.NewTerm, trace.Event{At: at, Position: backend.Position{Epoch: e.Epoch}})
		e.Kind = trace.Active
	case resignLine.MatchString(line):
		e.Kind = trace.Resigned
		delete(j.reigns, node)
	default:
		return
	}
	j.events = append(j.events, e)
}

func (j *journal) traced(e trace.Event) {
	j.events = append(j.events, e)
	switch {
	case e.Kind == trace.Released:
		p := j.of(e.Broker)
		if p.released, p.left = &e, true; j.shared[e.Broker] == 0 {
			p.drained = &trace.Event{Position: j.seen}
		}
		j.endDrain(e.Broker)
	case e.Node != j.witness:
	case e.Kind == trace.Applied && e.Position.Compare(j.seen) > 0:
		written := max(e.Position.Seq-j.seen.Seq, 0)
		probes := min(written, j.owed)
		if j.seen, j.owed, e.Changed, e.Bytes = e.Position, j.owed-probes, int(written-probes), 0; e.Changed > 0 {
			j.commit(trace.ISR, e)
		}
	case e.Kind == trace.Learned:
		j.learned(e)
	}
}

func (j *journal) learned(e trace.Event) {
	p := j.of(e.Broker)
	if p.standing == e.Cause { // the last witness had seen it too
		return
	}
	p.standing, e.Began = e.Cause, p.began[e.Cause]
	switch {
	case e.Cause == trace.Drain:
		p.drained = &e
		j.endDrain(e.Broker)
	case e.Cause == trace.Unfence:
		p.left = false
		j.commit(trace.Unfence, e)
	case p.left:
		j.commit(trace.Release, e)
	case j.warming:
		j.commit(trace.Maintain, e)
	default:
		j.commit(trace.Expire, e)
	}
}

func (j *journal) endDrain(broker int32) {
	p := j.of(broker)
	if p.released == nil || p.drained == nil {
		return
	}
	// Kafka leaves a broker's sole replicas alone, and they are offline as soon as it stops.
	j.commit(trace.Drain, trace.Event{
		Broker: broker, Began: p.began[trace.Drain], At: p.released.At, Position: p.drained.Position, Offline: p.released.Offline + j.sole[broker],
	})
	p.released, p.drained = nil, nil
}

// probed takes note of an acknowledged write of one partition that the harness asked for.
func (j *journal) probed(by wire.Leader, asked, acknowledged clock.Stamp) {
	j.owed++
	j.commit(trace.Admin, trace.Event{
		Began: asked, At: acknowledged, Changed: 1, Position: backend.Position{Epoch: int64(by.Epoch), Seq: j.seen.Seq + j.owed},
	})
}

func (j *journal) commit(cause trace.Cause, e trace.Event) {
	e.Kind, e.Cause, e.Node, e.Epoch, e.Interleaved = trace.Committed, cause, j.author.ID, e.Position.Epoch, true
	j.events = append(j.events, e)
}
