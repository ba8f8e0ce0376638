package config

import (
	"cmp"
	"math"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/topicname"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// Request returns the request that creates t with this id.
func Request(t spec.Topic, id metadata.TopicID) (req *api.NewTopic, err error) {
	req = &api.NewTopic{
		Name: t.Name, Id: id[:], Configs: t.Configs,
		Partitions: int32(cmp.Or(t.Partitions, -1)), Replicas: int32(cmp.Or(t.Replicas, -1)),
	}
	if t.Assignment != "" {
		req.Assignment, err = ParseAssignment(t.Assignment)
	}
	return req, err
}

// checkTopics refuses topics that no cluster could create, whatever its brokers.
func (c *Config) checkTopics() error {
	var bare []*api.NewTopic
	for i, t := range c.Topics {
		key := element("topics", i)
		req, err := Request(t, metadata.NewTopicID())
		switch {
		case t.Name == "":
			return c.Errorf(key, "has no name")
		case t.Assignment != "" && (t.Partitions != 0 || t.Replicas != 0):
			return c.Errorf(key+".assignment", "already gives the partitions and replicas; leave those out")
		case err != nil:
			return c.Errorf(key+".assignment", "%v", err)
		}
		req.Partitions, req.Replicas, req.Assignment = 1, 1, nil
		bare = append(bare, req)
	}
	return c.rehearse(bare, []int32{0})
}

// checkTopicsOn refuses topics that a cluster of these brokers could not create, beside a topology's if there is one.
func (c *Config) checkTopicsOn(brokers []int32, topo *topology.Topology) error {
	var requests []*api.NewTopic
	total, largest, keys := 0, 0, map[string]string{}
	for i, t := range c.Topics {
		req, _ := Request(t, metadata.NewTopicID()) // Load has parsed it once
		requests, keys[topicname.Fold(t.Name)] = append(requests, req), element("topics", i)
		partitions := max(t.Partitions, req.Assignment.Len(), 1)
		total, largest = total+partitions, max(largest, partitions)
	}
	for _, t := range cmp.Or(topo, &topology.Topology{}).Topics {
		if key, taken := keys[topicname.Fold(t.Name)]; taken {
			return c.Errorf(key, "the topology has a topic %s too; rename this one", t.Name)
		}
		total, largest = total+t.Assignment.Len(), max(largest, t.Assignment.Len())
	}
	switch limits := c.Controller; {
	case total > limits.MaxPartitions:
		return c.Errorf("controller.max_partitions", "is %d, and the topics have %d partitions", limits.MaxPartitions, total)
	case largest > limits.MaxPartitionsPerRequest:
		return c.Errorf("controller.max_partitions_per_request", "is %d, and one topic has %d partitions", limits.MaxPartitionsPerRequest, largest)
	}
	return c.rehearse(requests, brokers)
}

// rehearse asks the controller's own rules what they would say to c's topics, so that the two cannot disagree.
func (c *Config) rehearse(topics []*api.NewTopic, brokers []int32) error {
	img := metadata.NewImage()
	batch := metadata.NewBatch(img)
	for _, id := range brokers {
		batch.SetBroker(metadata.Broker{ID: id})
	}
	for _, chunk := range batch.Chunks() {
		if err := img.Apply(chunk); err != nil {
			return err
		}
	}
	decision := rules.Decide(img, rules.Policy{MaxPartitions: math.MaxInt, MaxPartitionsPerRequest: math.MaxInt})
	for i, result := range decision.CreateTopics(&api.CreateTopicsRequest{Topics: topics, ValidateOnly: true}) {
		if result.GetCode() != 0 {
			return c.Errorf(element("topics", i), "%s", result.Message)
		}
	}
	return nil
}
