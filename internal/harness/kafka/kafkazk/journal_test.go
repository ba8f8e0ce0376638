package kafkazk

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/trace"
)

// elected has two partitions on the brokers 1 and 2, and one on broker 2 alone. Broker 1 is the witness.
func elected() *journal {
	topic := topology.Topic{Name: "t"}
	topic.Assignment.Append(1, 2)
	topic.Assignment.Append(2, 1)
	topic.Assignment.Append(2)
	j := newJournal(&topology.Topology{Topics: []topology.Topic{topic}})
	j.witness = 1
	j.logged(100, 1, "[Controller id=100] 100 successfully elected as the controller. Epoch incremented to 7 and epoch zk version is now 7")
	j.traced(told(trace.Applied, "", 3))
	j.events = nil
	return &j
}

func told(kind trace.Kind, cause trace.Cause, seq int64) trace.Event {
	return trace.Event{At: 50, Node: 1, Kind: kind, Cause: cause, Broker: 2, Position: backend.Position{Epoch: 7, Seq: seq}}
}

func (j *journal) want(t *testing.T, want string) {
	t.Helper()
	var got []string
	for _, e := range trace.Only(trace.Committed, j.events) {
		got = append(got, fmt.Sprintf("%s %d-%d, %d changed, %d offline", e.Cause, e.Began, e.At, e.Changed, e.Offline))
	}
	if j.events = nil; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADrainEndsWithTheReplyAndTheLastWaveInEitherOrder(t *testing.T) {
	released, drained := trace.Event{At: 60, Node: 2, Kind: trace.Released, Broker: 2}, told(trace.Learned, trace.Drain, 5)
	for _, order := range [][2]trace.Event{{released, drained}, {drained, released}} {
		j := elected()
		j.logged(100, 10, "[Controller id=100] Shutting down broker 2")
		j.traced(told(trace.Applied, "", 5))
		j.traced(order[0])
		j.want(t, "isr 0-50, 2 changed, 0 offline")
		j.traced(order[1])
		j.want(t, "drain 10-60, 0 changed, 1 offline")
		j.traced(told(trace.Learned, trace.Expire, 6))
		j.want(t, "release 0-50, 0 changed, 0 offline")
	}
}

func TestOnlyABrokerThatWasNotReleasedExpiresAndOnlyOnce(t *testing.T) {
	j := elected()
	j.logged(100, 20, "[Controller id=100] Newly added brokers: , deleted brokers: 2,3, bounced brokers: , all live brokers: 1,100")
	j.traced(told(trace.Learned, trace.Expire, 6))
	j.traced(told(trace.Learned, trace.Expire, 6))
	j.want(t, "expire 20-50, 0 changed, 0 offline")
}
