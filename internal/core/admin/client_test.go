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
	id       int32
	cluster  string
	role     atomic.Pointer[api.ControllerStatus]
	failures []codes.Code
	tickets  atomic.Int32
	onCall   func(context.Context)

	mu      sync.Mutex
	retries []bool // of each deletion
	ids     []string
}

func active(epoch int64) *fake {
	f := &fake{cluster: "c"}
	f.role.Store(&api.ControllerStatus{Active: epoch > 0, Epoch: epoch})
	return f
}

func (f *fake) Status(context.Context, *api.StatusRequest) (*api.StatusReply, error) {
	return &api.StatusReply{ClusterId: f.cluster, Node: f.id, Controller: f.role.Load()}, nil
}

func (f *fake) answer(ctx context.Context, note func()) (*api.Results, error) {
	if f.onCall != nil {
		f.onCall(ctx)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if note(); len(f.failures) == 0 {
		return &api.Results{Results: []*api.Result{nil}}, nil
	}
	code := f.failures[0]
	f.failures = f.failures[1:]
	return nil, status.Error(code, "as told")
}

func (f *fake) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	return f.answer(ctx, func() { f.ids = append(f.ids, string(req.Topics[0].Id)) })
}

func (f *fake) DeleteTopics(ctx context.Context, req *api.DeleteTopicsRequest) (*api.Results, error) {
	return f.answer(ctx, func() { f.retries = append(f.retries, req.Retry) })
}

func (f *fake) NewTicket(context.Context, *api.NewTicketRequest) (*api.Ticket, error) {
	return &api.Ticket{Id: fmt.Append(nil, f.tickets.Add(1))}, nil
}

func (f *fake) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	ticket := string(req.Ticket.Id)
	if req.Ticket.Retry {
		ticket += " again"
	}
	return f.answer(ctx, func() { f.ids = append(f.ids, ticket) })
}

func clientOf(t *testing.T, fakes ...*fake) *admin.Client {
	listeners := map[string]*bufconn.Listener{} // in memory, so that a test's clock can be virtual
	cfg := &spec.Cluster{ID: "c", Dial: func(ctx context.Context, addr string) (net.Conn, error) { return listeners[addr].DialContext(ctx) }}
	for i, f := range fakes {
		addr, listener := fmt.Sprint("127.0.0.1:", i+1), bufconn.Listen(1<<16)
		listeners[addr] = listener
		f.id = int32(i)
		server := rpc.NewServer(nil)
		api.RegisterControllerServer(server, f)
		api.RegisterNodeServer(server, f)
		var wg sync.WaitGroup
		wg.Go(func() { _ = server.Serve(listener) })
		t.Cleanup(func() { server.Stop(); wg.Wait() })
		cfg.Nodes = append(cfg.Nodes, spec.Node{ID: f.id, Roles: []spec.Role{spec.RoleController}, Listen: addr})
	}
	c, err := admin.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestClientKnowsWhetherAFailedChangeMayHaveLanded(t *testing.T) {
	const elsewhere, lost, refused = codes.FailedPrecondition, codes.Unavailable, codes.Aborted
	for name, c := range map[string]struct {
		once            bool
		failures        []codes.Code
		retries         []bool
		failed, unknown bool
	}{
		"NotTheController":      {failures: []codes.Code{elsewhere}, retries: []bool{false, false}},
		"NotTheControllerOnce":  {once: true, failures: []codes.Code{elsewhere}, retries: []bool{false, false}},
		"LostThenAnswered":      {failures: []codes.Code{lost, elsewhere}, retries: []bool{false, true, true}},
		"LostOnce":              {once: true, failures: []codes.Code{lost}, retries: []bool{false}, failed: true, unknown: true},
		"NotApplied":            {failures: []codes.Code{refused}, retries: []bool{false}, failed: true},
		"LostAndThenNotApplied": {failures: []codes.Code{lost, refused}, retries: []bool{false, true}, failed: true, unknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := active(1)
			f.failures = c.failures
			client := clientOf(t, active(0), f)
			client.Once = c.once
			_, err := client.DeleteTopics(t.Context(), metadata.NewTopicID())
			f.mu.Lock()
			defer f.mu.Unlock()
			if (err != nil) != c.failed || errors.Is(err, admin.ErrUnknownOutcome) != c.unknown || !slices.Equal(f.retries, c.retries) {
				t.Errorf("got %v, after attempts with retry %v", err, f.retries)
			}
		})
	}
}

