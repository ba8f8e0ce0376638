package check

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// longestPause, between two calls of a client, bounds the load.
	longestPause = 150 * time.Millisecond
	// The clients contend for a few names at a time, and take up a new one every so often. That keeps
	// the unknown outcomes on each name few, and the search for a linearization is exponential in them.
	contendedNames = 3
	nameInterval   = 3 * time.Second
	mostPartitions = 12
)

// A client makes one call at a time, and records it.
type client struct {
	id      int
	admin   *admin.Client
	random  *rand.Rand
	brokers []int32
	timeout time.Duration
	history *history
	epochs  *highWater

	ids    map[string]metadata.TopicID // by how they print
	known  map[string]topic            // by name, and often out of date
	values int
}

func (c *client) rest(ctx context.Context) bool {
	return wait.For(ctx, time.Duration(c.random.Int64N(int64(longestPause))))
}

// contend changes and reads the names that the other clients are using.
func (c *client) contend(ctx context.Context) {
	for began := time.Now(); c.rest(ctx); {
		name := fmt.Sprint("contended-", int(time.Since(began)/nameInterval)+c.random.IntN(contendedNames))
		switch t, n := c.known[name], c.random.IntN(12); {
		case n < 4:
			c.call(ctx, read, name, topic{})
		case n < 5 || t.ID == "":
			c.call(ctx, create, name, c.newTopic(1+c.random.Int32N(4)))
		case n < 6 || t.Partitions >= mostPartitions:
			c.call(ctx, remove, name, topic{ID: t.ID})
		case n < 8:
			c.call(ctx, grow, name, topic{ID: t.ID, Partitions: t.Partitions + 1 + c.random.Int32N(2)})
		case n < 10:
			c.call(ctx, appendItem, name, topic{ID: t.ID, Config: c.newValue()})
		default:
			c.call(ctx, setConfig, name, topic{ID: t.ID, Config: c.newValue()})
		}
	}
}

// keep makes changes that nothing overwrites, so that the loss of any one of them shows at the end.
// It counts the topics that it has created, configured and read back.
func (c *client) keep(ctx context.Context, progress *wait.Value[int]) {
	for n, kept := 0, 0; c.rest(ctx); n++ {
		name, t := fmt.Sprint("kept-", n), c.newTopic(1)
		if c.call(ctx, create, name, t) && c.rest(ctx) &&
			c.call(ctx, setConfig, name, topic{ID: t.ID, Config: c.newValue()}) && c.call(ctx, read, name, topic{}) {
			kept++
			progress.Set(kept)
		}
	}
}

func (c *client) newTopic(partitions int32) topic {
	id := metadata.NewTopicID()
	c.ids[id.String()] = id
	return topic{ID: id.String(), Partitions: partitions}
}

func (c *client) newValue() string {
	c.values++
	return fmt.Sprint(c.values, ":", c.id)
}

// call makes and records one operation, and says whether it succeeded.
func (c *client) call(ctx context.Context, v verb, name string, t topic) bool {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	op := operation{Client: c.id, Retries: !c.admin.Once, Verb: v, Name: name, Topic: t, Call: clock.Now(), Outcome: succeeded}
	var err error
	if v == read {
		op.Topic, err = c.read(ctx, name)
	} else {
		err = c.change(ctx, op)
	}
	op.Return = clock.Now()

	switch refusal, isRefusal := errors.AsType[*api.Refusal](err); {
	case isRefusal:
		op.Outcome, op.Code = refused, refusal.Code
	case errors.Is(err, admin.ErrUnknownOutcome):
		op.Outcome, op.Error = unknown, err.Error()
	case err != nil:
		op.Outcome, op.Error = failed, err.Error()
	case v == remove:
		delete(c.known, name)
	case v != setConfig && v != appendItem:
		c.known[name] = op.Topic
	}
	c.history.add(op)
	return err == nil
}

func (c *client) read(ctx context.Context, name string) (topic, error) {
	img, err := c.look(ctx, &api.ReadRequest{Topics: []string{name}})
	if err != nil {
		return topic{}, err
	}
	if t := img.Topic(name); t != nil {
		c.ids[t.ID.String()] = t.ID
	}
	return topicIn(img, name), nil
}

// look reads from the active controller, and tests the epochs in the answer.
func (c *client) look(ctx context.Context, req *api.ReadRequest) (*metadata.Image, error) {
	asked := clock.Now()
	img, at, err := c.admin.Read(ctx, req)
	if err == nil {
		c.epochs.see(asked, controllerEpoch, at.Epoch)
		c.epochs.seeImage(asked, img)
	}
	return img, err
}

func (c *client) change(ctx context.Context, op operation) (err error) {
	id := c.ids[op.Topic.ID]
	ref := &api.TopicRef{Id: id[:]}
	var results *api.Results
	switch op.Verb {
	case create:
		t := &api.NewTopic{Name: op.Name, Id: id[:], Partitions: op.Topic.Partitions, Replicas: int32(c.replicas())}
		results, err = c.admin.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{t}})
	case remove:
		results, err = c.admin.DeleteTopics(ctx, id)
	case grow:
		results, err = c.admin.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: []*api.Growth{{Topic: ref, Partitions: op.Topic.Partitions}}})
	case setConfig:
		change := &api.ConfigChange{Topic: ref, Set: map[string]string{configKey: op.Topic.Config}}
		results, err = c.admin.ConfigureTopics(ctx, &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{change}})
	case appendItem:
		change := &api.ConfigChange{Topic: ref, Append: map[string]string{configKey: op.Topic.Config}}
		results, err = c.admin.ConfigureTopics(ctx, &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{change}})
	}
	if err != nil {
		return err
	}
	return results.Err()
}

func (c *client) replicas() int { return 1 + c.random.IntN(min(3, len(c.brokers))) }

// stir reads every partition's epochs, and makes them rise with reassignments and elections.
// Neither is in the history, so their outcomes do not matter.
func (c *client) stir(ctx context.Context) {
	for wait.For(ctx, 3*longestPause) {
		call, cancel := context.WithTimeout(ctx, c.timeout)
		if img, err := c.look(call, &api.ReadRequest{AllTopics: true}); err == nil && img.TopicCount() > 0 {
			t := img.TopicsByName()[c.random.IntN(img.TopicCount())]
			move := &api.Move{Topic: t.Name, Partition: c.random.Int32N(t.Count)}
			for _, i := range c.random.Perm(len(c.brokers))[:c.replicas()] {
				move.Replicas = append(move.Replicas, c.brokers[i])
			}
			_, _ = c.admin.Reassign(call, &api.ReassignRequest{Moves: []*api.Move{move}})
			if c.random.IntN(4) == 0 {
				_, _ = c.admin.Elect(call, &api.ElectRequest{All: true})
			}
		}
		cancel()
	}
}

// watchBrokers tests the controller epoch that each run of a broker obeys, and that of its image.
func (c *client) watchBrokers(ctx context.Context) {
	for wait.For(ctx, longestPause) {
		call, cancel := context.WithTimeout(ctx, longestPause)
		asked := clock.Now()
		for id, reply := range c.admin.Statuses(call, c.brokers, &api.StatusRequest{}) {
			who := fmt.Sprintf("run %x of broker %d", reply.Broker.GetHost().GetIncarnation(), id)
			c.epochs.see(asked, "the controller epoch known to "+who, reply.Broker.GetControllerEpoch())
			c.epochs.see(asked, "the epoch of the image of "+who, reply.Broker.GetImage().GetPosition().GetEpoch())
		}
		cancel()
	}
}
