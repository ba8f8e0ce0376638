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

	w      *world
	id     int32
	caller caller
	// controller is the node that the client takes for the active one.
	controller int32

	topics  []*clientTopic
	pending *change
}

// A clientTopic is one of a client's topic names, and what the client was last told about it.
type clientTopic struct {
	name         string
	acknowledged topicState
}

// A topicState is what a name stands for. The zero topicState is no topic.
type topicState struct {
	id         metadata.TopicID
	partitions int32
}

// A change is a request that the client repeats until it is acknowledged.
type change struct {
	topic    *clientTopic
	result   topicState
	attempts int
	serve    func(c *controllerProcess, retry bool) (*api.Results, bool)
}

func (w *world) startClient(id int32) {
	c := &client{w: w, id: id, topics: []*clientTopic{{name: fmt.Sprint("a", id)}, {name: fmt.Sprint("b", id)}}}
	c.caller = caller{w: w, process: &c.process}
	w.clients = append(w.clients, c)
	w.everyTick(&c.process, c.tick)
}

func (c *client) tick() {
	w := c.w
	if active, ok := w.store.Controller(); ok && !w.chance(50) {
		c.controller = active.ID
	}
	if c.pending == nil && w.chance(30) {
		c.chooseRequest()
	}
	if c.pending != nil && c.caller.idle() {
		c.attempt(c.pending, w.controllers[c.controller])
	}
}

func (c *client) attempt(ch *change, to *controllerProcess) {
	ch.attempts++
	retry := ch.attempts > 1
	c.caller.call(&to.process, func() (onReply func()) {
		reply, ok := ch.serve(to, retry)
		if !ok {
			return nil
		}
		return func() { c.answered(ch, reply) }
	})
}

func (c *client) answered(ch *change, reply *api.Results) {
	switch reply.Results[0].GetCode() {
	case api.NoError:
		ch.topic.acknowledged = ch.result
		c.pending = nil
		if ch.attempts > 1 {
			c.w.count("change acknowledged on a retry", c.id)
		}
		c.checkTopics()
	case api.InvalidReplicationFactor:
		// There are too few brokers for now, so the change stays pending.
	default:
		c.w.audit.fail(oneEffect, "attempt %d to change topic %s was refused: %v", ch.attempts, ch.topic.name, reply.Err())
	}
}

func (c *client) chooseRequest() {
	topic := c.topics[c.w.random.IntN(len(c.topics))]
	choice := c.w.random.IntN(10)
	switch {
	case topic.acknowledged == topicState{}:
		c.pending = c.creation(topic)
	case choice < 2:
		c.pending = c.deletion(topic)
	case choice < 4:
		c.pending = c.growth(topic)
	default:
		c.sendUntracked(topic)
	}
}

func (c *client) drawID() metadata.TopicID {
	var id metadata.TopicID
	binary.BigEndian.PutUint64(id[:], c.w.random.Uint64())
	return id
}

func (c *client) creation(topic *clientTopic) *change {
	w := c.w
	created := topicState{id: c.drawID(), partitions: 1 + w.random.Int32N(3)}
	replicas := 1 + w.random.Int32N(3)
	configs := map[string]string{"unclean.leader.election.enable": strconv.FormatBool(w.chance(25))}

	serve := func(to *controllerProcess, retry bool) (*api.Results, bool) {
		id := created.id
		if retry && w.bug == newIDOnRetry {
			id = c.drawID()
		}
		t := &api.NewTopic{Name: topic.name, Id: id[:], Partitions: created.partitions, Replicas: replicas, Configs: configs}
		return answer(to, (*controller.Active).CreateTopics, &api.CreateTopicsRequest{Topics: []*api.NewTopic{t}})
	}
	return &change{topic: topic, result: created, serve: serve}
}

func (c *client) deletion(topic *clientTopic) *change {
	id := topic.acknowledged.id
	serve := func(to *controllerProcess, retry bool) (*api.Results, bool) {
		return answer(to, (*controller.Active).DeleteTopics, &api.DeleteTopicsRequest{Ids: [][]byte{id[:]}, Retry: retry})
	}
	return &change{topic: topic, result: topicState{}, serve: serve}
}

func (c *client) growth(topic *clientTopic) *change {
	grown := topic.acknowledged
	grown.partitions += 1 + c.w.random.Int32N(2)

	serve := func(to *controllerProcess, retry bool) (*api.Results, bool) {
		growth := &api.Growth{Topic: &api.TopicRef{Id: grown.id[:]}, Partitions: grown.partitions}
		req := &api.GrowTopicsRequest{Topics: []*api.Growth{growth}, Ticket: &api.Ticket{Retry: retry}}
		return answer(to, (*controller.Active).GrowTopics, req)
	}
	return &change{topic: topic, result: grown, serve: serve}
}

// sendUntracked sends, only once, a request that changes no topicState and that may rightly be refused.
func (c *client) sendUntracked(topic *clientTopic) {
	w := c.w
	to := w.controllers[c.controller]
	partition := w.random.Int32N(topic.acknowledged.partitions)
	choice := w.random.IntN(10)
	move := &api.Move{Topic: topic.name, Partition: partition, Cancel: w.chance(20)}
	shuffled := w.random.Perm(len(w.brokers))
	for _, id := range shuffled[:1+w.random.IntN(3)] {
		move.Replicas = append(move.Replicas, int32(id))
	}

	w.send(&to.process, func() {
		switch choice {
		case 0:
			answer(to, (*controller.Active).Unregister, &api.UnregisterRequest{Broker: move.Replicas[0]})
		case 1:
			answer(to, (*controller.Active).Elect, &api.ElectRequest{All: true, Unclean: true})
		case 2, 3:
			answer(to, (*controller.Active).Elect, &api.ElectRequest{All: true})
		default:
			reply, ok := answer(to, (*controller.Active).Reassign, &api.ReassignRequest{Moves: []*api.Move{move}})
			if ok && reply.Err() == nil && !move.Cancel {
				w.count("reassignment", c.id)
				w.audit.checkMove(move)
			}
		}
	})
}

// checkTopics checks that the store holds what this client was told, or the result of its pending change.
func (c *client) checkTopics() {
	for _, topic := range c.topics {
		var stored topicState
		if t := c.w.audit.image().Topic(topic.name); t != nil {
			stored = topicState{id: t.ID, partitions: t.Count}
		}
		pendingHasLanded := c.pending != nil && c.pending.topic == topic && stored == c.pending.result
		if stored != topic.acknowledged && !pendingHasLanded {
			c.w.audit.fail(nothingLost, "the store has topic %s as %v, but %v was acknowledged",
				topic.name, stored, topic.acknowledged)
		}
	}
}
