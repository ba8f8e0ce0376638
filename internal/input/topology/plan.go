package topology

import (
	"context"
	"fmt"
	"io"
)

// A Move gives a partition new replicas.
type Move struct {
	Topic     string
	Partition int32
	Replicas  []int32
}

// LoadPlan reads Kafka's reassignment JSON, or the proposed plan in the output of --generate, from a path
// or "-". It returns the moves by topic and partition, and mends nothing. An error wraps an *InputError
// unless ctx ended. Whether the topics and brokers exist is for the controller to say.
func LoadPlan(ctx context.Context, source string, stdin io.Reader) ([]Move, error) {
	return readSource(ctx, source, stdin, func(ctx context.Context, r io.Reader) ([]Move, error) { return readPlan(ctx, r, false) })
}

// LoadElection reads the JSON of kafka-leader-election.sh, which is a plan that needs no replicas.
func LoadElection(ctx context.Context, source string, stdin io.Reader) ([]Move, error) {
	return readSource(ctx, source, stdin, func(ctx context.Context, r io.Reader) ([]Move, error) { return readPlan(ctx, r, true) })
}

func readPlan(ctx context.Context, r io.Reader, election bool) ([]Move, error) {
	found, err := scan(ctx, r, election)
	if err != nil {
		return nil, err
	}
	plan := found.proposed
	if plan.rows == 0 {
		plan = found.plain
	}
	switch {
	case plan.rows == 0 && found.current.rows > 0:
		return nil, inputErrorf(found.current.firstLine, "this is the current assignment, and no plan follows it; to roll back to it, remove its heading")
	case plan.rows == 0 && election:
		return nil, inputErrorf(0, `found no JSON that names a partition; `+
			`expected {"partitions":[{"topic":"t","partition":0}]}`)
	case plan.rows == 0:
		return nil, inputErrorf(0, `the plan is empty or missing; expected JSON such as `+
			`{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2]}]}`)
	case len(plan.documents) > 1:
		return nil, inputErrorf(plan.documents[1], "a second plan follows that on line %d; give one", plan.documents[0])
	case plan.refusal != nil && !election:
		return nil, plan.refusal
	}
	moves := make([]Move, 0, plan.rows)
	for _, t := range plan.sorted() {
		for i, r := range t.rows {
			if i > 0 && t.rows[i-1].partition == r.partition && !election {
				return nil, inputErrorf(r.line, "%s/%d is in the plan twice", t.name, r.partition)
			}
			moves = append(moves, Move{t.name, r.partition, plan.replicasOf(r)})
		}
	}
	return moves, nil
}

// checkLogDirs matters only for a plan that is to be carried out.
func checkLogDirs(dirs []string, replicas int) error {
	if dirs != nil && len(dirs) != replicas {
		return fmt.Errorf("has %s but %d log_dirs", plural(replicas, "replica"), len(dirs))
	}
	for _, dir := range dirs {
		if dir != "any" {
			return fmt.Errorf(`names the log directory %.100q, but kctl's brokers have none; use "any"`, dir)
		}
	}
	return nil
}
