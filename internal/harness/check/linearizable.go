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

// noError is the code with which a change that is accepted answers.
const noError = 0

// perform is the specification: what a change does to a name, and the code that it answers with.
func perform(t topic, op operation) (next topic, code int32) {
	if op.Verb == create {
		if t.ID != "" {
			return t, api.TopicAlreadyExists
		}
		return op.Topic, noError
	}
	if t.ID != op.Topic.ID {
		return t, api.UnknownTopicID
	}

	switch op.Verb {
	case remove:
		t = topic{}
	case setConfig:
		t.Config = op.Topic.Config
	case appendItem:
		t.Config = sortedList(append(items(t.Config), op.Topic.Config))
	case grow:
		if op.Topic.Partitions <= t.Partitions {
			return t, api.InvalidPartitions
		}
		t.Partitions = op.Topic.Partitions
	}
	return t, noError
}

// statesAfter returns what a name can hold after an operation. That is nothing at all if its answer is impossible.
func statesAfter(t topic, op operation) []topic {
	if op.Verb == read {
		if op.Topic != t {
			return nil
		}
		return []topic{t}
	}

	next, code := perform(t, op)
	// The model does not follow which brokers are active, so it allows this refusal of any new partitions.
	addsPartitions := code == noError && (op.Verb == create || op.Verb == grow)
	tooFewBrokers := addsPartitions && op.Code == api.InvalidReplicationFactor
	switch {
	case op.Outcome == unknown:
		return []topic{t, next}
	case op.Code == code:
		return []topic{next}
	case tooFewBrokers:
		return []topic{t}
	case op.Outcome == succeeded && op.Retries && alreadyDone(t, op):
		return []topic{t}
	}
	return nil
}

// alreadyDone says whether a retry may take the state for the work of its own earlier attempt.
func alreadyDone(t topic, op operation) bool {
	switch op.Verb {
	case remove:
		return t.ID != op.Topic.ID
	case grow:
		return t.ID == op.Topic.ID && t.Partitions == op.Topic.Partitions
	}
	return false
}

// topicModel adapts statesAfter to porcupine, whose states are topics and whose inputs are operations.
func topicModel() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{topic{}} },
		Step: func(state, input, _ any) []any {
			var states []any
			for _, t := range statesAfter(state.(topic), input.(operation)) {
				states = append(states, t)
			}
			return states
		},
		Equal:             func(a, b any) bool { return a == b },
		Partition:         splitByName,
		DescribeOperation: func(input, _ any) string { return input.(operation).String() },
		DescribeState:     func(state any) string { return state.(topic).String() },
	}
	return model.ToModel()
}

func nameOf(op porcupine.Operation) string { return op.Input.(operation).Name }

// splitByName returns the operations on each name, in the order of the names.
func splitByName(ops []porcupine.Operation) [][]porcupine.Operation {
	byName := map[string][]porcupine.Operation{}
	for _, op := range ops {
		byName[nameOf(op)] = append(byName[nameOf(op)], op)
	}
	var parts [][]porcupine.Operation
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, byName[name])
	}
	return parts
}

// intervals says when each operation can have taken effect. It has one effect at most, however often it was sent.
func intervals(ops []operation) []porcupine.Operation {
	var all []porcupine.Operation
	for _, op := range ops {
		if op.Outcome == failed {
			continue
		}
		interval := porcupine.Operation{ClientId: op.Client, Input: op, Call: int64(op.Call), Return: int64(op.Return)}
		if op.Outcome == unknown {
			interval.Return = math.MaxInt64
		}
		all = append(all, interval)
	}
	return all
}

// A search is the outcome of looking for a linearization of each name's operations.
type search struct {
	// illegal lists the names whose operations have none, and undecided those for which the time ran out.
	illegal, undecided []string
}

// linearize gives each name a limited time.
func linearize(ctx context.Context, ops []porcupine.Operation, limit time.Duration) search {
	var s search
	for _, onOneName := range splitByName(ops) {
		result := porcupine.Unknown
		if ctx.Err() == nil {
			result = porcupine.CheckOperationsTimeout(topicModel(), onOneName, limit)
		}
		name := nameOf(onOneName[0])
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
	return fmt.Errorf("no order of the operations on topic %s explains their answers (topics affected: %d)",
		s.illegal[0], len(s.illegal))
}

func (s search) doubt() error {
	if len(s.undecided) == 0 {
		return nil
	}
	return fmt.Errorf("the search for an order of the operations on topic %s timed out", s.undecided[0])
}
