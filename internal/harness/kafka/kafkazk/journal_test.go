package kafkazk

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/trace"
)

// electedJournal has two partitions on the brokers 1 and 2, and one on broker 2 alone. Broker 1 is the reporter.
func electedJournal() *journal {
	topic := topology.Topic{Name: "t"}
	topic.Assignment.Append(1, 2)
	topic.Assignment.Append(2, 1)
	topic.Assignment.Append(2)

	j := newJournal(&topology.Topology{Topics: []topology.Topic{topic}})
	j.reporter = 1
	j.noteLine(100, 1, "[Controller id=100] 100 successfully elected as the controller. "+
		"Epoch incremented to 7 and epoch zk version is now 7")
	j.noteTraced(reported(trace.Applied, "", 3))
	j.take()
	return j
}

// reported is what the reporter traces of broker 2.
func reported(kind trace.Kind, cause trace.Cause, seq int64) trace.Event {
	position := backend.Position{Epoch: 7, Seq: seq}
	return trace.Event{At: 50, Node: 1, Kind: kind, Cause: cause, Broker: 2, Position: position}
}

// wantCommits checks the commits since it was last called.
func wantCommits(t *testing.T, j *journal, want string) {
	t.Helper()
	var got []string
	for _, e := range trace.Only(trace.Committed, j.take()) {
		got = append(got, fmt.Sprintf("%s %d-%d, %d changed, %d offline", e.Cause, e.Began, e.At, e.Changed, e.Offline))
	}
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADrainEndsWithTheReplyAndTheLastWaveInEitherOrder(t *testing.T) {
	released := trace.Event{At: 60, Node: 2, Kind: trace.Released, Broker: 2}
	drained := reported(trace.Learned, trace.Drain, 5)
	for _, order := range [][2]trace.Event{{released, drained}, {drained, released}} {
		j := electedJournal()
		j.noteLine(100, 10, "[Controller id=100] Shutting down broker 2")
		j.noteTraced(reported(trace.Applied, "", 5))
		j.noteTraced(order[0])
		wantCommits(t, j, "isr 0-50, 2 changed, 0 offline")

		j.noteTraced(order[1])
		wantCommits(t, j, "drain 10-60, 0 changed, 1 offline")

		j.noteTraced(reported(trace.Learned, trace.Expire, 6))
		wantCommits(t, j, "release 0-50, 0 changed, 0 offline")
	}
}

func TestOnlyABrokerThatWasNotReleasedExpiresAndOnlyOnce(t *testing.T) {
	j := electedJournal()
	j.noteLine(100, 20, "[Controller id=100] Newly added brokers: , deleted brokers: 2,3, bounced brokers: , "+
		"all live brokers: 1,100")
	j.noteTraced(reported(trace.Learned, trace.Expire, 6))
	j.noteTraced(reported(trace.Learned, trace.Expire, 6))
	wantCommits(t, j, "expire 20-50, 0 changed, 0 offline")
}
