package kafkaport

import (
	"context"
	"errors"
	"fmt"
	"strings"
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

// forward sends the items that have no result yet, and fills in theirs. It returns when the view
// shows the change, so that a client reads its own write on this broker.
func forward[Item any](ctx context.Context, s *Server, items []Item, results []*api.Result, send func([]Item) (*api.Results, error)) {
	var open []Item
	var places []int
	for i, item := range items {
		if results[i] == nil {
			open, places = append(open, item), append(places, i)
		}
	}
	if len(open) == 0 {
		return
	}
	reply, err := send(open)
	if err == nil && len(reply.Results) != len(open) {
		err = fmt.Errorf("the controller answered %d of %d items", len(reply.Results), len(open))
	}
	if err != nil {
		failure := failed(ctx, err)
		for _, place := range places {
			results[place] = failure
		}
		return
	}
	for i, place := range places {
		results[place] = reply.Results[i]
	}
	s.catchUp(ctx, reply.Position)
}

// failed is the result of an item that no controller decided on.
func failed(ctx context.Context, err error) *api.Result {
	if ctx.Err() != nil || errors.Is(err, admin.ErrUnknownOutcome) {
		return refuse(kerr.RequestTimedOut, err.Error())
	}
	return refuse(kerr.UnknownServerError, err.Error())
}

// catchUp waits for the view to reach a position. If it does not, the change has been made all the same.
func (s *Server) catchUp(ctx context.Context, to *api.Position) {
	s.awaitView(ctx, func(_ *metadata.Image, at backend.Position) bool { return at.Compare(to.Value()) >= 0 })
}

func (s *Server) awaitView(ctx context.Context, ready func(*metadata.Image, backend.Position) bool) (ok bool) {
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	for {
		changed := s.opts.View.Changed()
		if s.opts.View.Read(func(img *metadata.Image, at backend.Position) { ok = ready(img, at) }); ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// readTopics asks the controller, for decisions that a view that lags would get wrong.
// With no names it asks nothing.
func (s *Server) readTopics(ctx context.Context, names []string) (*metadata.Image, *api.Result) {
	if len(names) == 0 {
		return metadata.NewImage(), nil
	}
	img, _, err := s.opts.Controller.Read(ctx, &api.ReadRequest{Topics: names})
	if err != nil {
		return nil, failed(ctx, err)
	}
	return img, nil
}

// distinct keeps the first item of each key. It also returns a result for each that it keeps:
// a refusal if the key was repeated, and otherwise nil.
func distinct[Item any, Key comparable](items []Item, key func(Item) Key) (kept []Item, results []*api.Result) {
	places := map[Key]int{}
	twice := refuse(kerr.InvalidRequest, "the request names this more than once")
	for _, item := range items {
		if place, again := places[key(item)]; again {
			results[place] = twice
			continue
		}
		places[key(item)] = len(kept)
		kept, results = append(kept, item), append(results, nil)
	}
	return kept, results
}

func refuse(kind *kerr.Error, why string) *api.Result {
	return &api.Result{Code: int32(kind.Code), Message: why}
}

func unknownTopic() *api.Result {
	return refuse(kerr.UnknownTopicOrPartition, "the topic does not exist")
}

// outcome converts a result for the wire, where a text may have to fit in 32 KiB.
func outcome(r *api.Result) (code int16, message *string) {
	if r.GetCode() == 0 {
		return 0, nil
	}
	return int16(r.Code), new(fmt.Sprintf("%.1000s", r.Message))
}

// text replaces what is not UTF-8, as Kafka does. Protobuf would refuse the whole request for it.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
