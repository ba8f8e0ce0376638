package quorum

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
	"github.com/kctl/kctl/backend/internal/quorum/wire"
)

// keepaliveInterval is the shortest that gRPC allows. Keepalives end a watch whose other end has vanished.
const keepaliveInterval = 10 * time.Second

// A peer is a node's gRPC connection to one voter.
type peer struct {
	id     int32
	client wire.VoterClient
	conn   *grpc.ClientConn
}

// newPeer returns a peer that connects when it is first used. It calls afterHandshake with each handshake's result.
func newPeer(s *Settings, n backend.Node, to backend.Peer, afterHandshake func(error)) (*peer, error) {
	handshaker := newHandshaker(s)
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		raw, err := n.Dial(ctx, to.Addr)
		if err != nil {
			return nil, err
		}
		conn, err := handshaker.asClient(ctx, raw, to.Addr, ServiceGRPC)
		afterHandshake(err)
		return conn, err
	}

	// With its default back-off, gRPC would stay away from a restarted voter for up to two minutes.
	redial := backoff.Config{BaseDelay: s.RedialInterval(), MaxDelay: s.RedialInterval(), Multiplier: 1, Jitter: 0.2}
	conn, err := grpc.NewClient("passthrough:///voter",
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // The handshaker has set up TLS already.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveInterval, Timeout: s.ConnectTimeout()}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: s.ConnectTimeout()}),
	)
	if err != nil {
		return nil, fmt.Errorf("connecting to voter %d: %w", to.ID, err)
	}
	return &peer{id: to.ID, client: wire.NewVoterClient(conn), conn: conn}, nil
}
