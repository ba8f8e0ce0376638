package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// warmChanges is a few times the number of calls after which the JVM fully compiles a method.
	warmChanges = 50_000
	// maxWarmRounds bounds the warm-up of a cluster too small to get there.
	maxWarmRounds = 10
)

// warmUp has each cold controller take over and drain the victim, untimed, so that no trial pays
// for loading and compiling the code of a leader.
func (c *cluster) warmUp(ctx context.Context) error {
	c.warming = true
	defer func() { c.warming = false }()
	names := c.fleet.Names(spec.RoleController)
	cold := func(name string) bool { return !c.warm[c.fleet.Process(name).ID()] }
	for range 20 * len(names) {
		var err error
		switch active, heir := c.active(), slices.IndexFunc(names, cold); {
		case cold(active):
			err = c.exercise(ctx)
			c.warm[c.fleet.Process(active).ID()] = err == nil && c.active() == active
		case heir < 0:
			return nil
		default:
			err = c.handOver(ctx, c.fleet.Member(names[heir]).IDs[0])
		}
		if err != nil {
			return fmt.Errorf("warm up Kafka: %w", err)
		}
	}
	return errors.New("warm up Kafka: leadership does not stay with the controller that it is handed to; try a longer failure timeout")
}

// exercise shuts the victim down and brings it back, and then has it fenced again and again until
// the leader has written enough. Fencing shares a shutdown's work, without the session that a
// restart has to wait out.
func (c *cluster) exercise(ctx context.Context) error {
	start, victim := c.image.Next, harness.Name(c.Victim)
	if err := c.fleet.End(ctx, syscall.SIGTERM, victim); err != nil {
		return err
	}
	if _, err := c.probe(ctx); err != nil {
		return err
	}
	if err := c.fleet.Launch(victim); err != nil {
		return err
	}
	for round := 0; ; round++ {
		if err := c.settle(ctx); err != nil || round == maxWarmRounds || c.image.Next-start >= warmChanges {
			return err
		}
		// Its own next heartbeat undoes this.
		req := &kmsg.BrokerHeartbeatRequest{BrokerID: c.Victim, BrokerEpoch: c.image.Brokers[c.Victim].Epoch, WantFence: true}
		if err := wire.Ask(ctx, c.client, req, func(reply *kmsg.BrokerHeartbeatResponse) int16 { return reply.ErrorCode }); err != nil {
			return err
		}
	}
}

// handOver moves leadership, most likely to heir, without restarting the leader. Kafka has no
// request for that, so the leader is paused, and its resignation is sent on its behalf.
func (c *cluster) handOver(ctx context.Context, heir int32) error {
	old, leader := c.active(), c.client.Leader()
	_, err := c.fleet.Signal(old, syscall.SIGSTOP)
	if err := cmp.Or(err, c.fleet.Await(ctx, host.Paused, old)); err != nil {
		return err
	}
	// A follower refuses every candidate until it has stood itself. So the others stand first, and
	// lose for want of the heir's vote.
	for _, n := range c.kafka.Nodes {
		if n.ID != heir && n.ID != leader.ID {
			c.resign(ctx, leader, n.ID)
		}
	}
	wait.For(ctx, 50*time.Millisecond)
	c.resign(ctx, leader, heir)
	if err := c.awaitSuccessor(ctx, leader); err != nil {
		return err
	}
	if _, err := c.fleet.Signal(old, syscall.SIGCONT); err != nil {
		return err
	}
	return c.settle(ctx)
}

// resign tells a voter to stand at once. If it does not hear, its own timeout has the same effect.
func (c *cluster) resign(ctx context.Context, leader wire.Leader, voter int32) {
	_, _ = wire.Send[*kmsg.EndQuorumEpochResponse](ctx, c.client, voter, &kmsg.EndQuorumEpochRequest{
		Topics: []kmsg.EndQuorumEpochRequestTopic{{
			Topic: wire.MetadataTopic,
			Partitions: []kmsg.EndQuorumEpochRequestTopicPartition{{
				LeaderID: leader.ID, LeaderEpoch: leader.Epoch,
				PreferredCandidates: []kmsg.EndQuorumEpochRequestTopicPartitionPreferredCandidate{{CandidateID: voter}},
			}},
		}},
	})
}
