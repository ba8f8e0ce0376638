package check

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/kctl/kctl/internal/core/api"
)

// perform is the specification: what an operation does to a name, and the code that it answers with.
func perform(t topic, op operation) (next topic, code int32) {
	switch {
	case op.Verb == create && t.ID != "":
		return t, api.TopicAlreadyExists
	case op.Verb == create:
		return op.Topic, 0
	case t.ID != op.Topic.ID:
		return t, api.UnknownTopicID
	case op.Verb == remove:
		return topic{}, 0
	case op.Verb == setConfig:
		t.Config = op.Topic.Config
	case op.Verb == appendItem:
		t.Config = sortedList(append(items(t.Config), op.Topic.Config))
	case op.Topic.Partitions <= t.Partitions:
		return t, api.InvalidPartitions
	default:
		t.Partitions = op.Topic.Partitions
	}
	return t, 0
}

// step returns what a name can hold after an operation: nothing at all if its answer is impossible.
func step(t topic, op operation) []topic {
	if op.Verb == read {
		if op.Topic != t {
			return nil
		}
		return []topic{t}
	}
	next, code := perform(t, op)
	switch {
	case op.Outcome == unknown:
		return []topic{t, next}
	case op.Code == code:
		return []topic{next}
	case op.Code == api.InvalidReplicationFactor && code == 0 && (op.Verb == create || op.Verb == grow):
		return []topic{t} // too few brokers were active, which the model does not follow
	case op.Outcome == succeeded && op.Retries && alreadyDone(t, op):
		return []topic{t}
	}
	return nil
}

// alreadyDone says whether a retry may take the state for the work of its own earlier attempt.
func alreadyDone(t topic, op operation) bool {
	return op.Verb == remove && t.ID != op.Topic.ID ||
		op.Verb == grow && t.ID == op.Topic.ID && t.Partitions == op.Topic.Partitions
}

func topicModel() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{topic{}} },
		Step: func(state, input, _ any) (next []any) {
			for _, t := range step(state.(topic), input.(operation)) {
				next = append(next, t)
			}
			return next
		},
		Equal: func(a, b any) bool { return a == b },
		Partition: func(ops []porcupine.Operation) (parts [][]porcupine.Operation) {
			names := byName(ops)
			for _, name := range slices.Sorted(maps.Keys(names)) {
				parts = append(parts, names[name])
			}
			return parts
		},
		DescribeOperation: func(input, _ any) string { return input.(operation).String() },
		DescribeState:     func(state any) string { return state.(topic).String() },
	}
	return model.ToModel()
}

func byName(ops []porcupine.Operation) map[string][]porcupine.Operation {
	names := map[string][]porcupine.Operation{}
	for _, op := range ops {
		name := op.Input.(operation).Name
		names[name] = append(names[name], op)
	}
	return names
}

// intervals says when each operation can have taken effect. It has one effect at most, however often it was sent.
func intervals(ops []operation) (timed []porcupine.Operation) {
	for _, op := range ops {
		if op.Outcome == failed {
			continue
		}
		interval := porcupine.Operation{ClientId: op.Client, Input: op, Call: int64(op.Call), Return: int64(op.Return)}
		if op.Outcome == unknown {
			interval.Return = math.MaxInt64
		}
		timed = append(timed, interval)
	}
	return timed
}

// A search is the outcome of looking for a linearization of each name's operations.
type search struct {
	illegal   []string
	undecided []string
}

// linearize gives each name a limited time.
func linearize(ctx context.Context, timed []porcupine.Operation, limit time.Duration) (s search) {
	names := byName(timed)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		result := porcupine.Unknown
		if ctx.Err() == nil {
			result = porcupine.CheckOperationsTimeout(topicModel(), names[name], limit)
		}
		switch result {
		case porcupine.Illegal:
			s.illegal = append(s.illegal, name)
		case porcupine.Unknown:
			s.undecided = append(s.undecided, name)
		}
	}
	return s
}

func (s search) violation() error {
	if len(s.illegal) == 0 {
		return nil
	}
	return fmt.Errorf("no order of the operations on topic %s explains their answers (topics affected: %d)", s.illegal[0], len(s.illegal))
}

func (s search) doubt() error {
	if len(s.undecided) == 0 {
		return nil
	}
	return fmt.Errorf("the search for an order of the operations on topic %s timed out", s.undecided[0])
}
