package controller_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func hasProblem(problems []*api.Problem, kind string) bool {
	return slices.ContainsFunc(problems, func(p *api.Problem) bool { return p.Kind == kind })
}

// hangNextCommit has the store keep the next commit waiting, until release is called.
func (c *cluster) hangNextCommit() (release func()) {
	return c.hold(func(block func()) {
		c.inNextCommit.Store(&block)
		c.create("hanging")
	})
}

func TestCommitThatHangsIsAProblemAndCancelledCallsDoNotPileUpBehindIt(t *testing.T) {
	c := newCluster(t, memstore.Log, longTimeout)
	active := c.awaitActive()
	release := c.hangNextCommit()
	c.await("it says so", func() bool { return hasProblem(active.controller.Problems(), "commit-hangs") })
	if waited := active.metrics(t)["commit_wait_seconds"].value; waited < failureTimeout.Seconds() {
		t.Errorf("the metric says that it has waited %vs", waited)
	}

	queued := func(n float64) func() bool {
		return func() bool { return active.metrics(t)["event_queue_size"].value == n }
	}
	client := c.dial(active)
	ctx, cancel := context.WithCancel(c.ctx)
	for range 3 {
		go func() { _, _ = client.CreateTopics(ctx, newTopic("given-up")) }()
	}
	c.await("three calls wait", queued(3))
	cancel()
	c.await("none waits", queued(0))

	release()
	if problems := active.controller.Problems(); len(problems) > 0 {
		t.Errorf("afterwards it has %v", problems)
	}
}

func TestFencingThatTheStoreRefusesHoldsUpNoOther(t *testing.T) {
	c := newCluster(t, memstore.Log, longTimeout)
	active := c.awaitActive()

	// Broker 4 has no partitions, so its fencing is the only write that is small enough.
	c.brokers[4] = c.startBroker(4)
	c.awaitViews()
	c.refusePartitions.Store(true)
	c.loseSession(1)
	c.await("it says so", func() bool { return hasProblem(active.controller.Problems(), "write-refused") })
	c.loseSession(4)
	c.await("broker 4 is fenced", func() bool { return c.broker(4).Fenced })
	if c.broker(1).Fenced {
		t.Fatal("the store has refused nothing")
	}

	c.refusePartitions.Store(false)
	c.await("broker 1 is fenced", func() bool { return c.broker(1).Fenced })
	c.await("the problem has passed", func() bool { return len(active.controller.Problems()) == 0 })
}

func TestBrokerWithoutAnActiveControllerSaysSo(t *testing.T) {
	c := newCluster(t, memstore.Log, failureTimeout)
	host := c.brokers[1].host
	check(t, c.controllers[101].stop())
	check(t, c.controllers[102].stop())
	c.await("it says so", func() bool { return hasProblem(host.Problems(), "no-controller") })

	c.startController(103)
	c.await("the problem has passed", func() bool { return len(host.Problems()) == 0 })
}

func TestBrokerThatHasSeenAHigherEpochThanTheStoreStopsAndDeposesNobody(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *cluster) {
		ahead := c.brokers[1]
		// Its error is expected, so the end of the test must not report it.
		c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool { return n == ahead })
		delete(c.brokers, 1)

		ahead.host.View().NoteEpoch(7)
		err := ahead.wait()
		if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), "has epoch 1, not 7 or more") {
			t.Errorf("it stopped with %v", err)
		}

		c.await("it is fenced", func() bool { return c.broker(1).Fenced })
		c.awaitViews()
		if c.epoch() != 1 {
			t.Errorf("the epoch has risen to %d", c.epoch())
		}
	})
}
