package rules_test

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
)

// run carries out one line of a script, and returns what it prints.
func (c *cluster) run(cmd command) []string {
	switch cmd.verb {
	case "brokers":
		for _, id := range cmd.words {
			c.start(cmd.atoi(id))
		}
		return nil
	case "policy":
		c.policy = rules.Policy{
			UncleanElection:         cmd.has("unclean"),
			MaxPartitions:           int(cmd.number("total", 1000)),
			MaxPartitionsPerRequest: int(cmd.number("request", 1000)),
		}
		return nil
	case "show":
		return c.printPartitions(cmd.words[0], leaderAndISR)
	case "describe":
		return c.printPartitions(cmd.words[0], everyField)
	case "status":
		return c.printBrokers()
	case "configs":
		return []string{fmt.Sprint(c.img.Topic(cmd.words[0]).Configs)}
	case "wrote":
		return []string{cmp.Or(c.lastBatch, "nothing")}
	}

	var out []string
	b := c.batch(func(d *rules.Decision) { out = c.decide(d, cmd) })
	c.lastBatch = outline(b)
	c.apply(b.Chunks())
	return out
}

// decide carries out a command that calls a rule.
func (c *cluster) decide(d *rules.Decision, cmd command) []string {
	switch cmd.verb {
	case "begin-term":
		return refusals(d.BeginTerm(cmd.words[0]))
	case "register":
		return runRegister(d, cmd)
	case "heartbeat":
		return c.runHeartbeat(d, cmd)
	case "expire":
		d.Expire(backend.Member{ID: cmd.broker(), Incarnation: cmd.incarnation()})
	case "unregister":
		return refusals(d.Unregister(cmd.broker()))
	case "create":
		return refusals(d.CreateTopics(cmd.createRequest())...)
	case "grow":
		return refusals(d.GrowTopics(cmd.growRequest())...)
	case "configure":
		return refusals(d.ConfigureTopics(cmd.configureRequest())...)
	case "delete":
		return refusals(d.DeleteTopics(cmd.deleteRequest())...)
	case "reassign":
		return refusals(d.Reassign(cmd.reassignRequest())...)
	case "alter":
		return c.runAlter(d, cmd)
	case "elect":
		return runElect(d, cmd)
	case "maintain":
		d.Maintain(rules.Maintenance{Rebalance: cmd.has("rebalance")})
	default:
		c.t.Fatalf("unknown command %q", cmd.verb)
	}
	return nil
}

func (cmd command) broker() int32 { return cmd.atoi(cmd.words[0]) }

func (cmd command) incarnation() uint64 { return uint64(cmd.number("run", 1)) }

func runRegister(d *rules.Decision, cmd command) []string {
	reply := d.Register(&api.RegisterRequest{
		ClusterId:   cmp.Or(cmd.options["cluster"], clusterID),
		Broker:      cmd.broker(),
		Incarnation: cmd.incarnation(),
	})
	if reply.Result != nil {
		return refusals(reply.Result)
	}
	return []string{fmt.Sprint("epoch=", reply.BrokerEpoch)}
}

func (c *cluster) runHeartbeat(d *rules.Decision, cmd command) []string {
	req := &api.HeartbeatRequest{
		Broker:       cmd.broker(),
		BrokerEpoch:  c.brokerEpoch(cmd, cmd.broker()),
		WantShutdown: cmd.has("shutdown"),
	}
	reply := d.Heartbeat(req, rules.Contact{Alive: !cmd.has("sessionless"), PeersCaughtUp: cmd.has("seen")})
	if reply.ShouldShutdown {
		return []string{"may stop"}
	}
	return refusals(reply.Result)
}

// brokerEpoch returns the epoch that a command gives, or else the one that the broker is registered with.
func (c *cluster) brokerEpoch(cmd command, id int32) int64 {
	b, _ := c.img.Broker(id)
	return int64(cmd.number("epoch", int32(b.Epoch)))
}

// topicNames returns the command's words, each made longer by as many letters as the option pad says.
func (cmd command) topicNames() []string {
	padding := strings.Repeat("x", int(cmd.number("pad", 0)))
	var names []string
	for _, word := range cmd.words {
		names = append(names, word+padding)
	}
	return names
}

func (cmd command) topicID(name string) []byte { return idOf(cmp.Or(cmd.options["id"], name)) }

// assignment reads "1:2,2:1", or returns nil if the command has none.
func (cmd command) assignment() *api.Assignment {
	if !cmd.has("assignment") {
		return nil
	}
	assignment := &api.Assignment{}
	for list := range strings.SplitSeq(cmd.options["assignment"], ",") {
		assignment.Append(cmd.list(list)...)
	}
	return assignment
}

// configs returns the options that have a dot in their name.
func (cmd command) configs() map[string]string {
	configs := map[string]string{}
	for key, value := range cmd.options {
		if strings.Contains(key, ".") {
			configs[key] = value
		}
	}
	return configs
}

