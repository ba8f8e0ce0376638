package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/wait"
)

// silentTimeouts is for how many failure timeouts a controller may give no answer before it counts as out of reach.
const silentTimeouts = 2

// A contact is a host's two connections to one controller, active or standing by.
//
// By the pings, the controllers can tell a dead broker from one that only the active controller has lost.
// They have a connection of their own, so that they never wait behind a snapshot.
type contact struct {
	pings *rpc.Droppable
	// calls is kept open, so that a failover does not wait for a handshake.
	calls *rpc.Droppable
}

// contacts has a contact for each controller that the host has heard of. One goroutine uses it.
type contacts struct {
	host    *Host
	fail    func(error)
	byAddr  map[string]contact
	pingers sync.WaitGroup
}

// with returns the contact with the controller at an address. A new one pings until ctx ends.
func (cs *contacts) with(ctx context.Context, addr string) (contact, error) {
	if c, known := cs.byAddr[addr]; known {
		return c, nil
	}
	pings, err := rpc.DialDroppable(addr, cs.host.opts.TLS)
	if err != nil {
		return contact{}, err
	}
	calls, err := rpc.DialDroppable(addr, cs.host.opts.TLS)
	if err != nil {
		return contact{}, errors.Join(err, pings.Close())
	}

	c := contact{pings: pings, calls: calls}
	cs.byAddr[addr] = c
	cs.pingers.Go(func() { cs.host.keepPinging(ctx, c, cs.fail) })
	return c, nil
}

// close waits for the pings, whose context must have ended.
func (cs *contacts) close() {
	cs.pingers.Wait()
	for _, c := range cs.byAddr {
		_ = c.pings.Close()
		_ = c.calls.Close()
	}
}

// keepPinging sends one ping after another. The controller paces them, by holding each answer for a while.
func (h *Host) keepPinging(ctx context.Context, c contact, fail func(error)) {
	for ctx.Err() == nil {
		c.calls.Connect()
		seenEpoch := h.view.Epoch()
		reply, err := h.ping(ctx, c, seenEpoch)
		switch {
		case status.Code(err) == codes.DeadlineExceeded:
			c.pings.Drop()
			c.calls.Drop()
		case err != nil:
			wait.For(ctx, retryPause)
		case reply.StoreWentBack:
			fail(metadata.WentBack(fmt.Sprintf("its controller has epoch %d, not %d or more", reply.Epoch, seenEpoch)))
		default:
			h.noteAnswer(reply)
		}
	}
}

func (h *Host) ping(ctx context.Context, c contact, seenEpoch int64) (*api.PingReply, error) {
	// Below a second, a packet that TCP has to send twice would pass for a lost link.
	ctx, cancel := context.WithTimeout(ctx, max(silentTimeouts*h.opts.FailureTimeout, time.Second))
	defer cancel()
	req := &api.PingRequest{ClusterId: h.opts.ClusterID, Incarnation: h.self.Incarnation, ControllerEpoch: seenEpoch}
	return api.NewControllerClient(c.pings).Ping(ctx, req, grpc.WaitForReady(true))
}

// noteAnswer counts only an answer from the controller that the host follows, and only while that one leads.
func (h *Host) noteAnswer(reply *api.PingReply) {
	if l, _ := h.link.Get(); l != nil && l.epoch() == reply.Epoch {
		h.lastAnswer.Store(int64(clock.Now()))
	}
}

// controllerSilence is the time since the active controller last answered, or else since the host was made.
func (h *Host) controllerSilence() time.Duration {
	return clock.Now().Sub(clock.Stamp(h.lastAnswer.Load()))
}
