package standin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/harness/kafka/znode"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

func (b *broker) onZooKeeper(ctx context.Context, g *errgroup.Group, stop <-chan struct{}) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.Advertised)
	if err != nil {
		return err
	}
	g.Go(func() error {
		return serve(ctx, listener, (&pushed{broker: b, standing: map[int32]trace.Cause{}}).handle, kmsg.UpdateMetadata, kmsg.LeaderAndISR, kmsg.StopReplica)
	})
	session, err := znode.Open(b.ZooKeeper, b.SessionTimeout, host.Dial)
	if err != nil {
		return err
	}
	registering, resign := context.WithCancel(ctx)
	defer session.Close()
	defer resign()
	g.Go(func() error {
		err := session.StayRegistered(registering, b.ID, b.Rack, listener.Addr().(*net.TCPAddr).AddrPort(), func(epoch int64) {
			b.epoch.Store(epoch)
			b.trace.Write(trace.Event{Kind: trace.Committed, Cause: trace.Register, Broker: b.ID, Began: clock.Now()})
		})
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

// askToStop waits as long as it takes. A real broker gives up after 30 s, and asks again.
func (b *broker) askToStop(ctx context.Context) error {
	client := b.quorum.Client()
	defer client.Close()
	stillLed := 0
	req := &kmsg.ControlledShutdownRequest{BrokerID: b.ID, BrokerEpoch: b.epoch.Load()}
	err := wire.Ask(ctx, client, req, func(reply *kmsg.ControlledShutdownResponse) int16 {
		if stillLed = len(reply.PartitionsRemaining); reply.ErrorCode == kerr.StaleControllerEpoch.Code {
			return kerr.NotController.Code
		}
		return reply.ErrorCode
	})
	if err != nil {
		return fmt.Errorf("controlled shutdown: %w", err)
	}
	b.trace.Write(trace.Event{Kind: trace.Released, Broker: b.ID, Offline: stillLed})
	return errReleased
}

// pushed builds the image from what a controller on ZooKeeper sends. There is no log, so the image's
// Next is the number of times that its partitions have been written, and Epoch is the controller's.
type pushed struct {
	*broker
	standing map[int32]trace.Cause // what was last traced of each broker
	bytes    int                   // received and not yet traced
	// addressed is the registration that the last update was for.
	addressed int64
}

func (p *pushed) handle(req kmsg.Request, body []byte) (kmsg.Response, error) {
	update, isUpdate := req.(*kmsg.UpdateMetadataRequest)
	if isUpdate {
		if err := update.ReadFrom(body); err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.bytes += len(body); {
	case !isUpdate: // these are about logs, and an update follows with the same news
		return req.ResponseKind(), nil
	case update.ControllerEpoch < p.image.Epoch:
		return &kmsg.UpdateMetadataResponse{Version: update.Version, ErrorCode: kerr.StaleControllerEpoch.Code}, nil
	case update.BrokerEpoch < p.addressed:
		return &kmsg.UpdateMetadataResponse{Version: update.Version, ErrorCode: kerr.StaleBrokerEpoch.Code}, nil
	case p.overtaken(update):
		return req.ResponseKind(), nil
	}
	p.quorum.Learn(wire.Leader{ID: update.ControllerID, Epoch: update.ControllerEpoch})
	if err := p.apply(update); err != nil {
		return nil, err
	}
	p.report()
	return req.ResponseKind(), nil
}

// overtaken finds an update that TCP has delivered late, on a connection that the controller gave up during a cut.
func (p *pushed) overtaken(u *kmsg.UpdateMetadataRequest) bool {
	for _, states := range u.TopicStates {
		t := p.image.Topics[states.TopicID]
		for _, s := range states.PartitionStates {
			if t != nil && int(s.Partition) < t.Len() && s.ZKVersion < t.Partition(s.Partition).Epoch {
				return u.ControllerEpoch == p.image.Epoch && u.BrokerEpoch == p.addressed
			}
		}
	}
	return false
}

func (p *pushed) apply(u *kmsg.UpdateMetadataRequest) (err error) {
	im := &p.image
	if u.ControllerEpoch > im.Epoch || u.BrokerEpoch > p.addressed { // a new controller, or a new registration, is told all again
		*im, p.addressed = metalog.Image{Epoch: u.ControllerEpoch, Topics: map[[16]byte]*metalog.Topic{}}, u.BrokerEpoch
	}
	live := map[int32]metalog.Broker{}
	for _, b := range u.LiveBrokers {
		if _, isController := p.Voters[b.ID]; !isController {
			live[b.ID] = im.Brokers[b.ID]
		}
	}
	im.Brokers = live
	for _, states := range u.TopicStates {
		t := im.Topics[states.TopicID]
		if t == nil {
			t = &metalog.Topic{Name: states.Topic, ID: states.TopicID}
			im.Topics[t.ID] = t
		}
		for _, s := range states.PartitionStates {
			if im.Next += int64(s.ZKVersion) + 1; int(s.Partition) < t.Len() && len(t.Partition(s.Partition).ISR) > 0 {
				old := t.Partition(s.Partition)
				im.Next -= int64(old.Epoch) + 1
				for _, id := range old.ISR {
					// The controller lists a broker that is shutting down as live, but would refuse to have it back.
					if _, ok := live[id]; ok && !slices.Contains(s.ISR, id) {
						live[id] = metalog.Broker{Draining: true}
					}
				}
			}
			err = errors.Join(err, t.Set(s.Partition, metalog.Partition{
				Leader: s.Leader, LeaderEpoch: s.LeaderEpoch, Epoch: s.ZKVersion, Replicas: s.Replicas, ISR: s.ISR,
			}))
		}
	}
	return err
}

// report traces an update once the image is whole, and each broker that has come, or has gone from all ISRs.
func (p *pushed) report() {
	im := &p.image
	e := trace.Event{At: clock.Now(), Epoch: int64(im.Epoch), Position: backend.Position{Epoch: int64(im.Epoch), Seq: im.Next}}
	tally := im.Tally()
	if tally.Known < p.Partitions {
		return
	}
	e.Offline, e.UnderReplicated = tally.Offline, tally.UnderReplicated
	applied := e
	applied.Kind = trace.Applied
	applied.Bytes = p.bytes
	applied.Leaders = p.tracedLeaders.Changes(maps.All(tally.Led))
	p.trace.Write(applied)
	p.changes, p.bytes = p.changes+1, 0
	p.next.Set(im.Next)

	for id := range im.Brokers {
		if _, known := p.standing[id]; !known {
			p.standing[id] = trace.Expire
		}
	}
	for id, before := range p.standing {
		switch b, live := im.Brokers[id]; {
		case live && !b.Draining:
			e.Cause = trace.Unfence
		case tally.Shared[id] > 0, !live && tally.Led[id] > 0:
			continue
		case live:
			e.Cause = trace.Drain
		default:
			e.Cause = trace.Expire
		}
		if e.Kind, e.Broker, p.standing[id] = trace.Learned, id, e.Cause; e.Cause != before {
			p.trace.Write(e)
			wait.Nudge(p.returned)
		}
	}
}
