package own

import (
	"context"
	"sync"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/host"
)

// ZombieTopic is the topic that a frozen controller is about to create.
const ZombieTopic = "decided-by-a-zombie"

// freeze has the controller stop itself with a write in hand. Unless others are writing, that write is
// the creation of ZombieTopic, and a trial's verification then fails if the topic exists.
func (c *Cluster) freeze(ctx context.Context, name string) error {
	client, err := admin.New(c.Spec)
	if err != nil {
		return err
	}
	defer client.Close()
	// A retry would have the successor create the topic.
	client.Once = true

	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if limit := c.test.shape.WaitLimit; limit > 0 {
		ctx, cancel = context.WithTimeout(ctx, limit/10)
		defer cancel()
	}

	if err := client.Freeze(ctx, c.Member(name).IDs[0]); err != nil {
		return err
	}
	if !c.test.shape.Busy {
		topic := &api.NewTopic{Name: ZombieTopic, Partitions: 1, Replicas: 1}
		writer.Go(func() {
			// The controller freezes before it can answer.
			_, _ = client.CreateTopics(ctx, &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}})
		})
	}
	return c.Await(ctx, host.Paused, name)
}
