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

// errReleased ends all of a broker's goroutines after a controlled shutdown.
var errReleased = errors.New("the broker may stop")

// Config says which broker to be.
type Config struct {
	ID   int32
	Rack string
	// Voters has the controllers' addresses.
	Voters map[int32]string
	// FetchTimeout is how long a leader may be silent before another is looked for.
	FetchTimeout time.Duration
	// RoundTrip is the longest to any voter.
	RoundTrip time.Duration
	// Trace is the path of the cluster's trace.
	Trace string

	// Listen is the address for the harness, Advertised that for a controller on ZooKeeper, and Clients that for clients.
	Listen     string
	Advertised string
	Clients    string

	// These are for KRaft.
	ClusterID string
	Heartbeat time.Duration

	// These are for ZooKeeper.
	ZooKeeper      []string
	SessionTimeout time.Duration
	// Partitions is how many a whole image has. A controller on ZooKeeper never says that it has sent them all.
	Partitions int
}

func (c Config) onZooKeeper() bool {
	return c.ZooKeeper != nil
}

type broker struct {
	config Config
	quorum *wire.Quorum
	trace  *trace.Writer
	// epoch is that of the broker's registration.
	epoch atomic.Int64

	// advanced is nudged when there is a new offset to report, and peerChanged when a broker may rejoin ISRs.
	advanced    chan struct{}
	peerChanged chan struct{}
	// next is the image's Next, for those who wait for it.
	next wait.Value[int64]

	mu    sync.Mutex
	image metalog.Image
	// changes counts the updates that have changed the image.
	changes       int64
	tracedLeaders trace.TracedLeaders
}

func newBroker(config Config) (*broker, error) {
	writer, err := trace.Append(config.Trace, config.ID)
	if err != nil {
		return nil, err
	}
	quorum := wire.NewQuorum(config.Voters, config.FetchTimeout)
	if config.onZooKeeper() {
		// The controller announces itself, so there is nobody to ask who it is.
		quorum.LeaderSource = func(context.Context) wire.Leader { return wire.Leader{ID: wire.Nobody} }
	}
	return &broker{
		config:      config,
		quorum:      quorum,
		trace:       writer,
		advanced:    make(chan struct{}, 1),
		peerChanged: make(chan struct{}, 1),
	}, nil
}

// Run is a broker until it may stop. args has its Config. The end of ctx starts its controlled shutdown.
func Run(ctx context.Context, args []string) error {
	var config Config
	if err := json.Unmarshal([]byte(strings.Join(args, " ")), &config); err != nil {
		return fmt.Errorf("read the stand-in's settings: %w", err)
	}
	b, err := newBroker(config)
	if err != nil {
		return err
	}
	defer b.trace.Close()

	if err := b.run(ctx); !errors.Is(err, errReleased) {
		return fmt.Errorf("stand-in broker %d: %w", config.ID, err)
	}
	return nil
}

func (b *broker) run(ctx context.Context) error {
	// The broker outlives ctx, since a controlled shutdown needs all of it.
	stop := ctx.Done()
	group, life := errgroup.WithContext(context.WithoutCancel(ctx))

	server := &http.Server{Addr: b.config.Listen, Handler: b.routes(), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(life, func() { _ = server.Close() })
	group.Go(server.ListenAndServe)

	group.Go(func() error {
		if b.config.onZooKeeper() {
			return b.runOnZooKeeper(life, group, stop)
		}
		return b.runOnKRaft(life, group, stop)
	})
	group.Go(func() error { return b.expandISRs(life) })
	group.Go(func() error { return b.serveClients(life) })
	return group.Wait()
}

// A handler answers one of Kafka's requests, whose body has yet to be read.
type handler = func(req kmsg.Request, body []byte) (kmsg.Response, error)

// serve ends at the first request that it cannot answer, since a stand-in that misses one is no use.
func serve(ctx context.Context, listener net.Listener, handle handler, keys ...kmsg.Key) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	server := wire.Server{MaxRequest: math.MaxInt32, Handle: handle, Failed: fail}
	for _, key := range keys {
		server.Offers = append(server.Offers, wire.Offer(key, 0))
	}
	err := server.Serve(ctx, listener)
	return cmp.Or(context.Cause(ctx), err)
}
