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

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/input/topology"
)

const (
	topicsPath = "/brokers/topics"

	// MaxAssignment is the most that a topic's znode may hold, a little under ZooKeeper's stock jute.maxbuffer.
	MaxAssignment = 1_000_000

	opsPerMulti, bytesPerMulti, multisInFlight = 1000, 500_000, 4
	readsInFlight                              = 64
)

type assignment struct {
	Version    int               `json:"version"`
	ID         string            `json:"topic_id"`
	Partitions map[int32][]int32 `json:"partitions"`
}

type state struct {
	Version         int     `json:"version"`
	Leader          int32   `json:"leader"`
	LeaderEpoch     int32   `json:"leader_epoch"`
	ControllerEpoch int32   `json:"controller_epoch"`
	ISR             []int32 `json:"isr"`
}

// Assignment returns a new topic's znode.
func Assignment(t topology.Topic) []byte {
	var id [16]byte
	rand.Read(id[:])
	a := assignment{Version: 3, ID: base64.RawURLEncoding.EncodeToString(id[:]), Partitions: map[int32][]int32{}}
	for index, replicas := range t.Assignment.All() {
		a.Partitions[index] = replicas
	}
	data, _ := json.Marshal(a) // plain data
	return data
}

func partitionPath(topic string, index int32) string {
	return fmt.Sprintf("%s/%s/partitions/%d", topicsPath, topic, index)
}

// Seed writes topics as a controller would have left them, with full ISRs and their preferred leaders.
func (s *Session) Seed(ctx context.Context, topics []topology.Topic) error {
	// A parent must be there before its children, so each level is finished before the next.
	for _, level := range []func(create func(path string, data []byte)){
		func(create func(string, []byte)) {
			for _, path := range []string{"/brokers", brokersPath, topicsPath, "/config", "/config/topics"} {
				create(path, nil)
			}
		},
		func(create func(string, []byte)) {
			for _, t := range topics {
				create("/config/topics/"+t.Name, []byte(`{"version":1,"config":{}}`))
				create(topicsPath+"/"+t.Name, Assignment(t))
			}
		},
		func(create func(string, []byte)) {
			for _, t := range topics {
				create(topicsPath+"/"+t.Name+"/partitions", nil)
			}
		},
		func(create func(string, []byte)) {
			for _, t := range topics {
				for index, replicas := range t.Assignment.All() {
					data, _ := json.Marshal(state{Version: 1, Leader: replicas[0], ISR: replicas}) // plain data
					create(partitionPath(t.Name, index), nil)
					create(partitionPath(t.Name, index)+"/state", data)
				}
			}
		},
	} {
		if err := s.createAll(ctx, level); err != nil {
			return fmt.Errorf("seed ZooKeeper: %w", err)
		}
	}
	return nil
}

// createAll keeps a state in the same multi as its partition's znode, since both limits are met only after a pair.
func (s *Session) createAll(ctx context.Context, each func(create func(path string, data []byte))) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(multisInFlight)
	var pending []any // as the library takes them
	size := 0
	flush := func() {
		ops := pending
		if pending, size = nil, 0; ops == nil {
			return
		}
		g.Go(func() error {
			_, err := insist(ctx, topicsPath, func() ([]zk.MultiResponse, error) { return s.conn.Multi(ops...) })
			if errors.Is(err, zk.ErrNodeExists) { // an attempt without an answer has landed
				return nil
			}
			return err
		})
	}
	each(func(path string, data []byte) {
		if len(data) > bytesPerMulti/2 {
			flush()
			defer flush()
		}
		pending = append(pending, &zk.CreateRequest{Path: path, Data: data, Acl: zk.WorldACL(zk.PermAll)})
		if size += len(path) + len(data); len(pending)%2 == 0 && (len(pending) >= opsPerMulti || size >= bytesPerMulti) {
			flush()
		}
	})
	flush()
	return g.Wait()
}

// Partition reads one's state. Its epoch is the znode's version.
func (s *Session) Partition(ctx context.Context, topic string, index int32) (metalog.Partition, error) {
	var st state
	n, err := s.get(ctx, partitionPath(topic, index)+"/state")
	if err == nil {
		err = json.Unmarshal(n.data, &st)
	}
	if err != nil {
		return metalog.Partition{}, err
	}
	return metalog.Partition{Leader: st.Leader, LeaderEpoch: st.LeaderEpoch, Epoch: n.Version, ISR: st.ISR}, nil
}

// TopicID reads a topic's id.
func (s *Session) TopicID(ctx context.Context, name string) ([16]byte, error) {
	id, _, err := s.assignment(ctx, name)
	return id, err
}

func (s *Session) assignment(ctx context.Context, name string) (id [16]byte, _ map[int32][]int32, _ error) {
	var a assignment
	n, err := s.get(ctx, topicsPath+"/"+name)
	if err != nil {
		return id, nil, err
	}
	err = json.Unmarshal(n.data, &a)
	raw, bad := base64.RawURLEncoding.DecodeString(a.ID)
	copy(id[:], raw)
	return id, a.Partitions, errors.Join(err, bad)
}

// Image reads all brokers and partitions. The cluster must be at rest.
func (s *Session) Image(ctx context.Context) (*metalog.Image, error) {
	im := &metalog.Image{Brokers: map[int32]metalog.Broker{}, Topics: map[[16]byte]*metalog.Topic{}}
	brokers, err := s.children(ctx, brokersPath)
	if err != nil {
		return nil, err
	}
	for _, name := range brokers {
		id, _ := strconv.ParseInt(name, 10, 32)
		im.Brokers[int32(id)] = metalog.Broker{}
	}
	names, err := s.children(ctx, topicsPath)
	if err != nil {
		return nil, err
	}
	g, reading := errgroup.WithContext(ctx)
	g.SetLimit(readsInFlight)
	var mu sync.Mutex
	for _, name := range names {
		id, partitions, err := s.assignment(reading, name)
		if err != nil {
			return nil, errors.Join(g.Wait(), err)
		}
		t := &metalog.Topic{Name: name, ID: id}
		im.Topics[id] = t
		for index, replicas := range partitions {
			g.Go(func() error {
				p, err := s.Partition(reading, name, index)
				if p.Replicas = replicas; err != nil {
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				return t.Set(index, p)
			})
		}
	}
	return im, g.Wait()
}