func (cmd command) createRequest() *api.CreateTopicsRequest {
	req := &api.CreateTopicsRequest{ValidateOnly: cmd.has("validate")}
	for _, name := range cmd.topicNames() {
		req.Topics = append(req.Topics, &api.NewTopic{
			Name:       name,
			Id:         cmd.topicID(name),
			Partitions: cmd.number("partitions", -1),
			Replicas:   cmd.number("replicas", -1),
			Assignment: cmd.assignment(),
			Configs:    cmd.configs(),
			Uneven:     cmd.has("uneven"),
		})
	}
	return req
}

func (cmd command) growRequest() *api.GrowTopicsRequest {
	req := &api.GrowTopicsRequest{ValidateOnly: cmd.has("validate"), Ticket: &api.Ticket{Retry: cmd.has("retry")}}
	for _, name := range cmd.topicNames() {
		req.Topics = append(req.Topics, &api.Growth{
			Topic:      &api.TopicRef{Name: name},
			Partitions: cmd.number("partitions", -1),
			Assignment: cmd.assignment(),
		})
	}
	return req
}

func (cmd command) configureRequest() *api.ConfigureTopicsRequest {
	req := &api.ConfigureTopicsRequest{ValidateOnly: cmd.has("validate")}
	for _, name := range cmd.topicNames() {
		change := &api.ConfigChange{
			Topic:   &api.TopicRef{Name: name},
			Unset:   strings.Fields(cmd.options["unset"]),
			Replace: cmd.has("replace"),
		}
		switch {
		case cmd.has("append"):
			change.Append = cmd.configs()
		case cmd.has("subtract"):
			change.Subtract = cmd.configs()
		default:
			change.Set = cmd.configs()
		}
		req.Topics = append(req.Topics, change)
	}
	return req
}

func (cmd command) deleteRequest() *api.DeleteTopicsRequest {
	req := &api.DeleteTopicsRequest{Retry: cmd.has("retry")}
	for _, name := range cmd.topicNames() {
		req.Ids = append(req.Ids, cmd.topicID(name))
	}
	return req
}

func (cmd command) reassignRequest() *api.ReassignRequest {
	req := &api.ReassignRequest{KeepReplicationFactor: cmd.has("keep-factor"), Exclusive: cmd.has("exclusive")}
	for _, word := range cmd.words {
		name, index := cmd.partition(word)
		req.Moves = append(req.Moves, &api.Move{
			Topic:     name,
			Partition: index,
			Replicas:  cmd.list(cmd.options["to"]),
			Cancel:    cmd.has("cancel"),
		})
	}
	return req
}

// runAlter asks for an ISR as the leader would, with current epochs, unless options say otherwise.
func (c *cluster) runAlter(d *rules.Decision, cmd command) []string {
	name, _ := cmd.partition(cmd.words[0])
	asked := &api.TopicISRs{TopicId: idOf(name), Isrs: &api.Assignment{}}
	req := &api.AlterPartitionsRequest{Topics: []*api.TopicISRs{asked}}
	for _, word := range cmd.words {
		_, index := cmd.partition(word)
		// A partition that does not exist is asked for by broker 1.
		p := metadata.Partition{Replicas: []int32{1}}
		if t := c.img.Topic(name); t != nil && index < t.Count {
			p, _ = t.Partition(index)
		}
		req.Broker = cmd.number("by", p.Leader())
		asked.Partitions = append(asked.Partitions, index)
		asked.LeaderEpochs = append(asked.LeaderEpochs, cmd.number("leader-epoch", p.LeaderEpoch))
		asked.PartitionEpochs = append(asked.PartitionEpochs, cmd.number("partition-epoch", p.PartitionEpoch))
		asked.Isrs.Append(cmd.list(cmd.options["isr"])...)
	}
	req.BrokerEpoch = c.brokerEpoch(cmd, req.Broker)
	if cmd.has("member-epoch") {
		idAndEpoch := cmd.list(cmd.options["member-epoch"])
		req.MemberEpochs = map[int32]int64{idAndEpoch[0]: int64(idAndEpoch[1])}
	}

	reply := d.AlterPartitions(req)
	out := refusals(reply.Result)
	for _, code := range reply.Codes {
		if code != api.NoError {
			out = append(out, codeText(code))
		}
	}
	return out
}

func runElect(d *rules.Decision, cmd command) []string {
	req := &api.ElectRequest{Unclean: cmd.has("unclean"), All: len(cmd.words) == 0}
	for _, word := range cmd.words {
		name, index := cmd.partition(word)
		req.Topics = append(req.Topics, &api.TopicPartitions{Topic: name, Partitions: []int32{index}})
	}

	var out []string
	for _, t := range d.Elect(req) {
		for i, index := range t.Partitions {
			out = append(out, fmt.Sprintf("%s/%d %s", t.Topic, index, codeText(t.Codes[i])))
		}
	}
	return out
}
