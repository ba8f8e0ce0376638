// Package standin is a broker with no message logs, which a real Kafka controller takes for one of its own.
// It stamps what it applies into the cluster's trace, and takes the harness's requests over HTTP.
package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
	"github.com/kctl/kctl/internal/wait"
)

var errReleased = errors.New("the broker may stop")

// Config says which broker to be.
type Config struct {
	ID   int32
	Rack string
	// Voters has the controllers' addresses.
	Voters map[int32]string
	// FetchTimeout is how long a leader may be silent before another is looked for, and RoundTrip the longest to any voter.
	FetchTimeout, RoundTrip time.Duration
	Trace                   string // the file
	// Listen is for the harness, Advertised for a controller on ZooKeeper, and Clients for a bench's.
	Listen, Advertised, Clients string

	// These are for KRaft.
	ClusterID string
	Heartbeat time.Duration

	// These are for ZooKeeper. Its controller never says that it has told all, so the stand-in counts the partitions.
	ZooKeeper      []string
	SessionTimeout time.Duration
	Partitions     int
}

type broker struct {
	Config
	epoch  atomic.Int64 // of its registration
	quorum *wire.Quorum
	trace  *trace.Writer

	changed  chan struct{} // something was applied that the controller should hear of
	returned chan struct{} // a broker was unfenced
	next     wait.Value[int64]

	mu      sync.Mutex
	image   metalog.Image
	changes int64 // how many updates have changed the image

	tracedLeaders trace.TracedLeaders
}

// Run is a broker until it may stop. args has its Config. The end of ctx starts its controlled shutdown.
func Run(ctx context.Context, args []string) (err error) {
	b := &broker{changed: make(chan struct{}, 1), returned: make(chan struct{}, 1)}
	if err := json.Unmarshal([]byte(strings.Join(args, " ")), &b.Config); err != nil {
		return fmt.Errorf("read the stand-in's settings: %w", err)
	}
	b.quorum = wire.NewQuorum(b.Voters, b.FetchTimeout)
	if b.trace, err = trace.Append(b.Trace, b.ID); err != nil {
		return err
	}
	defer b.trace.Close()

	g, life := errgroup.WithContext(context.WithoutCancel(ctx))
	server := &http.Server{Addr: b.Listen, Handler: b.routes(), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(life, func() { _ = server.Close() })()
	g.Go(server.ListenAndServe)
	if b.ZooKeeper != nil {
		// The controller announces itself, so there is nobody to ask.
		b.quorum.Oracle = func(context.Context) wire.Leader { return wire.Leader{ID: wire.Nobody} }
		g.Go(func() error { return b.onZooKeeper(life, g, ctx.Done()) })
	} else {
		g.Go(func() error { return b.onKRaft(life, g, ctx.Done()) })
	}
	g.Go(func() error { return b.expand(life) })
	g.Go(func() error { return b.serveClients(life) })
	if err := g.Wait(); !errors.Is(err, errReleased) {
		return fmt.Errorf("stand-in broker %d: %w", b.ID, err)
	}
	return nil
}

// serve ends at the first request that it cannot answer, since a stand-in that misses one is no use.
func serve(ctx context.Context, listener net.Listener, handle func(kmsg.Request, []byte) (kmsg.Response, error), keys ...kmsg.Key) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	server := wire.Server{MaxRequest: math.MaxInt32, Handle: handle, Failed: fail}
	for _, key := range keys {
		server.Offers = append(server.Offers, wire.Offer(key, 0))
	}
	err := server.Serve(ctx, listener)
	return cmp.Or(context.Cause(ctx), err)
}
