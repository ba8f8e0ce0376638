package check

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// configKey is the one config that clients change. It is a list, and each change brings an item of its own.
const configKey = "leader.replication.throttled.replicas"

// items splits a config value that is a list.
func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// sortedList ignores the order of appends, which the search for a linearization would have to try one by one.
func sortedList(items []string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), ",")
}

// A topic is what clients can tell of one name. The zero value is no topic.
type topic struct {
	ID         string `json:"id,omitempty"`
	Partitions int32  `json:"partitions,omitempty"`
	Config     string `json:"config,omitempty"`
}

func topicIn(img *metadata.Image, name string) topic {
	t := img.Topic(name)
	if t == nil {
		return topic{}
	}
	return topic{ID: t.ID.String(), Partitions: t.Count, Config: sortedList(items(t.Configs[configKey]))}
}

func (t topic) String() string {
	if t == (topic{}) {
		return "none"
	}
	return fmt.Sprintf("{id %s, %d partitions, config %q}", t.ID, t.Partitions, t.Config)
}

type verb string

const (
	create     verb = "create"
	remove     verb = "delete"
	grow       verb = "grow"
	setConfig  verb = "configure"
	appendItem verb = "append"
	read       verb = "read"
)

type outcome string

const (
	succeeded outcome = "ok"
	// refused means that the controller's rules said no, with a code.
	refused outcome = "refused"
	// failed means that the call got no answer, and certainly had no effect.
	failed outcome = "failed"
	// unknown means that the call got no answer, and may take effect at any later time.
	unknown outcome = "unknown"
)

// An operation is one call of one client.
type operation struct {
	Client int `json:"client"`
	// Retries says that the client sends a change again after an unknown outcome.
	Retries bool   `json:"retries"`
	Verb    verb   `json:"verb"`
	Name    string `json:"name"`
	// Topic is what a read found, or else the id and what is asked for.
	Topic   topic       `json:"topic"`
	Call    clock.Stamp `json:"call"`
	Return  clock.Stamp `json:"return"`
	Outcome outcome     `json:"outcome"`
	Code    int32       `json:"code,omitempty"`
	Error   string      `json:"error,omitempty"`
}

func (op operation) String() string {
	result := string(op.Outcome)
	if op.Outcome == refused {
		result = api.CodeName(op.Code)
	}
	return fmt.Sprintf("%s %s %s: %s", op.Verb, op.Name, op.Topic, result)
}

// A history collects the operations of all clients.
type history struct {
	mu  sync.Mutex
	ops []operation
}

func (h *history) add(op operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, op)
}

// lastFailure returns the end of a sentence: why the latest call that got no answer failed.
func (h *history) lastFailure() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, op := range slices.Backward(h.ops) {
		if op.Error != "" {
			return fmt.Sprintf("; the last call to fail was to %s %s: %s", op.Verb, op.Name, op.Error)
		}
	}
	return ""
}

// Counts sums up the operations by how they ended.
type Counts struct {
	// Changes and Reads count those that succeeded.
	Changes int `json:"changes"`
	Reads   int `json:"reads"`
	Refused int `json:"refused"`
	Unknown int `json:"unknown"`
	Failed  int `json:"failed"`
}

func count(ops []operation) Counts {
	var c Counts
	for _, op := range ops {
		switch {
		case op.Outcome == refused:
			c.Refused++
		case op.Outcome == unknown:
			c.Unknown++
		case op.Outcome == failed:
			c.Failed++
		case op.Verb == read:
			c.Reads++
		default:
			c.Changes++
		}
	}
	return c
}

// enough refuses a run that did too little to have broken a rule: a cluster that does nothing breaks none.
func (c Counts) enough(duration, failureTimeout time.Duration) error {
	interval := max(time.Second, failureTimeout)
	least := max(5, int(duration/interval))
	if min(c.Changes, c.Reads) < least {
		return fmt.Errorf("only %d changes and %d reads succeeded, and it takes %d of each to mean anything",
			c.Changes, c.Reads, least)
	}
	return nil
}
