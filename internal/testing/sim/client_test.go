package sim

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller"
	"github.com/kctl/kctl/internal/core/metadata"
)

// A client is an administrator. Its topics are its own and it makes one change at a time, so it
// knows exactly what the store may hold: what was acknowledged, or that and the pending change.
type client struct {
	process
	line
	w       *world
	id      int
	names   [2]string
	topics  [2]shape // as acknowledged
	pending *change
	to      int32 // the controller that it believes in
}

// A shape is what a name stands for. The zero shape is no topic.
type shape struct {
	id         metadata.TopicID
	partitions int32
}

type change struct {
	topic    int
	result   shape
	attempts int
	send     func(c *controllerRun, retry bool) (*api.Results, bool)
}

func (w *world) startClient(id int) {
	c := &client{w: w, id: id, names: [2]string{fmt.Sprint("a", id), fmt.Sprint("b", id)}}
	w.clients = append(w.clients, c)
	w.tick(&c.process, c.tick)
}

func (c *client) tick() {
	w := c.w
	if active, ok := w.store.Controller(); ok && !w.mishap(50) {
		c.to = active.ID
	}
	if c.pending == nil && w.mishap(30) {
		c.choose()
	}
	if c.pending != nil && c.idle(w) {
		c.attempt(c.pending, w.controllers[c.to])
	}
}

func (c *client) attempt(ch *change, to *controllerRun) {
	ch.attempts++
	retry := ch.attempts > 1
	c.call(c.w, &c.process, &to.process, func() func() {
		reply, ok := ch.send(to, retry)
		if !ok {
			return nil
		}
		return func() {
			switch reply.Results[0].GetCode() {
			case api.InvalidReplicationFactor: // too few brokers, for now
			case 0:
				if c.topics[ch.topic], c.pending = ch.result, nil; retry {
					c.w.count("change acknowledged on a retry", int32(c.id))
				}
				c.checkTopics()
			default:
				c.w.audit.fail(oneEffect, "attempt %d to change topic %s was refused: %v", ch.attempts, c.names[ch.topic], reply.Err())
			}
		}
	})
}

func (c *client) choose() {
	w := c.w
	topic := w.random.IntN(len(c.topics))
	now := c.topics[topic]
	switch choice := w.random.IntN(10); {
	case now == shape{}:
		c.create(topic)
	case choice < 2:
		c.pending = &change{topic: topic, send: func(to *controllerRun, retry bool) (*api.Results, bool) {
			return answer(to, (*controller.Leader).DeleteTopics, &api.DeleteTopicsRequest{Ids: [][]byte{now.id[:]}, Retry: retry})
		}}
	case choice < 4:
		grown := shape{now.id, now.partitions + 1 + w.random.Int32N(2)}
		c.pending = &change{topic: topic, result: grown, send: func(to *controllerRun, retry bool) (*api.Results, bool) {
			growth := &api.Growth{Topic: &api.TopicRef{Id: now.id[:]}, Partitions: grown.partitions}
			req := &api.GrowTopicsRequest{Topics: []*api.Growth{growth}, Ticket: &api.Ticket{Retry: retry}}
			return answer(to, (*controller.Leader).GrowTopics, req)
		}}
	default:
		c.meddle(c.names[topic], w.random.Int32N(now.partitions))
	}
}

func (c *client) drawID() (id metadata.TopicID) {
	binary.BigEndian.PutUint64(id[:], c.w.random.Uint64())
	return id
}

func (c *client) create(topic int) {
	w := c.w
	ch := &change{topic: topic, result: shape{c.drawID(), 1 + w.random.Int32N(3)}}
	replicas := 1 + w.random.Int32N(3)
	configs := map[string]string{"unclean.leader.election.enable": strconv.FormatBool(w.mishap(25))}
	ch.send = func(to *controllerRun, retry bool) (*api.Results, bool) {
		id := ch.result.id
		if retry && w.plant == newIDOnRetry {
			id = c.drawID()
		}
		t := &api.NewTopic{Name: c.names[topic], Id: id[:], Partitions: ch.result.partitions, Replicas: replicas, Configs: configs}
		return answer(to, (*controller.Leader).CreateTopics, &api.CreateTopicsRequest{Topics: []*api.NewTopic{t}})
	}
	c.pending = ch
}

// meddle sends a request that changes no topic's shape, and that may rightly be refused.
func (c *client) meddle(name string, partition int32) {
	w := c.w
	to, choice := w.controllers[c.to], w.random.IntN(10)
	move := &api.Move{Topic: name, Partition: partition, Cancel: w.mishap(20)}
	for _, id := range w.random.Perm(len(w.brokers))[:1+w.random.IntN(3)] {
		move.Replicas = append(move.Replicas, int32(id))
	}
	w.send(&to.process, func() {
		switch {
		case choice == 0:
			answer(to, (*controller.Leader).Unregister, &api.UnregisterRequest{Broker: move.Replicas[0]})
		case choice < 4:
			answer(to, (*controller.Leader).Elect, &api.ElectRequest{All: true, Unclean: choice == 1})
		default:
			reply, ok := answer(to, (*controller.Leader).Reassign, &api.ReassignRequest{Moves: []*api.Move{move}})
			if ok && reply.Err() == nil && !move.Cancel {
				w.count("reassignment", int32(c.id))
				w.audit.checkMove(move)
			}
		}
	})
}

// checkTopics holds the store to what this client was told.
func (c *client) checkTopics() {
	c.w.audit.read(func(img *metadata.Image) {
		for i, name := range c.names {
			var stored shape
			if t := img.Topic(name); t != nil {
				stored = shape{t.ID, t.Count}
			}
			if stored != c.topics[i] && (c.pending == nil || c.pending.topic != i || stored != c.pending.result) {
				c.w.audit.fail(nothingLost, "the store has topic %s as %v, but %v was acknowledged", name, stored, c.topics[i])
			}
		}
	})
}
