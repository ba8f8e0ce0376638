package standin

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

// askAgain is the pause between a stopping broker's heartbeats.
// What releases it is its peers' reports to the controller, which it cannot see.
const askAgain = 10 * time.Millisecond

// runOnKRaft follows the metadata log, registers, and sends heartbeats until the broker is released.
func (b *broker) runOnKRaft(ctx context.Context, group *errgroup.Group, stop <-chan struct{}) error {
	// A real broker has the log on its disk. This one fetches it all before it registers, from when its return is timed.
	caughtUp := make(chan struct{}, 1)
	group.Go(func() error { return b.follow(ctx, caughtUp) })
	select {
	case <-caughtUp:
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	epoch, err := b.register(ctx)
	if err != nil {
		return fmt.Errorf("register: %w", err)
	}
	b.epoch.Store(epoch)
	return b.sendHeartbeats(ctx, epoch, stop)
}

func (b *broker) follow(ctx context.Context, caughtUp chan<- struct{}) error {
	client := b.quorum.Client()
	defer client.Close()
	observer := wire.NewObserver(client, b.config.ID)
	for {
		update, err := observer.Next(ctx)
		if err != nil {
			return err
		}
		if err := b.apply(update); err != nil {
			return err
		}
		if observer.CaughtUp() {
			wait.Nudge(caughtUp)
		}
	}
}

func (b *broker) apply(update wire.Update) error {
	b.mu.Lock()
	defer b.mu.Unlock()

	var (
		changed bool
		fenced  []int32
	)
	err := b.image.Apply(update, func(c metalog.Change) {
		changed = changed || c.Kind != metalog.NewController
		switch c.Kind {
		case metalog.BrokerFenced:
			fenced = append(fenced, c.Node)
		case metalog.BrokerUnfenced:
			wait.Nudge(b.peerChanged)
		}
	})
	if err != nil {
		return err
	}

	if changed {
		b.changes++
		b.traceUpdate(int(update.Bytes()), fenced)
		wait.Nudge(b.advanced)
	}
	b.next.Set(b.image.Next)
	return nil
}

// traceUpdate traces that an update has been applied, and then each broker that it fenced. The caller holds b.mu.
func (b *broker) traceUpdate(bytes int, fenced []int32) {
	position := backend.Position{Epoch: int64(b.image.Epoch), Seq: b.image.Next - 1}
	applied := trace.Event{At: clock.Now(), Kind: trace.Applied, Epoch: position.Epoch, Position: position, Bytes: bytes}
	applied.Leaders = b.tracedLeaders.Changes(maps.All(b.image.Leaders))
	b.trace.Write(applied)

	for _, id := range fenced {
		b.trace.Write(trace.Event{Kind: trace.Learned, Epoch: position.Epoch, Position: position, Broker: id})
	}
}

// register returns the broker's epoch.
func (b *broker) register(ctx context.Context) (int64, error) {
	client := b.quorum.Client()
	defer client.Close()
	req := b.registration()

	var epoch int64
	err := client.RetryOnLeader(ctx, func(ctx context.Context, leader wire.Leader) error {
		// A broker has to support the cluster's features, so it offers whatever the controller does.
		versions, err := wire.Send[*kmsg.ApiVersionsResponse](ctx, client, leader.ID, wire.APIVersions())
		if err != nil {
			return err
		}
		req.Features = nil
		for _, f := range versions.SupportedFeatures {
			req.Features = append(req.Features, kmsg.BrokerRegistrationRequestFeature{
				Name:                f.Name,
				MinSupportedVersion: f.MinVersion,
				MaxSupportedVersion: f.MaxVersion,
			})
		}

		reply, err := wire.Send[*kmsg.BrokerRegistrationResponse](ctx, client, leader.ID, req)
		if err != nil {
			return err
		}
		epoch = reply.BrokerEpoch
		return kerr.ErrorForCode(reply.ErrorCode)
	})
	return epoch, err
}

func (b *broker) registration() *kmsg.BrokerRegistrationRequest {
	req := kmsg.NewPtrBrokerRegistrationRequest()
	req.BrokerID = b.config.ID
	req.ClusterID = b.config.ClusterID
	rand.Read(req.IncarnationID[:])
	if b.config.Rack != "" {
		req.Rack = &b.config.Rack
	}

	// Controllers never dial brokers, so nothing needs to listen.
	req.Listeners = []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "stand-in.invalid", Port: 9092}}

	// Every incarnation has the same log directory, or the controller would take its replicas for lost.
	logDir := [16]byte{0: 1}
	binary.BigEndian.PutUint32(logDir[12:], uint32(b.config.ID))
	req.LogDirs = [][16]byte{logDir}
	return req
}

// sendHeartbeats reports the applied offset on every tick and after every change.
// Once stop closes it asks for a controlled shutdown, and returns errReleased when that is granted.
func (b *broker) sendHeartbeats(ctx context.Context, epoch int64, stop <-chan struct{}) error {
	client := b.quorum.Client()
	defer client.Close()
	tick := time.NewTicker(b.config.Heartbeat)
	defer tick.Stop()

	req := &kmsg.BrokerHeartbeatRequest{BrokerID: b.config.ID, BrokerEpoch: epoch}
	for {
		released, err := b.sendHeartbeat(ctx, client, req)
		switch {
		case released:
			b.trace.Write(trace.Event{Kind: trace.Released, Broker: b.config.ID})
			return errReleased
		case errors.Is(err, kerr.RequestTimedOut):
			// The offset has yet to be reported, so the next heartbeat does not wait for a tick.
			wait.Nudge(b.advanced)
		case err != nil && !wire.Transient(err):
			return fmt.Errorf("heartbeat: %w", err)
		}

		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-stop:
			req.WantShutdown = true
			tick.Reset(askAgain)
			stop = nil // a closed channel would be ready for ever
		case <-b.advanced:
		case <-tick.C:
		}
	}
}

func (b *broker) sendHeartbeat(
	ctx context.Context, client *wire.Client, req *kmsg.BrokerHeartbeatRequest,
) (released bool, err error) {
	leader := client.Leader()
	b.mu.Lock()
	req.CurrentMetadataOffset = b.image.Next - 1
	leaderHasCommitted := b.image.Epoch == leader.Epoch
	b.mu.Unlock()
	if !leaderHasCommitted {
		// A leader that is still taking over would stop to log a refusal. Sessions start afresh once it has taken over.
		return false, nil
	}

	// A heartbeat that waits behind a large write must not hold up the next, which keeps the session alive.
	// On a new connection, two handshakes come before it.
	ctx, cancel := context.WithTimeout(ctx, b.config.Heartbeat+3*b.config.RoundTrip)
	defer cancel()
	reply, err := wire.Send[*kmsg.BrokerHeartbeatResponse](ctx, client, leader.ID, req)
	switch {
	case err == nil:
		return reply.ShouldShutdown, kerr.ErrorForCode(reply.ErrorCode)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return false, kerr.RequestTimedOut
	default:
		return false, err
	}
}
