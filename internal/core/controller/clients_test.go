package controller_test

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func TestRetriedCreateAndDeleteHaveTheirEffectOnce(t *testing.T) {
	faults := []memstore.Fault{
		{Outcome: memstore.ReplyLost},
		{Outcome: memstore.Partial},
		{Outcome: memstore.Partial, Whole: 2, Subset: 1},
	}
	inBothModes(t, func(t *testing.T, c *cluster) {
		for _, fault := range faults {
			epoch := c.epoch()

			c.store.FailNext(fault)
			c.create("once")
			topic := c.stored().Topic("once")
			if topic == nil || topic.Count != 3 {
				t.Fatalf("after %+v the topic is %+v", fault, topic)
			}

			c.store.FailNext(fault)
			check(t, firstError(c.client.DeleteTopics(c.ctx, topic.ID)))
			img := c.stored()
			if img.TopicCount() != 1 || img.Unsettled() || c.epoch() != epoch+2 {
				t.Fatalf("after %+v there are %d topics in epoch %d", fault, img.TopicCount(), c.epoch())
			}
		}
		c.awaitViews()
	})
}

func TestUnknownOutcomeIsMarked(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		c.client.Once = true
		c.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})

		if _, err := c.client.CreateTopics(c.ctx, newTopic("maybe")); !errors.Is(err, admin.ErrUnknownOutcome) {
			t.Errorf("got %v", err)
		}
		if c.stored().Topic("maybe") == nil {
			t.Error("the topic has not landed")
		}
		c.awaitActive()
		c.awaitViews()
	})
}

// KAFKA-14457
func TestWriteThatWasNotAppliedShowsNowhereAndLeavesTheTermAlive(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		expectPartitions := func(when string, partitions float64) {
			t.Helper()
			m := c.awaitActive().metrics(t)
			if m["partitions"].value != partitions || m["active"].value != 1 || m["epoch"].value != 1 {
				t.Errorf("%s the gauges are %v", when, m)
			}
		}

		release := c.holdCommit("refused")
		expectPartitions("between decision and commit", 3)

		c.store.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
		err := release()
		if err == nil || errors.Is(err, admin.ErrUnknownOutcome) || !strings.Contains(err.Error(), "not applied") {
			t.Errorf("got %v", err)
		}
		expectPartitions("after the refusal", 3)

		c.create("refused")
		expectPartitions("after the next write", 6)
		c.awaitViews()
	})
}

func applyUpdate(t *testing.T, state *metadata.State, u metadata.Update) {
	if u.Snapshot {
		check(t, state.Restore(u.Chunks[0].At, u.Bytes()))
		return
	}
	for _, chunk := range u.Chunks {
		check(t, state.Apply(chunk.At, chunk.Bytes))
	}
}

func TestFollowerSeesEachChangeAcrossAFailover(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		state := metadata.NewState(0)
		updates := 0
		for u, err := range c.client.Follow(c.ctx, backend.Position{Epoch: -1}) {
			check(t, err)
			applyUpdate(t, state, u)
			updates++

			switch {
			case updates == 1:
				c.create("a")
			case updates == 2:
				c.store.Depose()
				c.create("b")
			case rpc.Summarize(state, &api.StatusRequest{}).Topics == 3:
				return
			}
		}
		t.Error("the follower never saw all three topics")
	})
}

// Without its ticket the retry would be told that there is no move to cancel.
func TestClientLearnsThatItsLostAttemptSucceeded(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		reassign := func(m *api.Move) {
			t.Helper()
			check(t, firstError(c.client.Reassign(c.ctx, &api.ReassignRequest{Moves: []*api.Move{m}})))
		}

		// A move to a broker that has stopped stays under way.
		fourth := c.startBroker(4)
		c.await("broker 4 is active", func() bool { return c.stored().Active(4) })
		check(t, fourth.stop())
		reassign(&api.Move{Topic: "orders", Replicas: []int32{1, 2, 4}})

		epoch := c.epoch()
		c.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})
		reassign(&api.Move{Topic: "orders", Cancel: true})
		if moving := c.stored().Tally().Reassigning; moving != 0 || c.epoch() == epoch {
			t.Errorf("%d partitions are moving in epoch %d", moving, c.epoch())
		}
		c.awaitViews()
	})
}

func TestRequestOfTooManyItemsIsRefusedAndALargeOneIsAnswered(t *testing.T) {
	c := newCluster(t, memstore.Log, longTimeout)
	client := c.dial(c.awaitActive())
	// The topic counts as one item, and each name as another.
	unset := func(items int) *api.ConfigureTopicsRequest {
		return &api.ConfigureTopicsRequest{Topics: []*api.ConfigChange{{Unset: make([]string, items-1)}}}
	}

	const tooMany = 1_000_001
	_, unaryErr := client.ConfigureTopics(c.ctx, unset(tooMany))
	stream := must(client.Read(c.ctx, &api.ReadRequest{Topics: make([]string, tooMany)}))(t)
	_, streamErr := stream.Recv()
	for _, err := range []error{unaryErr, streamErr} {
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "has 1000001; split it") {
			t.Errorf("got %v", err)
		}
	}

	// The second is answered only if the first has given up its turn.
	for range 2 {
		must(client.ConfigureTopics(c.ctx, unset(20_000)))(t)
	}
}
