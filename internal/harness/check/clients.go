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

// longestPause, between two calls of a client, bounds the load.
const longestPause = 150 * time.Millisecond

// A client makes one call at a time, and records it.
type client struct {
	id      int
	admin   *admin.Client
	random  *rand.Rand
	brokers []int32
	timeout time.Duration
	// history and epochs are shared by all clients.
	history *history
	epochs  *highWater

	// ids has each topic id that the client has met, by its text.
	ids map[string]metadata.TopicID
	// known has what the client last knew each name to hold, which is often out of date.
	known map[string]topic
	// values counts the config values that it has made up.
	values int
}

// rest pauses between two calls, and says whether to go on.
func (c *client) rest(ctx context.Context) bool {
	return wait.For(ctx, time.Duration(c.random.Int64N(int64(longestPause))))
}

func (c *client) newTopic(partitions int32) topic {
	id := metadata.NewTopicID()
	c.ids[id.String()] = id
	return topic{ID: id.String(), Partitions: partitions}
}

// newValue returns a config value that no other operation has.
func (c *client) newValue() string {
	c.values++
	return fmt.Sprintf("%d:%d", c.values, c.id)
}

func (c *client) drawReplicas() int { return 1 + c.random.IntN(min(3, len(c.brokers))) }

// call makes and records one operation, and says whether it succeeded.
func (c *client) call(ctx context.Context, v verb, name string, argument topic) bool {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()

	op := operation{Client: c.id, Retries: !c.admin.Once, Verb: v, Name: name, Topic: argument, Call: clock.Now()}
	var err error
	if v == read {
		op.Topic, err = c.readTopic(ctx, name)
	} else {
		err = c.change(ctx, op)
	}
	op.Return = clock.Now()
	op.setOutcome(err)

	c.history.add(op)
	if err != nil {
		return false
	}
	c.learnFrom(op)
	return true
}

func (op *operation) setOutcome(err error) {
	refusal, isRefusal := errors.AsType[*api.Refusal](err)
	switch {
	case err == nil:
		op.Outcome = succeeded
	case isRefusal:
		op.Outcome = refused
		op.Code = refusal.Code
	case errors.Is(err, admin.ErrUnknownOutcome):
		op.Outcome = unknown
		op.Error = err.Error()
	default:
		op.Outcome = failed
		op.Error = err.Error()
	}
}

// learnFrom notes the id and the size that a name has after an operation which succeeded.
func (c *client) learnFrom(op operation) {
	switch op.Verb {
	case remove:
		delete(c.known, op.Name)
	case read, create, grow:
		c.known[op.Name] = op.Topic
	}
}

func (c *client) readTopic(ctx context.Context, name string) (topic, error) {
	image, err := c.readImage(ctx, &api.ReadRequest{Topics: []string{name}})
	if err != nil {
		return topic{}, err
	}
	if t := image.Topic(name); t != nil {
		c.ids[t.ID.String()] = t.ID
	}
	return topicIn(image, name), nil
}

// readImage reads from the active controller, and tests the epochs in the answer.
func (c *client) readImage(ctx context.Context, request *api.ReadRequest) (*metadata.Image, error) {
	asked := clock.Now()
	image, at, err := c.admin.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	c.epochs.see(asked, controllerEpoch, at.Epoch)
	c.epochs.seeImage(asked, image)
	return image, nil
}

func (c *client) change(ctx context.Context, op operation) error {
	results, err := c.send(ctx, op)
	if err != nil {
		return err
	}
	return results.Err()
}

func (c *client) send(ctx context.Context, op operation) (*api.Results, error) {
	id := c.ids[op.Topic.ID]
	ref := &api.TopicRef{Id: id[:]}
	config := map[string]string{configKey: op.Topic.Config}
	switch op.Verb {
	case create:
		t := &api.NewTopic{Name: op.Name, Id: id[:], Partitions: op.Topic.Partitions, Replicas: int32(c.drawReplicas())}
		return c.admin.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{t}})
	case remove:
		return c.admin.DeleteTopics(ctx, id)
	case grow:
		growth := &api.Growth{Topic: ref, Partitions: op.Topic.Partitions}
		return c.admin.GrowTopics(ctx, &api.GrowTopicsRequest{Topics: []*api.Growth{growth}})
	case setConfig:
		return c.configure(ctx, &api.ConfigChange{Topic: ref, Set: config})
	case appendItem:
		return c.configure(ctx, &api.ConfigChange{Topic: ref, Append: config})
	}
	return nil, fmt.Errorf("%q is no change", op.Verb)
}

func (c *client) configure(ctx context.Context, change *api.ConfigChange) (*api.Results, error) {
	return c.admin.ConfigureTopics(ctx, &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{change}})
}
