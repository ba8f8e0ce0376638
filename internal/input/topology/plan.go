package topology

import (
	"context"
	"io"
)

// A Move gives a partition new replicas.
type Move struct {
	Topic     string
	Partition int32
	Replicas  []int32
}

// A planKind says what a JSON list of partitions is read for.
type planKind int

const (
	reassignmentPlan planKind = iota // each partition needs its replicas
	electionPlan                     // a partition needs only its topic and its number
)

// LoadPlan reads Kafka's reassignment JSON, or the proposed plan in the output of --generate, from a path
// or "-". It returns the moves by topic and partition, and mends nothing. An error wraps an *InputError
// unless ctx ended. Whether the topics and brokers exist is for the controller to say.
func LoadPlan(ctx context.Context, source string, stdin io.Reader) ([]Move, error) {
	return readSource(ctx, source, stdin, readReassignment)
}

// LoadElection reads the JSON of kafka-leader-election.sh, which is a plan that needs no replicas.
func LoadElection(ctx context.Context, source string, stdin io.Reader) ([]Move, error) {
	return readSource(ctx, source, stdin, readElection)
}

func readReassignment(ctx context.Context, r io.Reader) ([]Move, error) {
	plan, err := readOnePlan(ctx, r, reassignmentPlan)
	if err != nil {
		return nil, err
	}
	if plan.rowCount == 0 {
		return nil, inputErrorf(noLine, `the plan is empty or missing; expected JSON such as `+
			`{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2]}]}`)
	}
	if plan.logDirsError != nil {
		return nil, plan.logDirsError
	}

	topics := plan.sortedTopics()
	if err := checkNoRepeats(topics); err != nil {
		return nil, err
	}
	return plan.moves(topics), nil
}

func readElection(ctx context.Context, r io.Reader) ([]Move, error) {
	plan, err := readOnePlan(ctx, r, electionPlan)
	if err != nil {
		return nil, err
	}
	if plan.rowCount == 0 {
		return nil, inputErrorf(noLine, `found no JSON that names a partition; `+
			`expected {"partitions":[{"topic":"t","partition":0}]}`)
	}
	return plan.moves(plan.sortedTopics()), nil
}

// readOnePlan returns the proposed plan, or else the plan under no heading, which may be empty.
func readOnePlan(ctx context.Context, r io.Reader, kind planKind) (*collection, error) {
	found, err := scan(ctx, r, kind)
	if err != nil {
		return nil, err
	}

	plan := found.proposedPlan
	if plan.rowCount == 0 {
		plan = found.unheadedPlan
	}
	if plan.rowCount == 0 && found.currentPlan.rowCount > 0 {
		return nil, inputErrorf(found.currentPlan.firstLine,
			"this is the current assignment, and no plan follows it; to roll back to it, remove its heading")
	}
	if len(plan.planLines) > 1 {
		return nil, inputErrorf(plan.planLines[1], "a second plan follows that on line %d; give one", plan.planLines[0])
	}
	return plan, nil
}

// checkNoRepeats takes topics whose rows are sorted.
func checkNoRepeats(topics []*topicRows) error {
	for _, t := range topics {
		for i, r := range t.rows {
			if i > 0 && t.rows[i-1].partition == r.partition {
				return inputErrorf(r.line, "%s/%d is in the plan twice", t.name, r.partition)
			}
		}
	}
	return nil
}

func (c *collection) moves(topics []*topicRows) []Move {
	moves := make([]Move, 0, c.rowCount)
	for _, t := range topics {
		for _, r := range t.rows {
			moves = append(moves, Move{Topic: t.name, Partition: r.partition, Replicas: c.replicasOf(r)})
		}
	}
	return moves
}
