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
func (c *cluster) run(cmd command) (out []string) {
	switch cmd.verb {
	case "brokers":
		for _, id := range cmd.words {
			c.start(cmd.atoi(id), "")
		}
	case "policy":
		c.policy.UncleanElection = cmd.has("unclean")
		c.policy.MaxPartitions, c.policy.MaxPartitionsPerRequest = int(cmd.number("total", 1000)), int(cmd.number("request", 1000))
	case "show", "describe":
		out = c.show(cmd.words[0], cmd.verb == "describe")
	case "status":
		for _, b := range c.img.Brokers() {
			out = append(out, fmt.Sprintf("%d epoch=%d %s", b.ID, b.Epoch, b.State()))
		}
	case "configs":
		out = append(out, fmt.Sprint(c.img.Topic(cmd.words[0]).Configs))
	case "wrote":
		out = append(out, cmp.Or(c.wrote, "nothing"))
	default:
		b := c.batch(func(d *rules.Decision) { out = c.decide(d, cmd) })
		c.wrote = outline(b)
		c.apply(b.Chunks())
	}
	return out
}

func outline(b *metadata.Batch) string {
	var letters []byte
	for group := range b.Groups() {
		for e := range group {
			letters = append(letters, e.Key[0])
		}
		letters = append(letters, ' ')
	}
	return strings.TrimSpace(string(letters))
}

func (c *cluster) decide(d *rules.Decision, cmd command) []string {
	switch cmd.verb {
	case "claim":
		return refusals(d.Claim(cmd.words[0]))
	case "register", "heartbeat", "expire", "unregister":
		return c.decideOnBroker(d, cmd)
	case "create", "grow", "delete", "configure":
		return refusals(decideOnTopics(d, cmd)...)
	case "alter":
		return c.alter(d, cmd)
	case "reassign":
		req := api.ReassignRequest{KeepReplicationFactor: cmd.has("keep-factor"), Exclusive: cmd.has("exclusive")}
		for _, word := range cmd.words {
			name, index := cmd.partition(word)
			req.Moves = append(req.Moves, &api.Move{Topic: name, Partition: index, Replicas: cmd.list(cmd.options["to"]), Cancel: cmd.has("cancel")})
		}
		return refusals(d.Reassign(&req)...)
	case "elect":
		return elect(d, cmd)
	case "maintain":
		d.Maintain(cmd.has("rebalance"))
	default:
		c.t.Fatalf("unknown command %q", cmd.verb)
	}
	return nil
}

func code(n int32) string { return fmt.Sprint(n, " ", api.CodeName(n)) }

func refusals(results ...*api.Result) (out []string) {
	for _, r := range results {
		if r.GetCode() != 0 {
			out = append(out, code(r.Code))
		}
	}
	return out
}

func (c *cluster) decideOnBroker(d *rules.Decision, cmd command) []string {
	id := cmd.atoi(cmd.words[0])
	b, _ := c.img.Broker(id)
	run := uint64(cmd.number("run", 1))
	switch cmd.verb {
	case "register":
		reply := d.Register(&api.RegisterRequest{ClusterId: cmp.Or(cmd.options["cluster"], clusterID), Broker: id, Incarnation: run})
		if reply.Result == nil {
			return []string{fmt.Sprint("epoch=", reply.BrokerEpoch)}
		}
		return refusals(reply.Result)
	case "heartbeat":
		req := &api.HeartbeatRequest{Broker: id, BrokerEpoch: int64(cmd.number("epoch", int32(b.Epoch))), WantShutdown: cmd.has("shutdown")}
		reply := d.Heartbeat(req, rules.Contact{Alive: !cmd.has("sessionless"), DrainSeen: cmd.has("seen")})
		if reply.ShouldShutdown {
			return []string{"may stop"}
		}
		return refusals(reply.Result)
	case "expire":
		d.Expire(backend.Member{ID: id, Incarnation: run})
		return nil
	}
	return refusals(d.Unregister(id))
}

// idOf makes a topic id of a word. A topic's id is that of its name, unless a script says otherwise.
func idOf(word string) []byte { return fmt.Appendf(nil, "%16.16s", word) }

