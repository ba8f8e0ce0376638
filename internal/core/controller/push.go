package controller

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/wait"
)

// syncPushers keeps one goroutine pushing to each broker process, so that a slow one holds up no other.
func (r *reign) syncPushers() {
	if r.c.opts.Pull || r.ctx.Err() != nil {
		return
	}
	targets := r.leader.PushTargets()
	for incarnation, stop := range r.pushers {
		if _, wanted := targets[incarnation]; !wanted {
			stop()
			delete(r.pushers, incarnation)
		}
	}
	for incarnation, addr := range targets {
		if r.pushers[incarnation] == nil {
			ctx, stop := context.WithCancel(r.ctx)
			r.pushers[incarnation] = stop
			r.wg.Go(func() { r.push(ctx, addr, rpc.Envelope{ClusterID: r.c.opts.ClusterID, Incarnation: incarnation}) })
		}
	}
}

// push sends the whole image, and then each change. While nothing changes it sends an empty update
// now and then, by which a broker knows that it is not forgotten, and a deposed controller that it is.
func (r *reign) push(ctx context.Context, addr string, to rpc.Envelope) {
	conn, err := rpc.Dial(addr, r.c.opts.TLS)
	if err != nil {
		r.c.opts.Log.Warn("cannot push to a broker", "addr", addr, "error", err)
		return
	}
	defer conn.Close()
	client := api.NewBrokerClient(conn)
	quiet := time.NewTicker(r.c.opts.FailureTimeout)
	defer quiet.Stop()

	unknown := backend.Position{Epoch: -1}
	for from := unknown; ctx.Err() == nil; {
		changed := r.c.opts.State.Changed()
		u := r.leader.Update(from)
		if len(u.Chunks) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-changed:
				continue
			case <-quiet.C:
			}
		}
		switch reply, err := pushOnce(ctx, client, to, u); {
		case err != nil, reply.Gap && from == unknown:
			wait.For(ctx, retryPause)
		case reply.ControllerEpoch > u.Epoch:
			r.c.refused.Add(1)
			r.end(errHigherEpoch)
		case reply.Gap:
			from = unknown
		default:
			from = reply.Position.Value()
			r.leader.Report(reply.Host, from)
		}
	}
}

func pushOnce(ctx context.Context, client api.BrokerClient, to rpc.Envelope, u metadata.Update) (*api.PushReply, error) {
	stream, err := client.Push(ctx, grpc.WaitForReady(true))
	if err != nil {
		return nil, err
	}
	// io.EOF means that the broker has ended the call, and the reply says why.
	if err := rpc.SendUpdate(stream.Send, to, u); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream.CloseAndRecv()
}
