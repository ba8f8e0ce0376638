package znode

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/input/topology"
)

const (
	topicsPath = "/brokers/topics"

	// MaxAssignment is the most bytes that a topic's znode may hold, a little under ZooKeeper's stock jute.maxbuffer.
	MaxAssignment = 1_000_000

	readsInFlight = 64
)

// An assignment is the content of a topic's znode.
type assignment struct {
	Version    int               `json:"version"`
	ID         string            `json:"topic_id"`
	Partitions map[int32][]int32 `json:"partitions"`
}

// A partitionState is the content of a partition's state znode.
type partitionState struct {
	Version         int     `json:"version"`
	Leader          int32   `json:"leader"`
	LeaderEpoch     int32   `json:"leader_epoch"`
	ControllerEpoch int32   `json:"controller_epoch"`
	ISR             []int32 `json:"isr"`
}

func topicPath(topic string) string { return topicsPath + "/" + topic }

func partitionPath(topic string, index int32) string {
	return fmt.Sprintf("%s/%s/partitions/%d", topicsPath, topic, index)
}

// Assignment returns the content of a new topic's znode, with a random topic id.
func Assignment(t topology.Topic) []byte {
	var id [16]byte
	rand.Read(id[:])
	a := assignment{Version: 3, ID: base64.RawURLEncoding.EncodeToString(id[:]), Partitions: map[int32][]int32{}}
	for index, replicas := range t.Assignment.All() {
		a.Partitions[index] = replicas
	}
	data, _ := json.Marshal(a) // Plain data always encodes.
	return data
}

// Partition reads a partition's state, which lacks the replicas. The partition epoch is the znode's version.
func (s *Session) Partition(ctx context.Context, topic string, index int32) (metalog.Partition, error) {
	n, err := s.get(ctx, partitionPath(topic, index)+"/state")
	if err != nil {
		return metalog.Partition{}, err
	}
	var state partitionState
	if err := json.Unmarshal(n.data, &state); err != nil {
		return metalog.Partition{}, err
	}
	return metalog.Partition{
		Leader:      state.Leader,
		LeaderEpoch: state.LeaderEpoch,
		Epoch:       n.stat.Version,
		ISR:         state.ISR,
	}, nil
}

// TopicID reads a topic's id.
func (s *Session) TopicID(ctx context.Context, name string) ([16]byte, error) {
	t, err := s.readTopic(ctx, name)
	return t.id, err
}

// A storedTopic is a topic's znode, decoded.
type storedTopic struct {
	id       [16]byte
	replicas map[int32][]int32 // by partition
}

func (s *Session) readTopic(ctx context.Context, name string) (storedTopic, error) {
	n, err := s.get(ctx, topicPath(name))
	if err != nil {
		return storedTopic{}, err
	}
	var a assignment
	if err := json.Unmarshal(n.data, &a); err != nil {
		return storedTopic{}, err
	}
	id, err := base64.RawURLEncoding.DecodeString(a.ID)
	if err != nil {
		return storedTopic{}, err
	}

	t := storedTopic{replicas: a.Partitions}
	copy(t.id[:], id)
	return t, nil
}

// Image reads all brokers and partitions. The reads are not atomic, so the cluster must be at rest.
func (s *Session) Image(ctx context.Context) (*metalog.Image, error) {
	brokers, err := s.readBrokers(ctx)
	if err != nil {
		return nil, err
	}
	topics, err := s.readTopics(ctx)
	if err != nil {
		return nil, err
	}
	return &metalog.Image{Brokers: brokers, Topics: topics}, nil
}

func (s *Session) readBrokers(ctx context.Context) (map[int32]metalog.Broker, error) {
	names, err := s.children(ctx, brokersPath)
	if err != nil {
		return nil, err
	}
	brokers := map[int32]metalog.Broker{}
	for _, name := range names {
		id, _ := strconv.ParseInt(name, 10, 32)
		brokers[int32(id)] = metalog.Broker{}
	}
	return brokers, nil
}

func (s *Session) readTopics(ctx context.Context) (map[[16]byte]*metalog.Topic, error) {
	names, err := s.children(ctx, topicsPath)
	if err != nil {
		return nil, err
	}

	topics := map[[16]byte]*metalog.Topic{}
	var mu sync.Mutex // guards the partitions of every topic
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsInFlight)
	for _, name := range names {
		stored, err := s.readTopic(ctx, name)
		if err != nil {
			// A failed read of a partition may be what ended ctx, so its error is given too.
			partitionErr := reads.Wait()
			return nil, errors.Join(partitionErr, err)
		}
		topic := &metalog.Topic{Name: name, ID: stored.id}
		topics[stored.id] = topic

		for index, replicas := range stored.replicas {
			reads.Go(func() error {
				p, err := s.Partition(ctx, name, index)
				if err != nil {
					return err
				}
				p.Replicas = replicas
				mu.Lock()
				defer mu.Unlock()
				return topic.Set(index, p)
			})
		}
	}
	return topics, reads.Wait()
}
