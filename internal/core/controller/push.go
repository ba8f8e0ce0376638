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
func (t *term) syncPushers() {
	if t.c.opts.Pull || t.ctx.Err() != nil {
		return
	}
	targets := t.active.PushTargets()

	for incarnation, stop := range t.pushers {
		if _, wanted := targets[incarnation]; !wanted {
			stop()
			delete(t.pushers, incarnation)
		}
	}

	for incarnation, addr := range targets {
		if t.pushers[incarnation] != nil {
			continue
		}
		ctx, stop := context.WithCancel(t.ctx)
		t.pushers[incarnation] = stop
		to := rpc.Envelope{ClusterID: t.c.clusterID, Incarnation: incarnation}
		t.wg.Go(func() { t.push(ctx, addr, to) })
	}
}

// push sends a broker process the whole image, and then each change. While nothing changes it sends an empty
// update now and then. That tells the broker that it is still registered.
func (t *term) push(ctx context.Context, addr string, to rpc.Envelope) {
	conn, err := rpc.Dial(addr, t.c.opts.TLS)
	if err != nil {
		t.c.opts.Log.Warn("cannot push to a broker", "addr", addr, "error", err)
		return
	}
	defer conn.Close()
	client := api.NewBrokerClient(conn)

	keepAlive := time.NewTicker(t.c.opts.FailureTimeout)
	defer keepAlive.Stop()

	// No image has ever been at this position, so the update from it is the whole image.
	unknown := backend.Position{Epoch: -1}
	from := unknown
	for ctx.Err() == nil {
		changed := t.c.state.Changed()
		u := t.active.Update(from)
		if len(u.Chunks) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-changed:
				continue
			case <-keepAlive.C:
			}
		}

		reply, err := pushOnce(ctx, client, to, u)
		switch {
		case err != nil || (reply.Gap && from == unknown):
			wait.For(ctx, retryPause)
		case reply.ControllerEpoch > u.Epoch:
			// The broker's word alone does not end the term. Its next ping has the store asked.
			t.c.refused.Add(1)
			wait.For(ctx, t.c.opts.FailureTimeout)
		case reply.Gap:
			from = unknown
		default:
			from = reply.Position.Value()
			t.active.Report(reply.Host, from)
		}
	}
}

func pushOnce(ctx context.Context, c api.BrokerClient, to rpc.Envelope, u metadata.Update) (*api.PushReply, error) {
	stream, err := c.Push(ctx, grpc.WaitForReady(true))
	if err != nil {
		return nil, err
	}
	// io.EOF means that the broker has ended the call, and the reply says why.
	if err := rpc.SendUpdate(stream.Send, to, u); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream.CloseAndRecv()
}
