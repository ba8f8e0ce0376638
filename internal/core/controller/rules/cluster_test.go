package rules_test

import (
	"fmt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
)

const clusterID = "test"

// A cluster is an image to which each decision is applied at once.
type cluster struct {
	t      fataler
	img    *metadata.Image
	policy rules.Policy
	// lastBatch is the outline of the last batch that a script has written.
	lastBatch string
}

// A fataler is a test, a benchmark or one run of a property.
type fataler interface {
	Fatalf(format string, args ...any)
}

func newCluster(t fataler) *cluster {
	c := &cluster{
		t:      t,
		img:    metadata.NewImage(),
		policy: rules.Policy{MaxPartitions: 10_000_000, MaxPartitionsPerRequest: 1_000_000},
	}
	c.commit(func(d *rules.Decision) { d.BeginTerm(clusterID) })
	return c
}

// fiveBrokers returns a cluster of the active brokers 1 to 5, whose partitions have 3 replicas.
func fiveBrokers(t fataler, topics, partitionsEach int) *cluster {
	c := newCluster(t)
	c.start(1, 2, 3, 4, 5)
	for n := range topics {
		c.commit(c.create(fmt.Sprint("topic-", n), partitionsEach, 3))
	}
	return c
}

// batch runs a rule, and leaves the image as it is.
func (c *cluster) batch(rule rules.Rule) *metadata.Batch {
	d := rules.Decide(c.img, c.policy)
	rule(d)
	return d.Batch()
}

// commit runs a rule, and applies its records.
func (c *cluster) commit(rule rules.Rule) *metadata.Batch {
	b := c.batch(rule)
	c.apply(b.Chunks())
	return b
}

func (c *cluster) apply(chunks [][]byte) {
	for _, chunk := range chunks {
		if err := c.img.Apply(chunk); err != nil {
			c.t.Fatalf("%v", err)
		}
	}
}

func (c *cluster) clone() *cluster {
	snapshot := metadata.SnapshotUpdate(backend.Position{}, c.img.Snapshot())
	img, err := metadata.ReadSnapshot(snapshot.Bytes())
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return &cluster{t: c.t, img: img, policy: c.policy}
}

// start registers and unfences the first incarnation of each broker.
func (c *cluster) start(ids ...int32) {
	for _, id := range ids {
		c.commit(func(d *rules.Decision) {
			d.Register(&api.RegisterRequest{ClusterId: clusterID, Broker: id, Incarnation: 1})
		})
		c.commit(c.unfence(id))
	}
}

func (c *cluster) unfence(id int32) rules.Rule {
	return c.heartbeat(&api.HeartbeatRequest{Broker: id}, rules.Contact{Alive: true})
}

// shutDown asks for a controlled shutdown of which the broker's peers have yet to hear.
func (c *cluster) shutDown(id int32) rules.Rule {
	return c.heartbeat(&api.HeartbeatRequest{Broker: id, WantShutdown: true}, rules.Contact{Alive: true})
}

// release asks for a controlled shutdown again, once the broker's peers have caught up.
func (c *cluster) release(id int32) rules.Rule {
	contact := rules.Contact{Alive: true, PeersCaughtUp: true}
	return c.heartbeat(&api.HeartbeatRequest{Broker: id, WantShutdown: true}, contact)
}

// heartbeat gives a request the broker's present epoch.
func (c *cluster) heartbeat(req *api.HeartbeatRequest, contact rules.Contact) rules.Rule {
	b, _ := c.img.Broker(req.Broker)
	req.BrokerEpoch = b.Epoch
	return func(d *rules.Decision) { d.Heartbeat(req, contact) }
}

func expire(id int32) rules.Rule {
	return func(d *rules.Decision) { d.Expire(backend.Member{ID: id, Incarnation: 1}) }
}

func unregister(id int32) rules.Rule {
	return func(d *rules.Decision) { d.Unregister(id) }
}

func (c *cluster) create(name string, partitions, replicas int) rules.Rule {
	return func(d *rules.Decision) {
		topic := &api.NewTopic{Name: name, Id: idOf(name), Partitions: int32(partitions), Replicas: int32(replicas)}
		results := d.CreateTopics(&api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}})
		if err := results[0].Err(); err != nil {
			c.t.Fatalf("%v", err)
		}
	}
}

// idOf makes a topic id of a word. A topic's id is that of its name, unless a script says otherwise.
func idOf(word string) []byte { return fmt.Appendf(nil, "%16.16s", word) }
