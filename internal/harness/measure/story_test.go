package measure_test

import (
	"slices"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/trace"
)

// A story writes a record by hand. Its times are milliseconds.
//
// Its cluster has the brokers 1, 2 and 3, each of which leads 100 partitions of the topic "orders".
// Controller 9 leads in epoch 1, controller 8 stands by, and the failure timeout is a second.
type story struct {
	record.Record
	leaders  record.Leadership
	position backend.Position
	live     []int32
}

// leaders is the counts that an update changed.
type leaders = map[int32]int

const none = trace.NoLeader

// stamp puts a story's time on the clock, on which 0 means "never".
func stamp(ms int) clock.Stamp {
	return clock.Stamp(time.Hour + millis(ms))
}

func millis(ms int) time.Duration {
	return time.Duration(ms) * time.Millisecond
}

func newStory() *story {
	orders := topology.Topic{Name: "orders"}
	for i := range int32(300) {
		orders.Assignment.Append(i%3+1, (i+1)%3+1)
	}

	s := &story{
		leaders:  record.Leadership{Controller: "9", Epoch: 1},
		position: backend.Position{Epoch: 1},
		live:     []int32{1, 2, 3},
	}
	s.Before = s.leaders
	s.Began = stamp(-2000)
	s.Settled = stamp(-1000)
	s.Cluster = record.Cluster{
		Topology:       &topology.Topology{Topics: []topology.Topic{orders}},
		Preferred:      map[int32]int{1: 100, 2: 100, 3: 100},
		FailureTimeout: time.Second,
	}
	s.addProcesses(spec.RoleBroker, 1, 2, 3)
	s.addProcesses(spec.RoleController, 8, 9)
	return s
}

func (s *story) addProcesses(role spec.Role, ids ...int32) {
	for _, id := range ids {
		process := record.Process{Name: name(id), Roles: []spec.Role{role}, IDs: []int32{id}}
		s.Cluster.Processes = append(s.Cluster.Processes, process)
	}
}

func name(id int32) string {
	return strconv.Itoa(int(id))
}

// step ends the step before, and begins another.
func (s *story) step(at int, do scenario.Action, nodes []int32, until ...scenario.Milestone) {
	if len(s.Steps) > 0 {
		s.lastStep().EventsRead = len(s.Events)
	}

	step := record.Step{Do: do, Until: until, At: stamp(at), Leaders: s.leaders}
	for _, node := range nodes {
		step.Processes = append(step.Processes, name(node))
		s.Injections = append(s.Injections, record.Injection{At: stamp(at), Action: do, Process: name(node)})
		if do.TakesDown() {
			s.live = slices.DeleteFunc(s.live, func(id int32) bool { return id == node })
		}
		if do.Revives() && node <= 3 {
			s.live = append(s.live, node)
		}
	}
	step.Live = slices.Clone(s.live)
	s.Steps = append(s.Steps, step)
}

func (s *story) lastStep() *record.Step {
	return &s.Steps[len(s.Steps)-1]
}

func nodes(ids ...int32) []int32 {
	return ids
}

func (s *story) event(at int, e trace.Event) {
	e.At = stamp(at)
	s.Events = append(s.Events, e)
	s.leaders.Note(e)
}

// commit begins at a moment, is decided 2 ms later, and is in the store 3 ms after that.
// The caller may add to the event.
func (s *story) commit(began int, cause trace.Cause, broker int32) *trace.Event {
	s.position = backend.Position{Epoch: s.leaders.Epoch, Seq: s.position.Seq + 1}
	s.event(began+5, trace.Event{
		Kind:     trace.Committed,
		Cause:    cause,
		Broker:   broker,
		Began:    stamp(began),
		Decided:  stamp(began + 2),
		Epoch:    s.position.Epoch,
		Position: s.position,
	})
	return &s.Events[len(s.Events)-1]
}

// apply has brokers apply the last commit: those that are named, or else all that are live.
func (s *story) apply(at int, changed leaders, brokers ...int32) {
	if brokers == nil {
		brokers = s.live
	}
	for _, broker := range brokers {
		s.event(at, trace.Event{Kind: trace.Applied, Node: broker, Position: s.position, Leaders: changed})
	}
}

// takeOver elects controller 8, which loads for 20 ms and then makes its first commit.
func (s *story) takeOver(at int) {
	epoch := s.leaders.Epoch + 1
	s.event(at, trace.Event{Kind: trace.Elected, Node: 8, Epoch: epoch})
	s.event(at+20, trace.Event{Kind: trace.Loaded, Node: 8, Epoch: epoch})
	s.commit(at+20, trace.NewTerm, 0)
	s.event(at+25, trace.Event{Kind: trace.Active, Node: 8, Epoch: epoch})
}

// fenceBroker1 moves its partitions to broker 2. The live brokers know that 10 ms later.
func (s *story) fenceBroker1(at int) {
	s.commit(at, trace.Expire, 1).Changed = 200
	s.apply(at+10, leaders{1: 0, 2: 200})
}

// writes has one write every 100 ms, each of which reaches the live brokers in 10 ms.
func (s *story) writes(from, until int) {
	for at := from; at <= until; at += 100 {
		commit := *s.commit(at, trace.Admin, 0)
		s.apply(at+10, nil)
		step := s.lastStep()
		step.Writes = append(step.Writes, record.Write{Asked: stamp(at), Commit: commit, Applied: stamp(at + 10)})
	}
}

// shutDownBroker1 takes 14 ms from the signal to the release.
func (s *story) shutDownBroker1(at int) {
	s.step(at, scenario.Stop, nodes(1), scenario.Released)
	s.commit(at+3, trace.Drain, 1).Changed = 200
	s.apply(at+12, leaders{1: 0, 2: 200})
	s.event(at+14, trace.Event{Kind: trace.Released, Node: 1, Broker: 1})
}
