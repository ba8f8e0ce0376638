package node

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// Status implements the RPC.
func (n *node) Status(_ context.Context, req *api.StatusRequest) (*api.StatusReply, error) {
	reply := &api.StatusReply{ClusterId: n.cfg.ID, Node: n.self.ID}
	if n.controller != nil {
		reply.Controller = n.controller.Status(req)
		candidate := n.candidate.Load()
		reply.Controller.Opening = candidate == nil
		if candidate != nil {
			reply.Controller.Abstains = abstains(*candidate)
		}
	}
	if n.brokers != nil {
		reply.Broker = n.brokers.Status(req)
	}
	return reply, nil
}

func abstains(c backend.Coordinator) string {
	if voter, ok := c.(backend.Abstainer); ok {
		return voter.Abstains()
	}
	return ""
}

// Image implements the RPC.
func (n *node) Image(req *api.ImageRequest, stream api.Node_ImageServer) error {
	state := n.state
	if req.Broker && n.brokers != nil {
		state = n.brokers.View().State
	} else if req.Broker || state == nil {
		return status.Errorf(codes.NotFound, "node %d does not have that role", n.self.ID)
	}
	return rpc.SendUpdate(stream.Send, rpc.Envelope{ClusterID: n.cfg.ID}, metadata.SnapshotUpdate(state.Snapshot()))
}

// Freeze implements the RPC.
func (n *node) Freeze(context.Context, *api.FreezeRequest) (*api.FreezeReply, error) {
	if !n.cfg.Local.Scratch || n.controller == nil {
		return nil, status.Error(codes.PermissionDenied, "only a controller of a bench can be frozen")
	}
	n.freeze.Store(true)
	return &api.FreezeReply{}, nil
}

// Hurry implements the RPC.
func (n *node) Hurry(_ context.Context, req *api.HurryRequest) (*api.HurryReply, error) {
	if !n.cfg.Local.Scratch || n.controller == nil {
		return nil, status.Error(codes.PermissionDenied, "only a controller of a bench can be hurried")
	}
	n.hurry.Store(req.On)
	return &api.HurryReply{}, nil
}

// freezeIfAsked stops the whole process until it gets SIGCONT.
func (n *node) freezeIfAsked() {
	if n.freeze.Swap(false) {
		n.trace.Write(trace.Event{Kind: trace.Frozen})
		host.PauseSelf()
	}
}
