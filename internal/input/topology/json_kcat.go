package topology

import (
	"encoding/json"
	"errors"
	"fmt"
)

// This file reads the parts of the JSON that kcat -L -J prints.

// readKcatQuery reads one member of "query", which says what kcat was asked for. The topic "*" stands for all.
func (j *jsonReader) readKcatQuery(key string) error {
	var value json.RawMessage
	if err := j.decoder.Decode(&value); err != nil {
		return err
	}
	if j.isFromKcat && key == "topic" && string(value) != `"*"` {
		j.listed.warnOfFilter(j.line(), "kcat -t "+string(value))
	}
	return nil
}

func (j *jsonReader) readKcatBroker() error {
	var id *int32
	var rack string
	err := j.eachMember(func(key string) error {
		switch key {
		case "id":
			return decodeValue(j, "a broker's id", &id)
		case "rack":
			return decodeValue(j, "a broker's rack", &rack)
		}
		return j.skipValue()
	})
	if err != nil {
		return err
	}

	// A line of a log may list brokers by their addresses alone.
	if id == nil {
		return nil
	}
	return j.listed.addBroker(*id, rack)
}

// A kcatTopic gathers the members of one element of "topics". The name may come after the partitions.
type kcatTopic struct {
	name       string
	problem    string
	partitions topicRows
	// isListed says that it has partitions or an error. In a list of topics to move, each has only a name.
	isListed bool
	// hasNameKey says that its name is under the key that other clients use.
	hasNameKey bool
}

func (j *jsonReader) readKcatTopic() error {
	line := j.line()
	var topic kcatTopic
	err := j.eachMember(func(key string) error { return j.readKcatTopicMember(&topic, key) })

	// Another client's partitions may fail to decode. That the JSON is not kcat's is then the better explanation.
	lacksName := topic.isListed && topic.name == ""
	switch {
	case lacksName && (err == nil || topic.hasNameKey):
		return errors.New(`an entry of "topics" has no "topic", so this JSON is not kcat's; ` +
			`of other clients, give the table`)
	case err != nil && topic.name != "":
		return fmt.Errorf("topic %.300s: %w", topic.name, err)
	case err != nil:
		return err
	case !topic.isListed:
		return nil
	}

	t, err := j.listed.topic(line, topic.name)
	if err != nil {
		return err
	}
	t.rows = append(t.rows, topic.partitions.rows...)
	t.emptyRows = append(t.emptyRows, topic.partitions.emptyRows...)
	j.listed.warnOfTopicError(line, topic.name, topic.problem)
	return nil
}

func (j *jsonReader) readKcatTopicMember(topic *kcatTopic, key string) error {
	switch key {
	case "topic":
		return decodeValue(j, "a topic's name", &topic.name)
	case "error":
		topic.isListed = true
		return decodeValue(j, "a topic's error", &topic.problem)
	case "partitions":
		topic.isListed = true
		return j.eachElement(func() error { return j.readKcatPartition(&topic.partitions) })
	case "name":
		topic.hasNameKey = true
	}
	return j.skipValue()
}

type kcatPartition struct {
	Partition *int32        `json:"partition"`
	Leader    *int32        `json:"leader"`
	Replicas  []kcatReplica `json:"replicas"`
	ISRs      []struct{}    `json:"isrs"` // only their count matters
}

type kcatReplica struct {
	ID *int32 `json:"id"`
}

func (j *jsonReader) readKcatPartition(t *topicRows) error {
	var p kcatPartition
	if err := decodeValue(j, "a partition", &p); err != nil {
		return err
	}
	if p.Partition == nil {
		return errors.New(`a partition has no "partition" number`)
	}

	j.replicas = j.replicas[:0]
	for _, r := range p.Replicas {
		if r.ID == nil {
			return fmt.Errorf(`a replica of partition %d has no "id"`, *p.Partition)
		}
		j.replicas = append(j.replicas, *r.ID)
	}

	return j.listed.add(FormatKcatJSON, j.line(), t, entry{
		partition:       *p.Partition,
		replicas:        j.replicas,
		leaderless:      p.Leader != nil && *p.Leader < 0,
		underReplicated: p.ISRs != nil && len(p.ISRs) < len(p.Replicas),
	})
}
