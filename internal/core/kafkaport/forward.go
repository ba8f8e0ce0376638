package kafkaport

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

const (
	// defaultTimeout is for requests that carry none. It ends before the 30 s that clients wait.
	defaultTimeout = 25 * time.Second
	maxTimeout     = 10 * time.Minute
	// viewTimeout bounds how long a reply waits for a view that lags.
	viewTimeout = 5 * time.Second
)

// A Controller is what the server needs of an [admin.Client].
type Controller interface {
	CreateTopics(context.Context, *api.CreateTopicsRequest) (*api.Results, error)
	GrowTopics(context.Context, *api.GrowTopicsRequest) (*api.Results, error)
	DeleteTopics(context.Context, ...metadata.TopicID) (*api.Results, error)
	ConfigureTopics(context.Context, *api.ConfigureTopicsRequest) (*api.Results, error)
	Reassign(context.Context, *api.ReassignRequest) (*api.Results, error)
	Unregister(context.Context, int32) (*api.Results, error)
	Elect(context.Context, *api.ElectRequest) (*api.ElectReply, error)
	Read(context.Context, *api.ReadRequest) (*metadata.Image, backend.Position, error)
	Controller(context.Context) (admin.Controller, error)
	Statuses(context.Context, []int32, *api.StatusRequest) map[int32]*api.StatusReply
}

func timeoutOf(req kmsg.Request) time.Duration {
	if timed, ok := req.(kmsg.TimeoutRequest); ok && timed.Timeout() > 0 {
		return min(time.Duration(timed.Timeout())*time.Millisecond, maxTimeout)
	}
	return defaultTimeout
}

// forward sends the controller those items of a request that have no result yet, and fills in theirs.
// It returns when the view shows the change, so that a client reads its own write on this broker.
func forward[Item any](
	ctx context.Context, s *Server, items []Item, results []*api.Result, send func([]Item) (*api.Results, error),
) {
	var sent []Item
	var indexes []int
	for i, item := range items {
		if results[i] == nil {
			sent = append(sent, item)
			indexes = append(indexes, i)
		}
	}
	if len(sent) == 0 {
		return
	}

	failAll := func(err error) {
		failure := undecided(ctx, err)
		for _, i := range indexes {
			results[i] = failure
		}
	}
	reply, err := send(sent)
	if err != nil {
		failAll(err)
		return
	}
	if len(reply.Results) != len(sent) {
		failAll(fmt.Errorf("the controller answered %d of %d items", len(reply.Results), len(sent)))
		return
	}

	for n, result := range reply.Results {
		results[indexes[n]] = result
	}
	s.catchUp(ctx, reply.Position)
}

// undecided returns the result of an item about which no controller's decision is known.
func undecided(ctx context.Context, err error) *api.Result {
	if ctx.Err() != nil || errors.Is(err, admin.ErrUnknownOutcome) {
		return refuse(kerr.RequestTimedOut, err.Error())
	}
	return refuse(kerr.UnknownServerError, err.Error())
}

// catchUp waits for the view to reach a position. If it does not, the change has been made all the same.
func (s *Server) catchUp(ctx context.Context, to *api.Position) {
	s.awaitView(ctx, func(_ *metadata.Image, at backend.Position) bool {
		return at.Compare(to.Value()) >= 0
	})
}

// awaitView waits at most viewTimeout for the view to be ready, and says whether it is.
func (s *Server) awaitView(ctx context.Context, isReady func(*metadata.Image, backend.Position) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	return s.opts.View.Await(ctx, isReady) == nil
}