func TestEveryAttemptAtACreationHasTheSameID(t *testing.T) {
	f := active(1)
	f.failures = []codes.Code{codes.Unavailable}
	_, err := clientOf(t, f).CreateTopics(t.Context(), &api.CreateTopicsRequest{Topics: []*api.NewTopic{{Name: "a"}}})
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil || len(f.ids) != 2 || len(f.ids[0]) != 16 || f.ids[0] != f.ids[1] {
		t.Errorf("got %v, with ids %q", err, f.ids)
	}
}

func TestAnExpiredTicketIsReplacedOnlyIfNoAttemptCanHaveLanded(t *testing.T) {
	const expired, lost = codes.OutOfRange, codes.Unavailable
	for name, c := range map[string]struct {
		failures []codes.Code
		attempts []string
		unknown  bool
	}{
		"Lost":            {failures: []codes.Code{lost}, attempts: []string{"1", "1 again"}},
		"Expired":         {failures: []codes.Code{expired}, attempts: []string{"1", "2"}},
		"LostThenExpired": {failures: []codes.Code{lost, expired}, attempts: []string{"1", "1 again"}, unknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := active(1)
			f.failures = c.failures
			_, err := clientOf(t, f).Reassign(t.Context(), &api.ReassignRequest{})
			f.mu.Lock()
			defer f.mu.Unlock()
			if (err != nil) != c.unknown || errors.Is(err, admin.ErrUnknownOutcome) != c.unknown {
				t.Errorf("got %v", err)
			}
			if !slices.Equal(f.ids, c.attempts) {
				t.Errorf("the attempts had the tickets %q, want %q", f.ids, c.attempts)
			}
		})
	}
}

func TestCallLeavesAPausedControllerForItsSuccessor(t *testing.T) {
	paused, next := active(1), active(0)
	paused.onCall = func(ctx context.Context) {
		paused.role.Store(nil)
		next.role.Store(&api.ControllerStatus{Active: true, Epoch: 2})
		<-ctx.Done()
	}
	_, err := clientOf(t, paused, next).DeleteTopics(t.Context(), metadata.NewTopicID())
	next.mu.Lock()
	defer next.mu.Unlock()
	if err != nil || !slices.Equal(next.retries, []bool{true}) {
		t.Errorf("got %v, and the successor saw %v", err, next.retries)
	}
}

func TestTimedCallFindsALateControllerAsSoonAsAnEarlyOne(t *testing.T) {
	for _, absent := range []time.Duration{30 * time.Millisecond, 1010 * time.Millisecond, 5010 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			f, began := active(0), time.Now()
			client := clientOf(t, f)
			client.Timed = true
			time.AfterFunc(absent, func() { f.role.Store(&api.ControllerStatus{Active: true, Epoch: 1}) })
			_, err := client.DeleteTopics(t.Context(), metadata.NewTopicID())
			if late := time.Since(began) - absent; err != nil || late > 20*time.Millisecond {
				t.Errorf("after %v without a controller, the call was %v late (%v)", absent, late, err)
			}
		})
	}
}

func TestWithoutAControllerAChangeFailsForCertainAndSaysWhy(t *testing.T) {
	loading, failing, stranger := active(0), active(0), active(1)
	loading.role.Store(&api.ControllerStatus{TakingOver: true})
	failing.role.Store(&api.ControllerStatus{LastError: "disk full"})
	stranger.cluster = "other"
	for want, f := range map[string]*fake{"needs a quorum": active(0), "still taking over": loading, "disk full": failing, `of cluster "other"`: stranger} {
		client := clientOf(t, f)
		// On a slow machine the first deadlines may pass before the node has answered at all.
		for patience := 30 * time.Millisecond; ; patience *= 4 {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			_, err := client.DeleteTopics(ctx, metadata.NewTopicID())
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, admin.ErrUnknownOutcome) || patience > 10*time.Second {
				t.Fatalf("got %v, want %q", err, want)
			}
			if strings.Contains(err.Error(), want) {
				break
			}
		}
	}
}
