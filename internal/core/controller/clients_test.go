package controller_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func TestRetriedCreateAndDeleteHaveTheirEffectOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		for _, fault := range []memstore.Fault{{Outcome: memstore.ReplyLost}, {Outcome: memstore.Partial}, {Outcome: memstore.Partial, Whole: 2, Subset: 1}} {
			epoch := c.epoch()
			c.store.FailNext(fault)
			c.create("once")
			topic := c.stored().Topic("once")
			if topic == nil || topic.Count != 3 {
				t.Fatalf("after %+v the topic is %+v", fault, topic)
			}
			c.store.FailNext(fault)
			err := must(c.client.DeleteTopics(c.ctx, topic.ID))(t).Err()
			if img := c.stored(); err != nil || img.TopicCount() != 1 || img.Unsettled() || c.epoch() != epoch+2 {
				t.Fatalf("after %+v: %v, with %d topics in epoch %d", fault, err, img.TopicCount(), c.epoch())
			}
		}
		c.awaitViews()
	})
}

func TestUnknownOutcomeIsMarked(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		c.client.Once = true
		c.store.FailNext(memstore.Fault{Outcome: memstore.ReplyLost})
		if _, err := c.client.CreateTopics(c.ctx, newTopic("maybe")); !errors.Is(err, admin.ErrUnknownOutcome) || c.stored().Topic("maybe") == nil {
			t.Errorf("got %v", err)
		}
		c.active()
		c.awaitViews()
	})
}

// KAFKA-14457
func TestWriteThatWasNotAppliedShowsNowhereAndLeavesTheTermAlive(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		expect := func(when string, partitions float64) {
			t.Helper()
			if m := measure(t, c.active().controller.Collectors()); m["partitions"].value != partitions || m["active"].value != 1 || m["epoch"].value != 1 {
				t.Errorf("%s the gauges are %v", when, m)
			}
		}
		release := c.holdCommit("refused")
		expect("between decision and commit", 3)
		c.store.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
		if err := release(); err == nil || errors.Is(err, admin.ErrUnknownOutcome) || !strings.Contains(err.Error(), "not applied") {
			t.Errorf("got %v", err)
		}
		expect("after the refusal", 3)
		c.create("refused")
		expect("after the next write", 6)
		c.awaitViews()
	})
}

func TestFollowerSeesEachChangeAcrossAFailover(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		state := metadata.NewState(0)
		steps := []func(){func() { c.create("a") }, func() { c.store.Depose(); c.create("b") }}
		for u, err := range c.client.Follow(c.ctx, backend.Position{Epoch: -1}) {
			if u.Snapshot {
				err = state.Restore(u.Chunks[0].At, u.Bytes())
			} else {
				for _, chunk := range u.Chunks {
					err = errors.Join(err, state.Apply(chunk.At, chunk.Bytes))
				}
			}
			if err != nil {
				t.Fatal(err)
			}
			if len(steps) > 0 {
				steps[0]()
				steps = steps[1:]
			} else if rpc.Summarize(state, &api.StatusRequest{}).Topics == 3 {
				return
			}
		}
		t.Error("the follower never saw all three topics")
	})
}
