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
	wrote  string // a script's last batch: a letter for each record's key, and a space between groups
}

// A fataler is a test, a benchmark or a property's run.
type fataler interface {
	Fatalf(format string, args ...any)
}

func newCluster(t fataler) *cluster {
	c := &cluster{t: t, img: metadata.NewImage(), policy: rules.Policy{MaxPartitions: 10_000_000, MaxPartitionsPerRequest: 1_000_000}}
	c.commit(func(d *rules.Decision) { d.Claim(clusterID) })
	return c
}

func (c *cluster) batch(rule func(*rules.Decision)) *metadata.Batch {
	d := rules.Decide(c.img, c.policy)
	rule(d)
	return d.Batch()
}

func (c *cluster) commit(rule func(*rules.Decision)) *metadata.Batch {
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
	img, err := metadata.ReadSnapshot(metadata.SnapshotUpdate(backend.Position{}, c.img.Snapshot()).Bytes())
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return &cluster{t: c.t, img: img, policy: c.policy}
}

// start registers and unfences the first run of a broker.
func (c *cluster) start(id int32, rack string) {
	c.commit(func(d *rules.Decision) {
		d.Register(&api.RegisterRequest{ClusterId: clusterID, Broker: id, Incarnation: 1, Rack: rack})
	})
	c.commit(c.heartbeat(id, false))
}

func (c *cluster) heartbeat(id int32, shutdown bool) func(*rules.Decision) {
	b, _ := c.img.Broker(id)
	return func(d *rules.Decision) {
		d.Heartbeat(&api.HeartbeatRequest{Broker: id, BrokerEpoch: b.Epoch, WantShutdown: shutdown}, rules.Contact{Alive: true})
	}
}

func expire(id int32) func(*rules.Decision) {
	return func(d *rules.Decision) { d.Expire(backend.Member{ID: id, Incarnation: 1}) }
}

func (c *cluster) create(name string, partitions, replicas int) func(*rules.Decision) {
	return func(d *rules.Decision) {
		topic := &api.NewTopic{Name: name, Id: idOf(name), Partitions: int32(partitions), Replicas: int32(replicas)}
		if results := d.CreateTopics(&api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}}); results[0] != nil {
			c.t.Fatalf("%v", results[0].Err())
		}
	}
}

// fiveBrokers returns a cluster whose partitions have 3 replicas.
func fiveBrokers(t fataler, topics, partitionsEach int) *cluster {
	c := newCluster(t)
	for id := int32(1); id <= 5; id++ {
		c.start(id, "")
	}
	for n := range topics {
		c.commit(c.create(fmt.Sprint("topic-", n), partitionsEach, 3))
	}
	return c
}
