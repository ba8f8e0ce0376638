package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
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
	// attemptsPerController bounds the handovers, since one may go to the wrong controller.
	attemptsPerController = 20
	// losingElection is the time in which a candidate finds that it lacks the votes.
	losingElection = 50 * time.Millisecond
)

// warmControllers has each cold controller take over and drain the victim, untimed.
// So no trial pays for loading and compiling the code of a leader.
func (c *cluster) warmControllers(ctx context.Context) error {
	c.journal.warming = true
	defer func() { c.journal.warming = false }()

	controllers := c.fleet.Names(spec.RoleController)
	for range attemptsPerController * len(controllers) {
		firstCold := slices.IndexFunc(controllers, c.cold)
		if firstCold < 0 {
			return nil
		}

		var err error
		if c.cold(c.active()) {
			err = c.warmActive(ctx)
		} else {
			err = c.handOver(ctx, c.fleet.Member(controllers[firstCold]).IDs[0])
		}
		if err != nil {
			return fmt.Errorf("warm up Kafka: %w", err)
		}
	}
	return errors.New("warm up Kafka: leadership does not stay with the controller that it is handed to; " +
		"try a longer failure timeout")
}

func (c *cluster) cold(name string) bool {
	return !c.warm[c.fleet.Process(name).ID()]
}

// warmActive counts the active controller as warm if it has led throughout its exercise.
func (c *cluster) warmActive(ctx context.Context) error {
	active := c.active()
	if err := c.exercise(ctx); err != nil {
		return err
	}
	c.warm[c.fleet.Process(active).ID()] = c.active() == active
	return nil
}

// exercise shuts the victim down and brings it back, and then has it fenced again and again until
// the leader has written enough. Fencing shares a shutdown's work, without the session that a
// restart has to wait out.
func (c *cluster) exercise(ctx context.Context) error {
	firstOffset := c.log.Image.Next
	victim := harness.Name(c.shape.Victim)
	if err := c.fleet.End(ctx, syscall.SIGTERM, victim); err != nil {
		return err
	}
	if _, err := c.allocateProducerIDs(ctx); err != nil {
		return err
	}
	if err := c.fleet.Launch(victim); err != nil {
		return err
	}
	if err := c.settle(ctx); err != nil {
		return err
	}

	for round := 0; round < maxWarmRounds && c.log.Image.Next-firstOffset < warmChanges; round++ {
		if err := c.fenceVictim(ctx); err != nil {
			return err
		}
		if err := c.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// fenceVictim asks for that in the victim's name. The victim's own next heartbeat undoes it.
func (c *cluster) fenceVictim(ctx context.Context) error {
	victim := c.shape.Victim
	req := &kmsg.BrokerHeartbeatRequest{BrokerID: victim, BrokerEpoch: c.log.Image.Brokers[victim].Epoch, WantFence: true}
	return wire.Ask(ctx, c.client, req, func(reply *kmsg.BrokerHeartbeatResponse) int16 { return reply.ErrorCode })
}

// handOver moves leadership, most likely to the successor, without restarting the leader.
// Kafka has no request for that, so the leader is paused, and its resignation is sent on its behalf.
func (c *cluster) handOver(ctx context.Context, successor int32) error {
	leader := c.client.Leader()
	name := harness.Name(leader.ID)
	if _, err := c.fleet.Signal(name, syscall.SIGSTOP); err != nil {
		return err
	}
	if err := c.fleet.Await(ctx, host.Paused, name); err != nil {
		return err
	}

	// With pre-votes, a follower refuses every candidate until it has stood itself.
	// So the others stand first, and lose for want of the successor's vote.
	hasPreVotes := !serverconf.KRaftIsBefore4(c.shape.Config)
	for _, n := range c.kafka.Nodes {
		if hasPreVotes && n.ID != successor && n.ID != leader.ID {
			c.sendResignation(ctx, leader, n.ID)
		}
	}
	wait.For(ctx, losingElection)
	c.sendResignation(ctx, leader, successor)
	if err := c.awaitSuccessor(ctx, leader); err != nil {
		return err
	}

	if _, err := c.fleet.Signal(name, syscall.SIGCONT); err != nil {
		return err
	}
	return c.settle(ctx)
}

// sendResignation tells a voter to stand at once. If it does not hear, its own timeout has the same effect.
func (c *cluster) sendResignation(ctx context.Context, leader wire.Leader, voter int32) {
	resignation := kmsg.EndQuorumEpochRequestTopicPartition{
		LeaderID:            leader.ID,
		LeaderEpoch:         leader.Epoch,
		PreferredCandidates: []kmsg.EndQuorumEpochRequestTopicPartitionPreferredCandidate{{CandidateID: voter}},
	}
	req := &kmsg.EndQuorumEpochRequest{Topics: []kmsg.EndQuorumEpochRequestTopic{{
		Topic:      wire.MetadataTopic,
		Partitions: []kmsg.EndQuorumEpochRequestTopicPartition{resignation},
	}}}
	_, _ = wire.Send[*kmsg.EndQuorumEpochResponse](ctx, c.client, voter, req)
}
