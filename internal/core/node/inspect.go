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
	reply := &api.StatusReply{ClusterId: n.cfg.ID, Node: n.self.ID, Problems: n.problems()}
	if n.controller != nil {
		reply.Controller = n.controller.Status(req)
		if coordinator := n.controllerCoordinator.Load(); coordinator != nil {
			reply.Controller.Abstains = abstains(*coordinator)
		} else {
			reply.Controller.Opening = true
		}
	}
	if n.brokers != nil {
		reply.Broker = n.brokers.Status(req)
	}
	return reply, nil
}

// abstains returns why a voter takes no part in elections, or "" if it does.
func abstains(c backend.Coordinator) string {
	if voter, ok := c.(backend.Abstainer); ok {
		return voter.Abstains()
	}
	return ""
}

// Image implements the RPC.
func (n *node) Image(_ *api.ImageRequest, stream api.Node_ImageServer) error {
	if n.controller == nil {
		return status.Errorf(codes.NotFound, "node %d is not a controller", n.self.ID)
	}
	snapshot := metadata.SnapshotUpdate(n.state.Snapshot())
	return rpc.SendUpdate(stream.Send, rpc.Envelope{ClusterID: n.cfg.ID}, snapshot)
}

// Freeze implements the RPC.
func (n *node) Freeze(context.Context, *api.FreezeRequest) (*api.FreezeReply, error) {
	if !n.cfg.Saved || n.controller == nil {
		return nil, status.Error(codes.PermissionDenied, "only a controller that kctl has started can be frozen")
	}
	n.freeze.Store(true)
	return &api.FreezeReply{}, nil
}

// Hurry implements the RPC.
func (n *node) Hurry(_ context.Context, req *api.HurryRequest) (*api.HurryReply, error) {
	if !n.inBench() || n.controller == nil {
		return nil, status.Error(codes.PermissionDenied, "only a controller of a bench can be hurried")
	}
	n.hurry.Store(req.On)
	return &api.HurryReply{}, nil
}

// ForgetHandovers implements the RPC.
func (n *node) ForgetHandovers(context.Context, *api.ForgetHandoversRequest) (*api.ForgetHandoversReply, error) {
	if !n.inBench() || n.controller == nil {
		return nil, status.Error(codes.PermissionDenied, "only a controller of a bench can forget its handovers")
	}
	n.controller.ForgetHandovers()
	return &api.ForgetHandoversReply{}, nil
}

// freezeIfAsked is called before each commit. After a Freeze, it stops the whole process until that gets SIGCONT.
func (n *node) freezeIfAsked() {
	if n.freeze.Swap(false) {
		n.trace.Write(trace.Event{Kind: trace.Frozen})
		host.PauseSelf()
	}
}
