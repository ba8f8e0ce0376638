package kafkaport

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/core/admin"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/controller/rules"
	"github.com/kctl/kctl/internal/core/metadata"
)

// longTimeout turns a hang into a failure.
const longTimeout = time.Minute

// A fakeController runs the real rules, and feeds a view unless it is told to hold changes back.
type fakeController struct {
	state *metadata.State
	view  *metadata.State

	mu       sync.Mutex
	viewHeld bool
	absent   bool
}

// newFakeController returns a cluster of the active brokers 1, 2 and 3, which share an address.
func newFakeController(addr string) *fakeController {
	c := &fakeController{state: metadata.NewState(1 << 20), view: metadata.NewState(0)}
	c.decide(func(d *rules.Decision) { d.BeginTerm("test") })
	for id := int32(1); id <= 3; id++ {
		c.decide(func(d *rules.Decision) {
			d.Register(&api.RegisterRequest{ClusterId: "test", Broker: id, Incarnation: 1, KafkaAddr: addr, Rack: "r"})
		})
		c.decide(func(d *rules.Decision) {
			d.Heartbeat(&api.HeartbeatRequest{Broker: id, BrokerEpoch: int64(id)}, rules.Contact{Alive: true})
		})
	}
	return c
}

// decide runs a rule, applies its records, and returns the position after them.
func (c *fakeController) decide(rule rules.Rule) *api.Position {
	c.mu.Lock()
	defer c.mu.Unlock()

	var chunks [][]byte
	c.state.Read(func(img *metadata.Image, _ backend.Position) {
		d := rules.Decide(img, rules.Policy{MaxPartitions: 50_000, MaxPartitionsPerRequest: 50_000})
		rule(d)
		chunks = d.Batch().Chunks()
	})
	for _, chunk := range chunks {
		next := backend.Position{Epoch: 1, Seq: c.state.Position().Seq + 1}
		if err := c.state.Apply(next, chunk); err != nil {
			panic(err)
		}
	}

	if !c.viewHeld {
		c.updateView()
	}
	return api.NewPosition(c.state.Position())
}

func (c *fakeController) updateView() {
	at, snapshot := c.state.Snapshot()
	if err := c.view.Restore(at, metadata.SnapshotUpdate(at, snapshot).Bytes()); err != nil {
		panic(err)
	}
}

// holdView keeps changes from the view until releaseView.
func (c *fakeController) holdView() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.viewHeld = true
}

func (c *fakeController) releaseView() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.viewHeld = false
	c.updateView()
}

// vanish makes the controller answer no more calls.
func (c *fakeController) vanish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.absent = true
}

func (c *fakeController) expire(id int32) {
	c.decide(func(d *rules.Decision) { d.Expire(backend.Member{ID: id, Incarnation: 1}) })
}

// reach waits for ctx to end if the controller has vanished.
func (c *fakeController) reach(ctx context.Context) error {
	c.mu.Lock()
	absent := c.absent
	c.mu.Unlock()
	if absent {
		<-ctx.Done()
	}
	return ctx.Err()
}

func apply[Request any](
	ctx context.Context, c *fakeController, rule func(*rules.Decision, Request) []*api.Result, req Request,
) (*api.Results, error) {
	if err := c.reach(ctx); err != nil {
		return nil, err
	}
	var results []*api.Result
	at := c.decide(func(d *rules.Decision) { results = rule(d, req) })
	return &api.Results{Results: results, Position: at}, nil
}

func (c *fakeController) CreateTopics(ctx context.Context, req *api.CreateTopicsRequest) (*api.Results, error) {
	return apply(ctx, c, (*rules.Decision).CreateTopics, req)
}

func (c *fakeController) GrowTopics(ctx context.Context, req *api.GrowTopicsRequest) (*api.Results, error) {
	return apply(ctx, c, (*rules.Decision).GrowTopics, req)
}

func (c *fakeController) DeleteTopics(ctx context.Context, ids ...metadata.TopicID) (*api.Results, error) {
	req := &api.DeleteTopicsRequest{}
	for _, id := range ids {
		req.Ids = append(req.Ids, id[:])
	}
	return apply(ctx, c, (*rules.Decision).DeleteTopics, req)
}

func (c *fakeController) ConfigureTopics(ctx context.Context, req *api.ConfigureTopicsRequest) (*api.Results, error) {
	return apply(ctx, c, (*rules.Decision).ConfigureTopics, req)
}

func (c *fakeController) Reassign(ctx context.Context, req *api.ReassignRequest) (*api.Results, error) {
	return apply(ctx, c, (*rules.Decision).Reassign, req)
}

