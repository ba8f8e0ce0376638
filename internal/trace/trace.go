// Package trace lets the nodes of a bench stamp their own events into one shared file.
package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
)

// Kind is what happened.
type Kind string

// A controller's events.
const (
	Elected   Kind = "elected"   // the store granted it an epoch
	Loaded    Kind = "loaded"    // its image is complete
	Committed Kind = "committed" // one decision is in the store
	Refused   Kind = "refused"   // the store refused a commit of its
	Abandoned Kind = "abandoned" // it gave up waiting for a commit
	Active    Kind = "active"    // it has finished what its predecessor had begun, and serves
	Resigned  Kind = "resigned"  // it stopped acting as the controller
	Frozen    Kind = "frozen"    // it is about to send itself SIGSTOP
	Rejoined  Kind = "rejoined"  // a broker whose session had ended has a new one, and was not fenced
	Snapshot  Kind = "snapshot"  // Kafka's controller has begun to write a snapshot
)

// A broker process's events.
const (
	Applied  Kind = "applied"  // its view reached a position
	Rejected Kind = "rejected" // it refused an update from a deposed controller
	Released Kind = "released" // a broker was told that it may stop
	Learned  Kind = "learned"  // a stand-in for a Kafka broker saw a broker fenced

	Moved      Kind = "moved"       // a real Kafka broker names other leaders in place of one that is down
	LogsLoaded Kind = "logs-loaded" // a real Kafka broker has opened its partitions' logs
)

// Cause is why a controller wrote.
type Cause string

// The causes.
const (
	NewTerm  Cause = "new-term" // a new controller makes its first write
	Settle   Cause = "settle"   // it finishes what its predecessor had begun
	Register Cause = "register" // a broker registers
	Unfence  Cause = "unfence"  // a broker has caught up
	Drain    Cause = "drain"    // a broker asks for a controlled shutdown, and its leaderships move
	Release  Cause = "release"  // a broker in a controlled shutdown is let go
	Expire   Cause = "expire"   // a broker's session has ended
	ISR      Cause = "isr"      // a leader changes an ISR
	Admin    Cause = "admin"    // a client asks
	Maintain Cause = "maintain" // the controller's own upkeep, or a warm-up
)

// NoLeader is the leader of a partition that has none.
const NoLeader int32 = -1

// An Event is one line of the file.
type Event struct {
	At       clock.Stamp      `json:"at"`
	Node     int32            `json:"node"`
	Kind     Kind             `json:"kind"`
	Epoch    int64            `json:"epoch"` // the controller's
	Position backend.Position `json:"position,omitzero"`
	Bytes    int              `json:"bytes,omitempty"` // written or received

	// Leaders is for an applied update. It says how many partitions a broker leads in the process's view afterwards,
	// for each broker whose count the update changed. The key [NoLeader] counts the partitions that have no leader.
	// A process starts with every count at 0.
	Leaders map[int32]int `json:"leaders,omitempty"`

	// The rest is for commits.
	Cause   Cause       `json:"cause,omitempty"`
	Broker  int32       `json:"broker,omitempty"` // the one that the cause is about
	Began   clock.Stamp `json:"began,omitempty"`
	Decided clock.Stamp `json:"decided,omitempty"`
	Changed int         `json:"changed,omitempty"` // partitions
	// Offline and UnderReplicated count partitions afterwards.
	Offline         int `json:"offline,omitempty"`
	UnderReplicated int `json:"under_replicated,omitempty"`
	// Unstamped says that the store does not show when it committed, so that At is only the decision's.
	Unstamped bool `json:"unstamped,omitempty"`
	// Interleaved says that the controller decides, writes and tells brokers by turns, and waits for none of them.
	Interleaved bool `json:"interleaved,omitempty"`
}

// Commits says whether the event is a commit of a cause.
func (e Event) Commits(cause Cause) bool {
	return e.Kind == Committed && e.Cause == cause
}

// OwnCommit says whether the event is a commit that no admin client asked for.
func (e Event) OwnCommit() bool {
	return e.Kind == Committed && e.Cause != Admin
}

// Read returns the events written since the last call, without waiting.
// Those of different goroutines need not be in the order of their stamps.
func Read(tail *host.Tail) (events []Event, err error) {
	var bad error
	err = tail.Read(func(line string) {
		var e Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			bad = fmt.Errorf("%s: %w", tail.Path, err)
		}
		events = append(events, e)
	})
	return events, errors.Join(err, bad)
}

// Only returns the events of a kind.
func Only(kind Kind, events []Event) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Kind != kind })
}

// A Writer appends one node's events. A nil Writer drops them.
type Writer struct {
	node int32
	file *os.File
}

// Append opens the file for one node.
func Append(path string, node int32) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &Writer{node: node, file: file}, nil
}

// Write appends an event, stamped now unless it has a stamp. A line is a single write, so that
// lines do not mix, and an event is in the file even if the process is killed the next moment.
func (w *Writer) Write(e Event) {
	if w == nil {
		return
	}
	e.Node = w.node
	if e.At == 0 {
		e.At = clock.Now()
	}
	// An Event always marshals. A write that fails shows as a missing event, in the trial that waits for it.
	line, _ := json.Marshal(e)
	_, _ = w.file.Write(append(line, '\n'))
}

// Close closes the file.
func (w *Writer) Close() error {
	if w == nil {
		return nil
	}
	return w.file.Close()
}

// Copy appends events as they are, of whichever nodes.
func Copy(path string, events []Event) error {
	if len(events) == 0 {
		return nil
	}
	w, err := Append(path, 0)
	if err != nil {
		return err
	}
	for _, e := range events {
		w.node = e.Node
		w.Write(e)
	}
	return w.Close()
}
