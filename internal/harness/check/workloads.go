package check

// This file says what a run's clients do.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// contenders is how many clients change the same topics.
	contenders = 6
	// They contend for a few names at a time, and take up a new one every so often. That keeps
	// the unknown outcomes on each name few, and the search for a linearization is exponential in them.
	contendedNames = 3
	nameInterval   = 3 * time.Second
	mostPartitions = 12
)

// A workload is what one client does until its context ends.
type workload func(*client, context.Context)

// startClients runs a client for each workload. stop ends them all, and waits for that.
func (r *run) startClients(ctx context.Context) (stop func(), err error) {
	keep := func(c *client, ctx context.Context) { c.keepTopics(ctx, &r.keptTopics) }
	workloads := []workload{keep, (*client).movePartitions, (*client).watchBrokers}
	for range contenders {
		workloads = append(workloads, (*client).contend)
	}

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop = func() {
		cancel()
		running.Wait()
	}
	for id, work := range workloads {
		c, err := r.newClient(id)
		if err != nil {
			stop()
			return nil, err
		}
		running.Go(func() {
			defer c.admin.Close()
			work(c, ctx)
		})
	}
	return stop, nil
}

func (r *run) newClient(id int) (*client, error) {
	connection, err := admin.New(r.nodes.Spec)
	if err != nil {
		return nil, err
	}
	// Half of the clients never send a change again, so that the history has unknown outcomes as well as retries.
	connection.Once = id%2 == 1
	return &client{
		id:      id,
		admin:   connection,
		random:  rand.New(rand.NewPCG(uint64(r.job.Seed), uint64(id)+1)),
		brokers: r.nodes.Spec.IDs(spec.RoleBroker),
		timeout: r.callTimeout(),
		history: &r.evidence.history,
		epochs:  &r.evidence.epochs,
		ids:     map[string]metadata.TopicID{},
		known:   map[string]topic{},
	}, nil
}

// contend changes and reads the names that the other clients are using.
func (c *client) contend(ctx context.Context) {
	began := time.Now()
	for c.rest(ctx) {
		oldest := int(time.Since(began) / nameInterval)
		name := fmt.Sprintf("contended-%d", oldest+c.random.IntN(contendedNames))
		v, argument := c.drawOperation(c.known[name])
		c.call(ctx, v, name, argument)
	}
}

// drawOperation chooses what to do with a name, given what it held when the client last knew.
func (c *client) drawOperation(known topic) (verb, topic) {
	roll := c.random.IntN(12)
	switch {
	case roll < 4:
		return read, topic{}
	case roll < 5 || known.ID == "":
		return create, c.newTopic(1 + c.random.Int32N(4))
	case roll < 6 || known.Partitions >= mostPartitions:
		return remove, topic{ID: known.ID}
	case roll < 8:
		return grow, topic{ID: known.ID, Partitions: known.Partitions + 1 + c.random.Int32N(2)}
	case roll < 10:
		return appendItem, topic{ID: known.ID, Config: c.newValue()}
	}
	return setConfig, topic{ID: known.ID, Config: c.newValue()}
}

// keepTopics makes changes that nothing overwrites, so that the loss of any one of them shows at the end.
// It counts the topics that it has created, configured and read back.
func (c *client) keepTopics(ctx context.Context, count *wait.Value[int]) {
	kept := 0
	for n := 0; c.rest(ctx); n++ {
		if c.keepTopic(ctx, fmt.Sprintf("kept-%d", n)) {
			kept++
			count.Set(kept)
		}
	}
}

// keepTopic says whether all its calls have succeeded.
func (c *client) keepTopic(ctx context.Context, name string) bool {
	created := c.newTopic(1)
	if !c.call(ctx, create, name, created) {
		return false
	}
	if !c.rest(ctx) {
		return false
	}
	if !c.call(ctx, setConfig, name, topic{ID: created.ID, Config: c.newValue()}) {
		return false
	}
	return c.call(ctx, read, name, topic{})
}

// movePartitions reads every partition's epochs, and makes them rise with reassignments and elections.
// Neither is in the history, so their outcomes do not matter.
func (c *client) movePartitions(ctx context.Context) {
	for wait.For(ctx, 3*longestPause) {
		c.movePartition(ctx)
	}
}

func (c *client) movePartition(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	image, err := c.readImage(ctx, &api.ReadRequest{AllTopics: true})
	if err != nil || image.TopicCount() == 0 {
		return
	}

	chosen := image.TopicsByName()[c.random.IntN(image.TopicCount())]
	move := &api.Move{Topic: chosen.Name, Partition: c.random.Int32N(chosen.Count)}
	order := c.random.Perm(len(c.brokers))
	for _, i := range order[:c.drawReplicas()] {
		move.Replicas = append(move.Replicas, c.brokers[i])
	}
	_, _ = c.admin.Reassign(ctx, &api.ReassignRequest{Moves: []*api.Move{move}})
	if c.random.IntN(4) == 0 {
		_, _ = c.admin.Elect(ctx, &api.ElectRequest{All: true})
	}
}

// watchBrokers tests the controller epoch that each run of a broker obeys, and the epoch of its image.
func (c *client) watchBrokers(ctx context.Context) {
	for wait.For(ctx, longestPause) {
		c.askBrokers(ctx)
	}
}

func (c *client) askBrokers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestPause)
	defer cancel()
	asked := clock.Now()
	for id, reply := range c.admin.Statuses(ctx, c.brokers, &api.StatusRequest{}) {
		broker := reply.Broker
		who := fmt.Sprintf("run %x of broker %d", broker.GetHost().GetIncarnation(), id)
		c.epochs.see(asked, "the controller epoch known to "+who, broker.GetControllerEpoch())
		c.epochs.see(asked, "the epoch of the image of "+who, broker.GetImage().GetPosition().GetEpoch())
	}
}