func decideOnTopics(d *rules.Decision, cmd command) []*api.Result {
	var assignment *api.Assignment
	if cmd.has("assignment") {
		assignment = &api.Assignment{}
		for list := range strings.SplitSeq(cmd.options["assignment"], ",") {
			assignment.Append(cmd.list(list)...)
		}
	}
	configs := map[string]string{}
	for key, value := range cmd.options {
		if strings.Contains(key, ".") {
			configs[key] = value
		}
	}
	validate, retry := cmd.has("validate"), cmd.has("retry")
	create, remove := &api.CreateTopicsRequest{ValidateOnly: validate}, &api.DeleteTopicsRequest{Retry: retry}
	grow, configure := &api.GrowTopicsRequest{ValidateOnly: validate}, &api.ConfigureTopicsRequest{ValidateOnly: validate}
	grow.Ticket = &api.Ticket{Retry: retry}
	for _, name := range cmd.words {
		name += strings.Repeat("x", int(cmd.number("pad", 0)))
		id, ref, partitions := idOf(cmp.Or(cmd.options["id"], name)), &api.TopicRef{Name: name}, cmd.number("partitions", -1)
		create.Topics = append(create.Topics, &api.NewTopic{
			Name: name, Id: id, Partitions: partitions, Replicas: cmd.number("replicas", -1), Assignment: assignment, Configs: configs, Uneven: cmd.has("uneven"),
		})
		grow.Topics = append(grow.Topics, &api.Growth{Topic: ref, Partitions: partitions, Assignment: assignment})
		change := &api.ConfigChange{Topic: ref, Unset: strings.Fields(cmd.options["unset"]), Replace: cmd.has("replace")}
		switch {
		case cmd.has("append"):
			change.Append = configs
		case cmd.has("subtract"):
			change.Subtract = configs
		default:
			change.Set = configs
		}
		configure.Topics = append(configure.Topics, change)
		remove.Ids = append(remove.Ids, id)
	}
	switch cmd.verb {
	case "create":
		return d.CreateTopics(create)
	case "grow":
		return d.GrowTopics(grow)
	case "configure":
		return d.ConfigureTopics(configure)
	}
	return d.DeleteTopics(remove)
}

// alter asks for an ISR as the leader would, with current epochs, unless options say otherwise.
func (c *cluster) alter(d *rules.Decision, cmd command) []string {
	name, _ := cmd.partition(cmd.words[0])
	asked := &api.TopicISRs{TopicId: idOf(name), Isrs: &api.Assignment{}}
	req := &api.AlterPartitionsRequest{Topics: []*api.TopicISRs{asked}}
	for _, word := range cmd.words {
		_, index := cmd.partition(word)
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
	sender, _ := c.img.Broker(req.Broker)
	req.BrokerEpoch = int64(cmd.number("epoch", int32(sender.Epoch)))
	if known := cmd.list(cmd.options["member-epoch"]); known != nil {
		req.MemberEpochs = map[int32]int64{known[0]: int64(known[1])}
	}
	reply := d.AlterPartitions(req)
	out := refusals(reply.Result)
	for _, n := range reply.Codes {
		out = append(out, refusals(&api.Result{Code: n})...)
	}
	return out
}

func elect(d *rules.Decision, cmd command) (out []string) {
	req := &api.ElectRequest{Unclean: cmd.has("unclean"), All: len(cmd.words) == 0}
	for _, word := range cmd.words {
		name, index := cmd.partition(word)
		req.Topics = append(req.Topics, &api.TopicPartitions{Topic: name, Partitions: []int32{index}})
	}
	for _, t := range d.Elect(req) {
		for i, index := range t.Partitions {
			out = append(out, fmt.Sprintf("%s/%d %s", t.Topic, index, code(t.Codes[i])))
		}
	}
	return out
}

func (c *cluster) show(name string, whole bool) (out []string) {
	t := c.img.Topic(name)
	if t == nil {
		return []string{"no such topic"}
	}
	for index, p := range t.Partitions() {
		list := func(s metadata.Set) string {
			return strings.ReplaceAll(strings.Trim(fmt.Sprint(p.Brokers(s)), "[]"), " ", ":")
		}
		line := fmt.Sprintf("%s/%d leader=%s isr=%s", name, index, strings.Replace(fmt.Sprint(p.Leader()), "-1", "none", 1), list(p.ISR))
		if whole {
			line += fmt.Sprintf(" replicas=%s leader-epoch=%d partition-epoch=%d", list(p.All()), p.LeaderEpoch, p.PartitionEpoch)
		}
		if p.Moving() {
			line += fmt.Sprintf(" adding=%s removing=%s", list(p.Adding), list(p.Removing))
		}
		out = append(out, line)
	}
	return out
}
