package znode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/internal/input/topology"
)

const (
	topicConfigsPath = "/config/topics"

	opsPerMulti    = 1000
	bytesPerMulti  = 500_000
	multisInFlight = 4
)

// Seed writes topics as a controller would have left them, with full ISRs and their preferred leaders.
func (s *Session) Seed(ctx context.Context, topics []topology.Topic) error {
	// A parent must exist before its children, so each level of the tree is finished before the next begins.
	levels := []func(*creator, []topology.Topic){createRoots, createTopics, createPartitionParents, createPartitions}
	for _, createLevel := range levels {
		c := s.newCreator(ctx)
		createLevel(c, topics)
		if err := c.finish(); err != nil {
			return fmt.Errorf("seed ZooKeeper: %w", err)
		}
	}
	return nil
}

func createRoots(c *creator, _ []topology.Topic) {
	for _, path := range []string{"/brokers", brokersPath, topicsPath, "/config", topicConfigsPath} {
		c.create(path, nil)
	}
}

func createTopics(c *creator, topics []topology.Topic) {
	for _, t := range topics {
		c.create(topicConfigsPath+"/"+t.Name, []byte(`{"version":1,"config":{}}`))
		c.create(topicPath(t.Name), Assignment(t))
	}
}

func createPartitionParents(c *creator, topics []topology.Topic) {
	for _, t := range topics {
		c.create(topicPath(t.Name)+"/partitions", nil)
	}
}

func createPartitions(c *creator, topics []topology.Topic) {
	for _, t := range topics {
		for index, replicas := range t.Assignment.All() {
			state := partitionState{Version: 1, Leader: replicas[0], ISR: replicas}
			data, _ := json.Marshal(state) // Plain data always encodes.
			path := partitionPath(t.Name, index)
			c.create(path, nil)
			c.create(path+"/state", data)
		}
	}
}

// A creator gathers new znodes into multis, and keeps several multis in flight.
type creator struct {
	session *Session
	ctx     context.Context // ends when a multi has failed
	multis  *errgroup.Group

	pending      []any // the type in which the library takes the operations of a multi
	pendingBytes int
}

func (s *Session) newCreator(ctx context.Context) *creator {
	multis, ctx := errgroup.WithContext(ctx)
	multis.SetLimit(multisInFlight)
	return &creator{session: s, ctx: ctx, multis: multis}
}

func (c *creator) create(path string, data []byte) {
	// A large znode gets a multi to itself, to stay within the limit of a request.
	large := len(data) > bytesPerMulti/2
	if large {
		c.flush()
	}
	c.pending = append(c.pending, &zk.CreateRequest{Path: path, Data: data, Acl: zk.WorldACL(zk.PermAll)})
	c.pendingBytes += len(path) + len(data)

	// A multi ends only after a pair of znodes, which keeps a partition's state together with its parent.
	full := len(c.pending) >= opsPerMulti || c.pendingBytes >= bytesPerMulti
	afterPair := len(c.pending)%2 == 0
	if large || (full && afterPair) {
		c.flush()
	}
}

// flush sends the pending znodes as one multi, without waiting for the answer.
func (c *creator) flush() {
	if len(c.pending) == 0 {
		return
	}
	ops := c.pending
	c.pending = nil
	c.pendingBytes = 0

	c.multis.Go(func() error {
		_, err := untilAnswered(c.ctx, topicsPath, func() ([]zk.MultiResponse, error) {
			return c.session.conn.Multi(ops...)
		})
		if errors.Is(err, zk.ErrNodeExists) {
			return nil // An earlier attempt has landed, though its answer was lost.
		}
		return err
	})
}

// finish sends what is pending, and waits for every multi.
func (c *creator) finish() error {
	c.flush()
	return c.multis.Wait()
}
