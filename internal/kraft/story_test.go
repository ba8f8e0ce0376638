package kraft

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// TestStories plays the scripts in testdata. Messages and syncs wait until a script runs them or lets time pass.
//
//	voters N        start a quorum of N voters
//	stand ID        start an election
//	resign ID       resign as the leader
//	write ID        propose a record
//	snapshot ID     take a snapshot, and drop the records before it
//	crash ID        cut the power, and lose what is not synced
//	empty ID        replace the directory of a voter that is down
//	start ID        start a voter again
//	survey ID       have a voter with a new directory ask the others what they have
//	stall ID        stop a disk from syncing, until "unstall ID"
//	cut FROM TO     lose the messages in one direction, until "heal"
//	isolate ID      lose all messages to and from a voter, until "heal"
//	run             sync disks and deliver messages until none is left
//	trace           run, and print the messages
//	step            deliver and print only the messages that are on their way now
//	wait DURATION   let time pass, and run after each millisecond
//	skip DURATION   let time pass while nothing moves
//	show            print each voter's role and log
func TestStories(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &story{stalled: map[int32]bool{}}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			for line := range strings.Lines(d.Input) {
				s.do(t, strings.Fields(line))
			}
			return s.out.String()
		})
	})
}

// A story is a cluster that a script drives.
type story struct {
	*cluster
	queue   []message
	stalled map[int32]bool
	tracing bool
	out     strings.Builder
}

func (s *story) do(t *testing.T, words []string) {
	number := func(i int) int32 {
		n, _ := strconv.Atoi(words[i])
		return int32(n)
	}
	voter := func() *machine { return s.machine(number(1)) }
	duration := func() time.Duration {
		d, _ := time.ParseDuration(words[1])
		return d
	}

	command := words[0]
	s.tracing = command == "trace" || command == "step"
	switch command {
	case "voters":
		s.startQuorum(int(number(1)))
	case "stand":
		s.step(voter(), (*Node).StartElection)
	case "resign":
		s.step(voter(), func(n *Node) { n.Resign(nil) })
	case "write":
		s.step(voter(), s.write)
	case "snapshot":
		s.compact(voter(), 0)
	case "crash":
		s.crash(voter())
	case "empty":
		voter().empty()
	case "start":
		s.startVoter(voter())
	case "survey":
		s.survey(voter())
	case "stall":
		s.stalled[number(1)] = true
	case "unstall":
		delete(s.stalled, number(1))
	case "cut":
		s.cuts[link{from: number(1), to: number(2)}] = true
	case "isolate":
		s.isolate(number(1))
	case "heal":
		clear(s.cuts)
	case "run", "trace":
		s.run()
	case "step":
		s.round()
	case "wait":
		s.wait(duration())
	case "skip":
		s.now += duration()
	case "show":
		s.show()
	default:
		t.Fatalf("unknown command %q", command)
	}
}

func (s *story) startQuorum(voters int) {
	s.cluster = newCluster(1, voters)
	s.send = func(msg message) { s.queue = append(s.queue, msg) }
	s.needsSync = func(*machine) {} // Each round syncs the disks.
	for _, m := range s.machines {
		s.startVoter(m)
	}
}

// startVoter gives a lower id shorter timeouts, so that a story knows which voter times out first.
func (s *story) startVoter(m *machine) {
	s.start(m, func(n int64) int64 { return n * int64(m.id-1) / int64(len(s.machines)) })
}

func (s *story) write(n *Node) {
	if _, err := n.Propose(n.election.Epoch, s.newBatch()); err != nil {
		fmt.Fprintln(&s.out, err)
	}
}

// crash cuts a machine's power, which fails the requests that it holds.
func (s *story) crash(m *machine) {
	s.cutPower(m, 0)
	for _, tag := range slices.Sorted(maps.Keys(s.unanswered)) {
		if msg := s.unanswered[tag]; msg.To == m.id {
			s.fail(msg)
			delete(s.unanswered, tag)
		}
	}
}

func (s *story) wait(d time.Duration) {
	end := s.now + d
	for s.now < end {
		s.now += ms
		s.run()
	}
}

func (s *story) run() {
	for {
		if moved := s.round(); !moved {
			return
		}
	}
}

// round syncs the disks, and moves each message that is then on its way. It says whether there was any.
func (s *story) round() (moved bool) {
	for _, m := range s.machines {
		switch {
		case m.node == nil:
		case s.stalled[m.id]:
			s.tick(m)
		default:
			s.sync(m, len(m.records))
		}
	}

	messages := s.queue
	s.queue = nil
	for _, msg := range messages {
		l := msg.link()
		if s.cuts[l] || s.machine(l.to).node == nil {
			s.fail(msg)
			continue
		}
		if s.tracing {
			fmt.Fprintf(&s.out, "%d->%d %s\n", l.from, l.to, describe(msg))
		}
		s.deliver(msg)
	}
	return len(messages) > 0
}

func describe(msg message) string {
	if msg.reply == nil {
		return describeRequest(msg.Request)
	}
	return "  " + describeReply(msg.Kind, *msg.reply)
}

func describeRequest(req Request) string {
	switch {
	case req.Kind == BeginEpoch || req.Kind == EndEpoch:
		return fmt.Sprintf("%s %d", req.Kind, req.Epoch)
	case req.Kind == FetchSnapshot:
		return fmt.Sprintf("%s %v from byte %d", req.Kind, req.Last, req.Position)
	case req.PreVote:
		return fmt.Sprintf("pre-vote in epoch %d, with a log to %v", req.Epoch, req.Last)
	}
	return fmt.Sprintf("%s in epoch %d, with a log to %v", req.Kind, req.Epoch, req.Last)
}

func describeReply(kind Kind, r Reply) string {
	switch {
	case r.Code == NotLeader:
		return fmt.Sprintf("not the leader: epoch %d, leader %d", r.Epoch, r.Leader)
	case r.Code == FencedEpoch:
		return fmt.Sprintf("fenced: epoch %d, leader %d", r.Epoch, r.Leader)
	case r.Code != OK:
		return fmt.Sprintf("error %d: epoch %d, leader %d", r.Code, r.Epoch, r.Leader)
	case kind == Vote && r.Granted:
		return "granted"
	case kind == Vote:
		return "refused"
	case r.Diverging != nil:
		return fmt.Sprintf("diverging at %v", *r.Diverging)
	case r.Snapshot != nil:
		return fmt.Sprintf("take the snapshot %v", *r.Snapshot)
	case kind == Fetch:
		return fmt.Sprintf("%d records, high watermark %d", len(r.Batches), r.HighWatermark)
	}
	return "ok"
}

// show prints each record as its epoch, with a bar at the high watermark.
func (s *story) show() {
	for _, m := range s.machines {
		if m.node == nil {
			fmt.Fprintf(&s.out, "%d: down\n", m.id)
			continue
		}
		status := m.node.Status()
		var log []string
		for _, r := range m.records {
			log = append(log, fmt.Sprint(r.epoch))
		}
		log = slices.Insert(log, int(status.HighWatermark), "|")
		if m.base.Offset > 0 {
			log = slices.Replace(log, 0, int(m.base.Offset), "snapshot "+m.snapshot.String())
		}
		fmt.Fprintf(&s.out, "%d: %s in epoch %d %v\n", m.id, status.Role, status.Epoch, log)
	}
}