func (c *fakeController) Unregister(ctx context.Context, broker int32) (*api.Results, error) {
	unregister := func(d *rules.Decision, id int32) []*api.Result { return []*api.Result{d.Unregister(id)} }
	return apply(ctx, c, unregister, broker)
}

func (c *fakeController) Elect(ctx context.Context, req *api.ElectRequest) (*api.ElectReply, error) {
	if err := c.reach(ctx); err != nil {
		return nil, err
	}
	var topics []*api.TopicElections
	at := c.decide(func(d *rules.Decision) { topics = d.Elect(req) })
	return &api.ElectReply{Topics: topics, Position: at}, nil
}

func (c *fakeController) Read(ctx context.Context, _ *api.ReadRequest) (*metadata.Image, backend.Position, error) {
	if err := c.reach(ctx); err != nil {
		return nil, backend.Position{}, err
	}
	at, snapshot := c.state.Snapshot()
	img, err := metadata.ReadSnapshot(metadata.SnapshotUpdate(at, snapshot).Bytes())
	return img, at, err
}

func (c *fakeController) Controller(ctx context.Context) (admin.Controller, error) {
	return admin.Controller{ID: 9001, Epoch: 2}, c.reach(ctx)
}

// Statuses has 9001 leading, 9002 still in the last epoch, and 9003 silent.
func (c *fakeController) Statuses(context.Context, []int32, *api.StatusRequest) map[int32]*api.StatusReply {
	end := &api.Position{Epoch: 2, Seq: 7}
	return map[int32]*api.StatusReply{
		9001: {Controller: &api.ControllerStatus{
			Active:          true,
			Epoch:           2,
			Image:           &api.ImageStatus{Position: end},
			BrokerPositions: map[int32]*api.Position{1: end, 2: {Epoch: 2, Seq: 5}},
		}},
		9002: {Controller: &api.ControllerStatus{Image: &api.ImageStatus{Position: &api.Position{Epoch: 1, Seq: 40}}}},
	}
}

// newServer returns the server of broker 2.
func newServer(addr string, opts Options) (*Server, *fakeController) {
	c := newFakeController(addr)
	opts.Broker = 2
	opts.View = c.view
	opts.Log = slog.New(slog.DiscardHandler)
	opts.Voters = map[int32]string{9001: "a:1", 9002: "b:2", 9003: "c:3"}
	if opts.Controller == nil {
		opts.Controller = c
	}
	return New(opts), c
}

// A fixture is a server that listens on loopback.
type fixture struct {
	controller *fakeController
	server     *Server
	addr       string
}

func serve(t *testing.T, opts Options) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f := fixture{addr: listener.Addr().String()}
	f.server, f.controller = newServer(f.addr, opts)
	var wg sync.WaitGroup
	wg.Go(func() { _ = f.server.Serve(t.Context(), listener) })
	t.Cleanup(wg.Wait)
	return f
}

func (f fixture) dial(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", f.addr)
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(longTimeout)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// create adds a topic whose partitions are all on brokers 1 and 2.
func (c *fakeController) create(t testing.TB, name string, partitions int) {
	assignment := &api.Assignment{}
	for range partitions {
		assignment.Append(1, 2)
	}
	id := metadata.NewTopicID()
	topic := &api.NewTopic{Name: name, Id: id[:], Partitions: -1, Replicas: -1, Assignment: assignment}

	results, err := c.CreateTopics(t.Context(), &api.CreateTopicsRequest{Topics: []*api.NewTopic{topic}})
	must(t, err)
	must(t, results.Err())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const correlationID = 77

func frameOf(req kmsg.Request, version int16) []byte {
	req.SetVersion(version)
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, correlationID)
}

func write(t *testing.T, conn net.Conn, bytes []byte) {
	t.Helper()
	_, err := conn.Write(bytes)
	must(t, err)
}

func receive(t *testing.T, conn net.Conn, resp kmsg.Response) {
	t.Helper()
	var size uint32
	must(t, binary.Read(conn, binary.BigEndian, &size))
	body := make([]byte, size)
	_, err := io.ReadFull(conn, body)
	must(t, err)
	if got := binary.BigEndian.Uint32(body); got != correlationID {
		t.Fatalf("the correlation id is %d", got)
	}

	body = body[4:]
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // This skips the header's empty list of tagged fields.
	}
	must(t, resp.ReadFrom(body))
}

// ask sends a request in a version, and returns the reply.
func ask[Response kmsg.Response](t *testing.T, conn net.Conn, req kmsg.Request, version int16) Response {
	t.Helper()
	write(t, conn, frameOf(req, version))
	resp := req.ResponseKind()
	receive(t, conn, resp)
	return resp.(Response)
}
