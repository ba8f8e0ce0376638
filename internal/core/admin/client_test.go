package admin_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/core/rpc"
	"github.com/kctl/kctl/internal/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fake is a controller that fails its first calls as it is told to.
type fake struct {
	api.UnimplementedControllerServer
	api.UnimplementedNodeServer

	id      int32
	cluster string
	role    atomic.Pointer[api.ControllerStatus]
	tickets atomic.Int32
	onCall  func(context.Context)

	mu       sync.Mutex
	failures []codes.Code
	// attempts describes each call, in a way that depends on its kind.
	attempts []string
}

func withRole(role *api.ControllerStatus) *fake {
	f := &fake{cluster: "c"}
	f.role.Store(role)
	return f
}

func standby() *fake { return withRole(&api.ControllerStatus{}) }

// active returns the controller of epoch 1, which answers its first calls with these codes.
func active(failures ...codes.Code) *fake {
	f := withRole(&api.ControllerStatus{Active: true, Epoch: 1})
	f.failures = failures
	return f
}

func (f *fake) seen() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.attempts)
}

func (f *fake) Status(context.Context, *api.StatusRequest) (*api.StatusReply, error) {
	return &api.StatusReply{ClusterId: f.cluster, Node: f.id, Controller: f.role.Load()}, nil
}

func (f *fake) answer(ctx context.Context, attempt string) (*api.Results, error) {
	if f.onCall != nil {
		f.onCall(ctx)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.attempts = append(f.attempts, attempt)

	if len(f.failures) == 0 {
		return &api.Results{Results: []*api.Result{nil}}, nil
	}
	code := f.failures[0]
	f.failures = f.failures[1:]
	return nil, status.Error(code, "as told")
}

// CreateTopics notes the topic's id.
func (f *fake) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	return f.answer(ctx, string(req.Topics[0].Id))
}

// DeleteTopics notes whether the request says that an earlier attempt may have landed.
func (f *fake) DeleteTopics(ctx context.Context, req *api.DeleteTopicsRequest) (*api.Results, error) {
	if req.Retry {
		return f.answer(ctx, "retry")
	}
	return f.answer(ctx, "first")
}

// NewTicket numbers the tickets from 1.
func (f *fake) NewTicket(context.Context, *api.NewTicketRequest) (*api.Ticket, error) {
	return &api.Ticket{Id: fmt.Append(nil, f.tickets.Add(1))}, nil
}

// Reassign notes the ticket.
func (f *fake) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	ticket := string(req.Ticket.Id)
	if req.Ticket.Retry {
		ticket += " again"
	}
	return f.answer(ctx, ticket)
}

// serve serves in memory, so that a test's clock can be virtual.
func (f *fake) serve(t *testing.T) *bufconn.Listener {
	listener := bufconn.Listen(1 << 16)
	server := rpc.NewServer(nil)
	api.RegisterControllerServer(server, f)
	api.RegisterNodeServer(server, f)

	var wg sync.WaitGroup
	wg.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(wg.Wait)
	t.Cleanup(server.Stop)
	return listener
}

func clientOf(t *testing.T, fakes ...*fake) *admin.Client {
	listeners := map[string]*bufconn.Listener{}
	dial := func(ctx context.Context, addr string) (net.Conn, error) { return listeners[addr].DialContext(ctx) }
	cfg := &spec.Cluster{ID: "c", Dial: dial}
	for i, f := range fakes {
		f.id = int32(i)
		addr := fmt.Sprint("127.0.0.1:", i+1)
		listeners[addr] = f.serve(t)
		cfg.Nodes = append(cfg.Nodes, spec.Node{ID: f.id, Roles: []spec.Role{spec.RoleController}, Listen: addr})
	}

	c, err := admin.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// These are the codes by which a controller says what became of an attempt.
const (
	notActive  = codes.FailedPrecondition
	lost       = codes.Unavailable
	notApplied = codes.Aborted
	expired    = codes.OutOfRange
	unusable   = codes.DataLoss
)

// outcomeOf says what a client's error tells of its change.
func outcomeOf(err error) string {
	switch {
	case err == nil:
		return "made"
	case errors.Is(err, admin.ErrUnknownOutcome):
		return "unknown"
	default:
		return "not made"
	}
}

func TestClientKnowsWhetherAFailedChangeMayHaveLanded(t *testing.T) {
	for name, c := range map[string]struct {
		once     bool
		failures []codes.Code
		attempts string
		outcome  string
	}{
		"NotTheController":     {failures: []codes.Code{notActive}, attempts: "first first", outcome: "made"},
		"NotTheControllerOnce": {once: true, failures: []codes.Code{notActive}, attempts: "first first", outcome: "made"},
		"LostThenAnswered":     {failures: []codes.Code{lost, notActive}, attempts: "first retry retry", outcome: "made"},
		"LostOnce":             {once: true, failures: []codes.Code{lost}, attempts: "first", outcome: "unknown"},
		"StoreIsUnusable":      {failures: []codes.Code{unusable}, attempts: "first", outcome: "unknown"},
		"NotApplied":           {failures: []codes.Code{notApplied}, attempts: "first", outcome: "not made"},
		"LostThenNotApplied":   {failures: []codes.Code{lost, notApplied}, attempts: "first retry", outcome: "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			f := active(c.failures...)
			client := clientOf(t, standby(), f)
			client.Once = c.once

			_, err := client.DeleteTopics(t.Context(), metadata.NewTopicID())
			if outcomeOf(err) != c.outcome || strings.Join(f.seen(), " ") != c.attempts {
				t.Errorf("got %v, after the attempts %v", err, f.seen())
			}
		})
	}
}

