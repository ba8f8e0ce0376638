package kafkazk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/control"
	"github.com/kctl/kctl/internal/harness/kafka/standin"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

// idleLimit bounds the wait for the JVMs to finish compiling and collecting.
const idleLimit = 20 * time.Second

// Settle implements harness.Subject.
func (c *cluster) Settle(ctx context.Context) error {
	if err := c.kafka.AwaitReady(ctx); err != nil {
		return err
	}
	return c.settle(ctx)
}

// WarmUp implements harness.Warmer.
func (c *cluster) WarmUp(ctx context.Context) error {
	if err := c.warmControllers(ctx); err != nil {
		return err
	}
	return c.fleet.AwaitIdle(ctx, 0, idleLimit)
}

// AwaitServing implements harness.Subject.
func (c *cluster) AwaitServing(ctx context.Context, _ ...string) error {
	if _, err := c.zk.Leader(ctx, spec.RoleStore); err != nil {
		return err
	}
	return c.kafka.AwaitReady(ctx)
}

// settle waits for full ISRs, and elects the preferred leaders.
func (c *cluster) settle(ctx context.Context) error {
	for {
		status, err := c.awaitRest(ctx, allInSync)
		if err != nil {
			return err
		}
		if status.Displaced == 0 {
			return c.readJournal()
		}

		// A request without topics is for all. The errors of single partitions are left to the next look.
		req := &kmsg.ElectLeadersRequest{TimeoutMillis: control.ElectionWaitMillis}
		errorCode := func(reply *kmsg.ElectLeadersResponse) int16 { return reply.ErrorCode }
		if err := wire.Ask(ctx, c.client, req, errorCode); err != nil {
			return fmt.Errorf("elect the preferred leaders: %w", err)
		}
	}
}

// A statusCheck says what is wrong with a stand-in's image.
type statusCheck func(standin.Status) error

func anyStatus(standin.Status) error {
	return nil
}

func allInSync(s standin.Status) error {
	if s.UnderReplicated+s.Offline > 0 {
		return fmt.Errorf("has %d partitions that are not in sync, and %d offline", s.UnderReplicated, s.Offline)
	}
	return nil
}

// awaitRest waits until the live brokers agree on an image that passes a check, and the controller has no more to do.
func (c *cluster) awaitRest(ctx context.Context, check statusCheck) (standin.Status, error) {
	var live []int32
	for _, m := range c.fleet.Live() {
		live = append(live, m.IDs[0])
	}
	slices.Sort(live)

	var status standin.Status
	err := wait.Until(ctx, pollInterval, func() error {
		var err error
		status, err = c.agreedStatus(ctx, live, check)
		return err
	})
	if err != nil {
		return status, err
	}
	_, err = c.barrier(ctx)
	return status, err
}

// agreedStatus wants each live broker to have the same whole image from the present controller, with just them in it.
func (c *cluster) agreedStatus(ctx context.Context, live []int32, check statusCheck) (standin.Status, error) {
	var first standin.Status
	controller, err := c.zk.AwaitController(ctx)
	if err != nil {
		return first, err
	}

	for i, broker := range live {
		s, err := c.standIns.Status(ctx, harness.Name(broker))
		if err != nil {
			return first, fmt.Errorf("broker %d: %w", broker, err)
		}
		if i == 0 {
			first = s
		}

		whole := s.Epoch == controller.Epoch && s.Known >= c.shape.Partitions
		if !whole || s.Next != first.Next || !slices.Equal(s.Brokers, live) {
			return first, fmt.Errorf("broker %d: has %d partitions and the brokers %v from epoch %d, and is not up to date",
				broker, s.Known, s.Brokers, s.Epoch)
		}
		if err := check(s); err != nil {
			return first, fmt.Errorf("broker %d: %w", broker, err)
		}
	}
	return first, nil
}
