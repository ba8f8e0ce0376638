package standin

import (
	"context"
	"crypto/rand"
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

// askAgain is the pause between a stopping broker's requests for leave. What releases it is its
// peers' reports to the controller, which it cannot see.
const askAgain = 10 * time.Millisecond

func (b *broker) onKRaft(ctx context.Context, g *errgroup.Group, stop <-chan struct{}) error {
	// A real broker has the log on its disk. This one fetches it all, before the clock of its return starts.
	current := make(chan struct{}, 1)
	g.Go(func() error { return b.follow(ctx, current) })
	select {
	case <-current:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	epoch, err := b.register(ctx)
	if err != nil {
		return err
	}
	b.epoch.Store(epoch)
	return b.heartbeat(ctx, epoch, stop)
}

func (b *broker) follow(ctx context.Context, current chan<- struct{}) error {
	client := b.quorum.Client()
	defer client.Close()
	tail := wire.NewObserver(client, b.ID)
	for {
		u, err := tail.Next(ctx)
		if err != nil {
			return err
		}
		if err := b.apply(u); err != nil {
			return err
		}
		if tail.Current() {
			wait.Nudge(current)
		}
	}
}

func (b *broker) apply(u wire.Update) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var fenced []int32
	changed := false
	err := b.image.Apply(u, func(c metalog.Change) {
		changed = changed || c.Kind != metalog.NewController
		switch c.Kind {
		case metalog.BrokerFenced:
			fenced = append(fenced, c.Node)
		case metalog.BrokerUnfenced:
			wait.Nudge(b.returned)
		}
	})
	if err != nil {
		return err
	}
	if at := (backend.Position{Epoch: int64(b.image.Epoch), Seq: b.image.Next - 1}); changed {
		b.changes++
		applied := trace.Event{At: clock.Now(), Kind: trace.Applied, Epoch: at.Epoch, Position: at, Bytes: int(u.Bytes())}
		applied.Leaders = b.tracedLeaders.Changes(maps.All(b.image.Leaders))
		b.trace.Write(applied)
		for _, id := range fenced {
			b.trace.Write(trace.Event{Kind: trace.Learned, Epoch: at.Epoch, Position: at, Broker: id})
		}
		wait.Nudge(b.changed)
	}
	b.next.Set(b.image.Next)
	return nil
}

// register returns the broker's epoch.
func (b *broker) register(ctx context.Context) (epoch int64, err error) {
	client := b.quorum.Client()
	defer client.Close()
	req := kmsg.NewPtrBrokerRegistrationRequest()
	req.BrokerID, req.ClusterID = b.ID, b.ClusterID
	rand.Read(req.IncarnationID[:])
	// Controllers never dial brokers, so nothing needs to listen.
	req.Listeners = []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "stand-in.invalid", Port: 9092}}
	// Every incarnation has the same log directory, or the controller would take its replicas for lost.
	req.LogDirs = [][16]byte{{0: 1, 12: byte(b.ID >> 24), byte(b.ID >> 16), byte(b.ID >> 8), byte(b.ID)}}
	if b.Rack != "" {
		req.Rack = &b.Rack
	}

	err = client.Insist(ctx, func(ctx context.Context, leader wire.Leader) error {
		// A broker has to support the cluster's features, so claim whatever the controller does.
		offers, err := wire.Send[*kmsg.ApiVersionsResponse](ctx, client, leader.ID, wire.APIVersions())
		if err != nil {
			return err
		}
		req.Features = nil
		for _, f := range offers.SupportedFeatures {
			req.Features = append(req.Features, kmsg.BrokerRegistrationRequestFeature{
				Name: f.Name, MinSupportedVersion: f.MinVersion, MaxSupportedVersion: f.MaxVersion,
			})
		}
		reply, err := wire.Send[*kmsg.BrokerRegistrationResponse](ctx, client, leader.ID, req)
		if err != nil {
			return err
		}
		epoch = reply.BrokerEpoch
		return kerr.ErrorForCode(reply.ErrorCode)
	})
	if err != nil {
		return 0, fmt.Errorf("register: %w", err)
	}
	return epoch, nil
}

// heartbeat reports the applied offset on every tick and after every change. Once stop closes it
// asks for leave to shut down, and returns errReleased when it has it.
func (b *broker) heartbeat(ctx context.Context, epoch int64, stop <-chan struct{}) error {
	client := b.quorum.Client()
	defer client.Close()
	tick := time.NewTicker(b.Heartbeat)
	defer tick.Stop()
	req := &kmsg.BrokerHeartbeatRequest{BrokerID: b.ID, BrokerEpoch: epoch}
	for {
		released, err := b.beat(ctx, client, req)
		switch {
		case released:
			b.trace.Write(trace.Event{Kind: trace.Released, Broker: b.ID})
			return errReleased
		case errors.Is(err, kerr.RequestTimedOut):
			wait.Nudge(b.changed) // the offset has yet to be reported
		case err != nil && !wire.Transient(err):
			return fmt.Errorf("heartbeat: %w", err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-stop:
			req.WantShutdown, stop = true, nil
			tick.Reset(askAgain)
		case <-b.changed:
		case <-tick.C:
		}
	}
}

func (b *broker) beat(ctx context.Context, client *wire.Client, req *kmsg.BrokerHeartbeatRequest) (released bool, err error) {
	leader := client.Leader()
	b.mu.Lock()
	req.CurrentMetadataOffset = b.image.Next - 1
	established := b.image.Epoch == leader.Epoch
	b.mu.Unlock()
	if !established {
		// A leader that is still taking over would stop to log a refusal. Sessions start afresh once it has.
		return false, nil
	}
	// A heartbeat that waits behind a large write must not hold up the next, which keeps the session alive.
	// On a new connection, two handshakes come before it.
	ctx, cancel := context.WithTimeout(ctx, b.Heartbeat+3*b.RoundTrip)
	defer cancel()
	reply, err := wire.Send[*kmsg.BrokerHeartbeatResponse](ctx, client, leader.ID, req)
	switch {
	case err == nil:
		return reply.ShouldShutdown, kerr.ErrorForCode(reply.ErrorCode)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return false, kerr.RequestTimedOut
	}
	return false, err
}
