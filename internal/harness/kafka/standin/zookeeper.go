package standin

import (
	"context"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/znode"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

// runOnZooKeeper serves the controller's requests and stays registered, until the broker is released.
func (b *broker) runOnZooKeeper(ctx context.Context, group *errgroup.Group, stop <-chan struct{}) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.config.Advertised)
	if err != nil {
		return err
	}
	group.Go(func() error {
		return serve(ctx, listener, newReceiver(b).handle, kmsg.UpdateMetadata, kmsg.LeaderAndISR, kmsg.StopReplica)
	})

	session, err := znode.Open(b.config.ZooKeeper, b.config.SessionTimeout, host.Dial)
	if err != nil {
		return err
	}
	defer session.Close()
	registering, stopRegistering := context.WithCancel(ctx)
	defer stopRegistering()
	group.Go(func() error {
		addr := listener.Addr().(*net.TCPAddr).AddrPort()
		err := session.StayRegistered(registering, b.config.ID, b.config.Rack, addr, b.noteRegistration)
		if registering.Err() != nil {
			return nil
		}
		return err
	})

	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-stop:
		return b.askToStop(ctx)
	}
}

// noteRegistration traces a commit, since on ZooKeeper it is the broker itself that writes its registration.
func (b *broker) noteRegistration(epoch int64) {
	b.epoch.Store(epoch)
	b.trace.Write(trace.Event{Kind: trace.Committed, Cause: trace.Register, Broker: b.config.ID, Began: clock.Now()})
}

// askToStop waits as long as it takes. A real broker gives up after 30 s, and asks again.
func (b *broker) askToStop(ctx context.Context) error {
	client := b.quorum.Client()
	defer client.Close()

	stillLed := 0
	req := &kmsg.ControlledShutdownRequest{BrokerID: b.config.ID, BrokerEpoch: b.epoch.Load()}
	err := wire.Ask(ctx, client, req, func(reply *kmsg.ControlledShutdownResponse) int16 {
		stillLed = len(reply.PartitionsRemaining)
		// A deposed controller answers so, and the request should then go to its successor.
		if reply.ErrorCode == kerr.StaleControllerEpoch.Code {
			return kerr.NotController.Code
		}
		return reply.ErrorCode
	})
	if err != nil {
		return fmt.Errorf("controlled shutdown: %w", err)
	}
	b.trace.Write(trace.Event{Kind: trace.Released, Broker: b.config.ID, Offline: stillLed})
	return errReleased
}
