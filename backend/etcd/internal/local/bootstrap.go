package local

import (
	"context"
	"net/http"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/kctl/kctl/internal/wait"
)

// predecessorLimit is how long a new member waits for the one before it, which may never be started.
const predecessorLimit = time.Second

// awaitPredecessor has the members of a new cluster start one after another.
//
// A new member opens its port, asks each peer whether it has been a member before, and only then answers such
// questions itself. Members that start together therefore wait for each other, a second for each peer.
func (m memberSpec) awaitPredecessor(ctx context.Context, config *embed.Config) error {
	if m.Index == 0 {
		return nil
	}
	peers, err := transport.NewTransport(config.PeerTLSInfo, predecessorLimit)
	if err != nil {
		return err
	}
	defer peers.CloseIdleConnections()
	// The transport would otherwise send the question through a proxy that the environment names.
	peers.Proxy = nil

	ctx, cancel := context.WithTimeout(ctx, predecessorLimit)
	defer cancel()
	url := config.ListenPeerUrls[0].Scheme + "://" + m.Peers[m.Index-1] + "/version"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// Without an answer, the member starts all the same.
	_ = wait.Until(ctx, 10*time.Millisecond, func() error {
		reply, err := peers.RoundTrip(request)
		if err != nil {
			return err
		}
		return reply.Body.Close()
	})
	return nil
}
