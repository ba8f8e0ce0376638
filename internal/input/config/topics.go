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

// controllerChooses is what a request has in place of a count that is left to the controller, as in Kafka.
const controllerChooses = -1

// Request returns the request that creates a topic with this id.
func Request(topic spec.Topic, id metadata.TopicID) (*api.NewTopic, error) {
	request := &api.NewTopic{
		Name:       topic.Name,
		Id:         id[:],
		Configs:    topic.Configs,
		Partitions: int32(cmp.Or(topic.Partitions, controllerChooses)),
		Replicas:   int32(cmp.Or(topic.Replicas, controllerChooses)),
	}
	if topic.Assignment == "" {
		return request, nil
	}

	assignment, err := ParseAssignment(topic.Assignment)
	if err != nil {
		return nil, err
	}
	request.Assignment = assignment
	return request, nil
}

// checkTopics refuses topics that no cluster could create, whatever its brokers.
func (c *Config) checkTopics() error {
	var requests []*api.NewTopic
	for i, topic := range c.Topics {
		key := element("topics", i)
		if topic.Name == "" {
			return c.Errorf(key, "has no name")
		}
		if topic.Assignment != "" && (topic.Partitions != 0 || topic.Replicas != 0) {
			return c.Errorf(key+".assignment", "already gives the partitions and replicas; leave those out")
		}
		request, err := Request(topic, metadata.NewTopicID())
		if err != nil {
			return c.Errorf(key+".assignment", "%v", err)
		}

		// The brokers are not known yet, so the name and the configs are tried with one replica on one broker.
		request.Partitions = 1
		request.Replicas = 1
		request.Assignment = nil
		requests = append(requests, request)
	}
	return c.askTheRules(requests, []int32{0})
}

// checkTopicsOn refuses topics that a cluster of these brokers could not create beside those of a listing.
func (c *Config) checkTopicsOn(brokers []int32, listed *topology.Topology) error {
	var requests []*api.NewTopic
	var sizes []int
	keysByName := map[string]string{}
	for i, topic := range c.Topics {
		request, err := Request(topic, metadata.NewTopicID())
		if err != nil {
			return err
		}
		requests = append(requests, request)
		sizes = append(sizes, max(topic.Partitions, request.Assignment.Len(), 1))
		keysByName[topicname.Fold(topic.Name)] = element("topics", i)
	}

	for _, topic := range listed.Topics {
		if key, taken := keysByName[topicname.Fold(topic.Name)]; taken {
			return c.Errorf(key, "the topology has a topic %s too; rename this one", topic.Name)
		}
		sizes = append(sizes, topic.Assignment.Len())
	}

	if err := c.checkPartitionLimits(sizes); err != nil {
		return err
	}
	return c.askTheRules(requests, brokers)
}

// checkPartitionLimits refuses topics, given by their numbers of partitions, that pass the controller's limits.
func (c *Config) checkPartitionLimits(sizes []int) error {
	var total, largest int
	for _, size := range sizes {
		total += size
		largest = max(largest, size)
	}

	if total > c.Controller.MaxPartitions {
		return c.Errorf("controller.max_partitions",
			"is %d, and the topics have %d partitions", c.Controller.MaxPartitions, total)
	}
	if largest > c.Controller.MaxPartitionsPerRequest {
		return c.Errorf("controller.max_partitions_per_request",
			"is %d, and one topic has %d partitions", c.Controller.MaxPartitionsPerRequest, largest)
	}
	return nil
}

// askTheRules has the controller's own rules judge c's topics, so that this check and the controller cannot disagree.
func (c *Config) askTheRules(topics []*api.NewTopic, brokers []int32) error {
	img, err := imageWith(brokers)
	if err != nil {
		return err
	}
	unlimited := rules.Policy{MaxPartitions: math.MaxInt, MaxPartitionsPerRequest: math.MaxInt}
	decision := rules.Decide(img, unlimited)
	results := decision.CreateTopics(&api.CreateTopicsRequest{Topics: topics, ValidateOnly: true})
	for i, result := range results {
		if result.GetCode() != 0 {
			return c.Errorf(element("topics", i), "%s", result.Message)
		}
	}
	return nil
}

// imageWith returns the metadata of a cluster that has these brokers and no topics.
func imageWith(brokers []int32) (*metadata.Image, error) {
	img := metadata.NewImage()
	batch := metadata.NewBatch(img)
	for _, id := range brokers {
		batch.SetBroker(metadata.Broker{ID: id})
	}
	for _, chunk := range batch.Chunks() {
		if err := img.Apply(chunk); err != nil {
			return nil, err
		}
	}
	return img, nil
}
