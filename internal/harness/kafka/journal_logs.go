package kafka

import (
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/logline"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// A phaseLine is what a controller logs as it takes up a request or an expiry, and as its term begins and ends.
// The number is the broker or the epoch.
type phaseLine struct {
	kind   logline.Kind
	number int64
}

// readLogs takes in what the controllers have logged since the last call.
func (j *journal) readLogs() {
	j.logs.Read(j.noteLine)
}

func (j *journal) noteLine(node int32, wall time.Time, line string) {
	at := j.stamp(node, wall)
	for _, mark := range logline.Parse(line) {
		if mark.Kind == logline.Snapshot {
			j.add(trace.Event{At: at, Node: node, Kind: trace.Snapshot})
		}
		for _, number := range mark.Numbers {
			logged := phaseLine{kind: mark.Kind, number: int64(number)}
			j.logged[logged] = max(j.logged[logged], at)
			if mark.Kind == logline.Active && number > j.lastActive.Epoch {
				j.lastActive = wire.Leader{ID: node, Epoch: number}
			}
		}
	}
}

// takeLogged returns when a phase line was last logged with a number, or 0.
// It forgets the line, so that one line never explains two records.
func (j *journal) takeLogged(kind logline.Kind, number int64) clock.Stamp {
	j.readLogs()
	line := phaseLine{kind: kind, number: number}
	at := j.logged[line]
	delete(j.logged, line)
	return at
}
