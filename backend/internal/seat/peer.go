package seat

import (
	"context"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat/wire"
)

// keepaliveInterval is the shortest that gRPC allows. It finds a watch whose other end has vanished.
const keepaliveInterval = 10 * time.Second

// A peer is a node's gRPC connection to one voter.
type peer struct {
	wire.VoterClient
	id   int32
	conn *grpc.ClientConn
}

// newPeer connects lazily, and tells greeted how each handshake ended.
func newPeer(s *Settings, n backend.Node, to backend.Peer, greeted func(error)) (*peer, error) {
	g := newGreeter(s)
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		raw, err := n.Dial(ctx, to.Addr)
		if err != nil {
			return nil, err
		}
		conn, err := g.call(ctx, raw, to.Addr, LaneGRPC)
		greeted(err)
		return conn, err
	}
	conn, err := grpc.NewClient("passthrough:///voter",
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // the greeter has done TLS
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveInterval, Timeout: s.ConnectTimeout()}),
		// By default gRPC would stay away from a restarted voter for up to two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: s.RedialInterval(), Multiplier: 1, Jitter: 0.2, MaxDelay: s.RedialInterval()},
			MinConnectTimeout: s.ConnectTimeout(),
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("connecting to voter %d: %w", to.ID, err)
	}
	return &peer{wire.NewVoterClient(conn), to.ID, conn}, nil
}
