package topology

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A planEntry is one element of a plan's "partitions".
type planEntry struct {
	Topic     *string  `json:"topic"`
	Partition *int32   `json:"partition"`
	Replicas  []*int32 `json:"replicas"`
	LogDirs   []string `json:"log_dirs"`
}

func (j *jsonReader) readPlanEntry() error {
	j.planEntries++

	var p planEntry
	if err := j.decoder.Decode(&p); err != nil {
		return j.handleUndecodedEntry(err)
	}
	if err := j.checkPlanEntry(p); err != nil {
		return err
	}
	j.isPlan = true
	return j.addPlanEntry(p)
}

// handleUndecodedEntry returns the error for an entry that could not be decoded. If the entry is no object at all,
// it only notes the error, since this may be a line of a log that lists partitions by name or by number.
func (j *jsonReader) handleUndecodedEntry(err error) error {
	wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err)
	isNoObject := ok && wrongType.Field == ""
	if !isNoObject {
		return fmt.Errorf(`entry %d of "partitions": %w`, j.planEntries, explainWrongType(err, "it"))
	}
	if j.oddEntryError == nil {
		j.oddEntryError = inputErrorf(j.line(),
			"entry %d of the plan cannot be a JSON %.40s", j.planEntries, wrongType.Value)
	}
	return nil
}

func (j *jsonReader) checkPlanEntry(p planEntry) error {
	lacksOnlyTopic := p.Topic == nil && p.Partition != nil && len(p.Replicas) > 0
	lacksReplicas := len(p.Replicas) == 0 && j.planKind == reassignmentPlan

	switch {
	case lacksOnlyTopic && !j.isPlan:
		return errors.New(`this JSON is not kcat's, nor a plan, whose entries have a "topic"; ` +
			`of other clients, give the table`)
	case p.Topic == nil || p.Partition == nil:
		return fmt.Errorf(`entry %d of the plan needs a "topic" and a "partition"`, j.planEntries)
	case lacksReplicas || slices.Contains(p.Replicas, nil):
		return fmt.Errorf(`entry %d of the plan needs the ids of its "replicas"`, j.planEntries)
	}
	return nil
}

func (j *jsonReader) addPlanEntry(p planEntry) error {
	t, err := j.plan.topic(j.line(), *p.Topic)
	if err != nil {
		return err
	}

	j.replicas = j.replicas[:0]
	for _, id := range p.Replicas {
		j.replicas = append(j.replicas, *id)
	}
	e := entry{partition: *p.Partition, replicas: j.replicas}
	if err := j.plan.add(FormatPlan, j.line(), t, e); err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}

	// The log directories matter only if the plan is to be carried out, and not if it only gives a topology.
	if err := p.checkLogDirs(); err != nil && j.plan.logDirsError == nil {
		j.plan.logDirsError = inputErrorf(j.line(), "%s/%d %w", t.name, e.partition, err)
	}
	return nil
}

func (p planEntry) checkLogDirs() error {
	if p.LogDirs != nil && len(p.LogDirs) != len(p.Replicas) {
		return fmt.Errorf("has %s but %d log_dirs", plural(len(p.Replicas), "replica"), len(p.LogDirs))
	}
	for _, dir := range p.LogDirs {
		if dir != "any" {
			return fmt.Errorf(`names the log directory %.100q, but kctl's brokers have none; use "any"`, dir)
		}
	}
	return nil
}
