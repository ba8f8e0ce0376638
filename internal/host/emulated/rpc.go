package emulated

import (
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"time"

	"github.com/kctl/kctl/internal/host"
)

// The arguments and results of calls are unnamed structs, the only private types that net/rpc accepts.
type (
	none = struct{}
	// A greeting is what a supervisor tells each new client about itself.
	greeting = struct {
		Options    Options
		Supervisor host.ID
		Sysctls    map[string]string
	}
	// A request has the arguments of every call that concerns one host. Each call reads the fields that it needs.
	request = struct {
		Host, Zone string
		Count      int
		Share      float64
		Slowness   Slowness
		Spec       host.Spec
		ID         host.ID
	}
)

// call runs a method of the supervisor, and waits for as long as ctx allows.
func call[Reply, Args any](ctx context.Context, n *Network, method string, args Args) (Reply, error) {
	var zero Reply
	reply := new(Reply)
	pending := n.client.Go("Network."+method, args, reply, make(chan *rpc.Call, 1))
	select {
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	case <-pending.Done:
	}

	_, refused := errors.AsType[rpc.ServerError](pending.Error)
	if pending.Error != nil && !refused {
		return zero, fmt.Errorf("%w (%w); see %s", ErrNotRunning, pending.Error, logPath(n.about.Options.Dir))
	}
	return *reply, pending.Error
}

// ask makes a call that the supervisor answers at once, unless something has paused it.
func ask[Reply, Args any](n *Network, method string, args Args) (Reply, error) {
	silent := errors.New("the supervisor of the emulated network has not answered for 2 minutes")
	ctx, cancel := context.WithTimeoutCause(context.Background(), 2*time.Minute, silent)
	defer cancel()
	return call[Reply](ctx, n, method, args)
}

// tell is ask for a call that has no result.
func tell[Args any](n *Network, method string, args Args) error {
	_, err := ask[none](n, method, args)
	return err
}
