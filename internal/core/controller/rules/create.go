package rules

import (
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicconfig"
	"github.com/kctl/kctl/internal/core/topicname"
)

// unspecified is Kafka's value for a number of partitions or replicas that a request does not give.
const unspecified = -1

// A creation is one CreateTopics request while its topics are being tested.
type creation struct {
	d      *Decision
	placer *Placer

	// These count how often the request gives each name and each id.
	names map[string]int
	ids   map[string]int

	accepted      []addition
	acceptedNames map[string]string // by topicname.Fold
}

// CreateTopics creates each topic that is valid.
func (d *Decision) CreateTopics(req *api.CreateTopicsRequest) []*api.Result {
	c := creation{
		d:             d,
		placer:        NewPlacer(d.img.Brokers()),
		names:         map[string]int{},
		ids:           map[string]int{},
		acceptedNames: map[string]string{},
	}
	for _, t := range req.Topics {
		c.names[t.Name]++
		c.ids[string(t.Id)]++
	}

	results := make([]*api.Result, len(req.Topics))
	for i, t := range req.Topics {
		results[i] = c.consider(t)
	}

	if refusal := d.checkLimits(c.accepted); refusal != nil {
		return refuseAll(refusal, len(results))
	}
	if !req.ValidateOnly {
		d.addPartitions(c.accepted, c.placer)
	}
	return results
}

// consider refuses a topic, or accepts it.
func (c *creation) consider(t *api.NewTopic) *api.Result {
	if c.names[t.Name] > 1 {
		return api.Refuse(api.InvalidRequest, "topic %s is named twice", t.Name)
	}

	id, ok := metadata.ParseTopicID(t.Id)
	existing := c.d.img.TopicByID(id)
	idIsTaken := c.ids[string(t.Id)] > 1 || (existing != nil && existing.Name != t.Name)
	if !ok || idIsTaken {
		return api.Refuse(api.InvalidRequest, "topic %s needs an id of its own", t.Name)
	}
	if existing != nil || c.d.img.Deleted(id) {
		// The client chose the id, so this is a retry, and the first attempt has had its effect.
		return nil
	}

	if refusal := c.checkName(t.Name); refusal != nil {
		return refusal
	}
	if err := topicconfig.Check(t.Configs); err != nil {
		return invalidConfig(err)
	}
	if refusal := c.checkSize(t); refusal != nil {
		return refusal
	}

	c.accepted = append(c.accepted, newTopicAddition(id, t))
	c.acceptedNames[topicname.Fold(t.Name)] = t.Name
	return nil
}

func (c *creation) checkName(name string) *api.Result {
	if err := topicname.Check(name); err != nil {
		return api.Refuse(api.InvalidTopic, "%v", err)
	}

	other := c.acceptedNames[topicname.Fold(name)]
	if t := c.d.img.Colliding(name); t != nil {
		other = t.Name
	}
	switch {
	case name == topicname.Reserved:
		return api.Refuse(api.InvalidRequest, "topic name %s is reserved", name)
	case other == name:
		return api.Refuse(api.TopicAlreadyExists, "topic %s already exists", name)
	case other != "":
		return api.Refuse(api.InvalidTopic,
			"topic name %s collides with %s, since '.' and '_' count as the same", name, other)
	}
	return nil
}

// checkSize tests a new topic's assignment, or else its numbers of partitions and replicas.
func (c *creation) checkSize(t *api.NewTopic) *api.Result {
	if t.Assignment.Len() > 0 {
		if t.Partitions != unspecified || t.Replicas != unspecified {
			return api.Refuse(api.InvalidRequest, "give an assignment, or counts of partitions and replicas, but not both")
		}
		if t.Uneven {
			return c.d.checkAssignment(t.Assignment, anySize)
		}
		return c.d.checkAssignment(t.Assignment, int(t.Assignment.Sizes[0]))
	}

	if t.Replicas < 1 && t.Replicas != unspecified {
		return api.Refuse(api.InvalidReplicationFactor, "the replication factor must be at least 1, not %d", t.Replicas)
	}
	if t.Partitions < 1 && t.Partitions != unspecified {
		return api.Refuse(api.InvalidPartitions, "the number of partitions must be at least 1, not %d", t.Partitions)
	}
	return c.placer.Check(int(orDefault(t.Replicas)))
}

// orDefault returns a number of partitions or replicas, or Kafka's default of 1 if it is unspecified.
func orDefault(n int32) int32 {
	if n == unspecified {
		return 1
	}
	return n
}

// newTopicAddition returns the partitions of a new topic that has passed every test.
func newTopicAddition(id metadata.TopicID, t *api.NewTopic) addition {
	record := metadata.TopicRecord{ID: id, Name: t.Name, Configs: t.Configs}
	if t.Assignment.Len() > 0 {
		record.Extent = int32(t.Assignment.Len())
		return addition{topic: record, assignment: t.Assignment}
	}
	record.Extent = orDefault(t.Partitions)
	return addition{topic: record, replicas: int(orDefault(t.Replicas))}
}