func TestEveryAttemptAtACreationHasTheSameID(t *testing.T) {
	f := active(lost)
	_, err := clientOf(t, f).CreateTopics(t.Context(), &api.CreateTopicsRequest{Topics: []*api.NewTopic{{Name: "a"}}})
	ids := f.seen()
	if err != nil || len(ids) != 2 || len(ids[0]) != 16 || ids[0] != ids[1] {
		t.Errorf("got %v, with ids %q", err, ids)
	}
}

func TestAnExpiredTicketIsReplacedOnlyIfNoAttemptCanHaveLanded(t *testing.T) {
	for name, c := range map[string]struct {
		failures []codes.Code
		tickets  []string
		outcome  string
	}{
		"Lost":            {failures: []codes.Code{lost}, tickets: []string{"1", "1 again"}, outcome: "made"},
		"Expired":         {failures: []codes.Code{expired}, tickets: []string{"1", "2"}, outcome: "made"},
		"LostThenExpired": {failures: []codes.Code{lost, expired}, tickets: []string{"1", "1 again"}, outcome: "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			f := active(c.failures...)
			_, err := clientOf(t, f).Reassign(t.Context(), &api.ReassignRequest{})
			if outcomeOf(err) != c.outcome {
				t.Errorf("got %v", err)
			}
			if !slices.Equal(f.seen(), c.tickets) {
				t.Errorf("the attempts had the tickets %q, want %q", f.seen(), c.tickets)
			}
		})
	}
}

func TestCallLeavesAPausedControllerForItsSuccessor(t *testing.T) {
	paused := active()
	successor := standby()
	paused.onCall = func(ctx context.Context) {
		paused.role.Store(nil)
		successor.role.Store(&api.ControllerStatus{Active: true, Epoch: 2})
		<-ctx.Done()
	}

	_, err := clientOf(t, paused, successor).DeleteTopics(t.Context(), metadata.NewTopicID())
	if err != nil || !slices.Equal(successor.seen(), []string{"retry"}) {
		t.Errorf("got %v, and the successor saw %v", err, successor.seen())
	}
}

func TestTimedCallFindsALateControllerAsSoonAsAnEarlyOne(t *testing.T) {
	for _, absent := range []time.Duration{30 * time.Millisecond, 1010 * time.Millisecond, 5010 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			f := standby()
			client := clientOf(t, f)
			client.Timed = true

			began := time.Now()
			time.AfterFunc(absent, func() { f.role.Store(&api.ControllerStatus{Active: true, Epoch: 1}) })
			_, err := client.DeleteTopics(t.Context(), metadata.NewTopicID())
			late := time.Since(began) - absent
			if err != nil || late > 20*time.Millisecond {
				t.Errorf("after %v without a controller, the call was %v late (%v)", absent, late, err)
			}
		})
	}
}

func TestACallThatFindsNoControllerSaysWhatTheLastOneSaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := active(lost)
		f.onCall = func(context.Context) { f.role.Store(&api.ControllerStatus{}) }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		_, err := clientOf(t, f).DeleteTopics(ctx, metadata.NewTopicID())
		if outcomeOf(err) != "unknown" || !strings.Contains(err.Error(), "before that, controller 0: as told") {
			t.Errorf("got %v", err)
		}
	})
}

func TestWithoutAControllerAChangeFailsForCertainAndSaysWhy(t *testing.T) {
	ofAnotherCluster := active()
	ofAnotherCluster.cluster = "other"

	for want, f := range map[string]*fake{
		"needs a quorum":     standby(),
		"still taking over":  withRole(&api.ControllerStatus{TakingOver: true}),
		"disk full":          withRole(&api.ControllerStatus{LastError: "disk full"}),
		`of cluster "other"`: ofAnotherCluster,
	} {
		client := clientOf(t, f)
		// On a slow machine the first deadlines may pass before the node has answered at all.
		for timeout := 30 * time.Millisecond; ; timeout *= 4 {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			_, err := client.DeleteTopics(ctx, metadata.NewTopicID())
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) || outcomeOf(err) != "not made" || timeout > 10*time.Second {
				t.Fatalf("got %v, want %q", err, want)
			}
			if strings.Contains(err.Error(), want) {
				break
			}
		}
	}
}
