package clients

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/wait"
)

// watch keeps asking one broker for metadata. Unlike the writes, it has one request out at a time:
// a stalled request hides nothing, since the broker's last view counts until the next arrives.
func (c *Clients) watch(ctx context.Context, index int, broker *kgo.Broker) {
	// The brokers are asked in turn, so that the requests do not come in bursts.
	stagger := c.plan.ViewInterval * time.Duration(index+1) / time.Duration(len(c.plan.Brokers)+1)
	wait.For(ctx, stagger)

	tick := time.NewTicker(c.plan.ViewInterval)
	defer tick.Stop()
	for n := 0; ; n++ {
		topics := c.plan.Slices[n%len(c.plan.Slices)]
		v, err := fetchView(ctx, broker, topics)
		// A broker that names no partition has no metadata yet.
		if err == nil && v.partitions > 0 {
			c.mu.Lock()
			c.log.views[index] = append(c.log.views[index], v)
			c.mu.Unlock()
		}

		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

func fetchView(ctx context.Context, broker *kgo.Broker, topics []string) (view, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	asked := clock.Now()
	reply, err := req.RequestWith(ctx, broker)
	if err != nil {
		return view{}, err
	}

	v := view{asked: asked, at: clock.Now(), ledBy: map[int32]int{}}
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			v.ledBy[p.Leader]++
			v.partitions++
		}
	}
	return v, nil
}
