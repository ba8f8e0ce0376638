package interop_test

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/own"
)

// clockTopic gains a partition each time that a test waits for a cluster to settle.
// A broker that shows the newest partition has seen every change before it.
const clockTopic = "clock"

// A side is a cluster, kctl's or Kafka's, as a client and an operator see it. Broker 1 never stops.
type side struct {
	fleet        *harness.Fleet
	awaitServing func(ctx context.Context, name string) error
	addrs        map[int32]string
	live         map[int32]*kgo.Client // a client for each broker that runs
	clock        int32                 // the partitions of clockTopic
}

func kctlSide(t *testing.T, c *own.Cluster) *side {
	s := &side{
		fleet:        c.Fleet,
		awaitServing: func(ctx context.Context, name string) error { return c.AwaitServing(ctx, name) },
		addrs:        map[int32]string{},
	}
	for _, n := range c.Spec.Nodes {
		if n.KafkaAddr() != "" {
			s.addrs[n.ID] = n.KafkaAddr()
		}
	}
	s.connect(t)
	return s
}

func kafkaSide(t *testing.T, fleet *harness.Fleet, c *launch.Cluster) *side {
	s := &side{
		fleet:        fleet,
		awaitServing: func(ctx context.Context, _ string) error { return c.AwaitReady(ctx) },
		addrs:        map[int32]string{},
	}
	for _, n := range c.Nodes {
		s.addrs[n.ID] = n.Addrs["PLAINTEXT"]
	}
	s.connect(t)
	return s
}

func (s *side) connect(t *testing.T) {
	s.live = map[int32]*kgo.Client{}
	for id, addr := range s.addrs {
		s.live[id] = newClient(t, addr)
	}
}

// broker returns a handle that sends requests to one broker as they are, without the client's checks and splitting.
func (s *side) broker(id int32) *kgo.Broker { return s.live[id].SeedBrokers()[0] }

// A step is something done to a cluster. It returns the error codes that it got, as errorCodes lists them.
type step func(*testing.T, *side) []string

func stop(id int32) step  { return endBroker(id, syscall.SIGTERM) }
func crash(id int32) step { return endBroker(id, syscall.SIGKILL) }

func endBroker(id int32, signal syscall.Signal) step {
	return func(t *testing.T, s *side) []string {
		must(t, s.fleet.End(withTimeout(t), signal, harness.Name(id)))
		delete(s.live, id)
		return nil
	}
}

func start(id int32) step {
	return func(t *testing.T, s *side) []string {
		must(t, s.fleet.Launch(harness.Name(id)))
		must(t, s.awaitServing(withTimeout(t), harness.Name(id)))
		s.live[id] = newClient(t, s.addrs[id])
		return nil
	}
}

// send sends a request to broker 1.
func send(req kmsg.Request) step {
	return func(t *testing.T, s *side) []string {
		t.Helper()
		resp, err := s.broker(1).Request(withTimeout(t), req)
		must(t, err)
		codes := errorCodes("", reflect.ValueOf(resp).Elem())
		slices.Sort(codes)
		return slices.Compact(codes)
	}
}

// errorCodes lists each code in a response after the topic and the partition that it is about,
// as in "orders 0 code=ELECTION_NOT_NEEDED". It goes by the names of fields, so that it can read any kind of response.
func errorCodes(about string, v reflect.Value) []string {
	for _, name := range []string{"Topic", "ResourceName", "Partition"} {
		field := reflect.Indirect(v.FieldByName(name))
		if field.IsValid() {
			about += fmt.Sprintf("%.60v ", fmt.Sprint(field))
		}
	}

	var codes []string
	code := v.FieldByName("ErrorCode")
	if code.IsValid() {
		codes = append(codes, about+"code="+codeName(int16(code.Int())))
	}

	for _, name := range []string{"Topics", "Resources", "Partitions"} {
		list := v.FieldByName(name)
		if !list.IsValid() {
			continue
		}
		for _, item := range list.Seq2() {
			codes = append(codes, errorCodes(about, item)...)
		}
	}
	return codes
}

// codeName returns Kafka's name for an error code, or the number of a code that the client does not know.
func codeName(code int16) string {
	if code == 0 {
		return "NONE"
	}
	known := kerr.TypedErrorForCode(code)
	if known.Code != code {
		return strconv.Itoa(int(code))
	}
	return known.Message
}

// do takes a step that must meet no error, and waits for the cluster to settle.
func (s *side) do(t *testing.T, what step) {
	t.Helper()
	for _, code := range what(t, s) {
		if !strings.HasSuffix(code, "code=NONE") {
			t.Fatalf("refused: %s", code)
		}
	}
	s.settle(t)
}

// settle waits until nothing more will happen by itself, and returns a line for each partition and each move.
func (s *side) settle(t *testing.T) []string {
	t.Helper()
	eventually(t, func() error { return s.checkLiveBrokersListed(t.Context()) })
	s.advanceClock(t)

	var partitions []string
	eventually(t, func() error {
		var err error
		partitions, err = s.agreedView(t.Context())
		return err
	})
	return append(partitions, s.moves(t)...)
}

// advanceClock adds a partition to clockTopic.
func (s *side) advanceClock(t *testing.T) {
	t.Helper()
	s.clock++
	addPartition := grow(clockTopic, s.clock, []int32{1})
	if s.clock == 1 {
		addPartition = create(assigned(clockTopic, []int32{1}))
	}
	codes := addPartition(t, s)
	if !slices.Equal(codes, []string{clockTopic + " code=NONE"}) {
		t.Fatalf("cannot mark the moment: %v", codes)
	}
}

// agreedView fails until every live broker has the same settled view.
func (s *side) agreedView(ctx context.Context) ([]string, error) {
	var agreed []string
	for id := range s.live {
		view, err := s.settledView(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("broker %d: %w", id, err)
		}
		if agreed != nil && !slices.Equal(agreed, view) {
			return nil, fmt.Errorf("brokers disagree:\n%q\n%q", agreed, view)
		}
		agreed = view
	}
	return agreed, nil
}

func (s *side) metadata(ctx context.Context, broker int32) (*kmsg.MetadataResponse, error) {
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.broker(broker))
}

// checkLiveBrokersListed fails unless the cluster lists exactly the brokers that run.
func (s *side) checkLiveBrokersListed(ctx context.Context) error {
	resp, err := s.metadata(ctx, 1)
	if err != nil {
		return err
	}
	var listed []int32
	for _, b := range resp.Brokers {
		listed = append(listed, b.NodeID)
	}
	slices.Sort(listed)
	live := slices.Sorted(maps.Keys(s.live))
	if !slices.Equal(listed, live) {
		return fmt.Errorf("brokers %v are listed, and %v are running", listed, live)
	}
	return nil
}

// settledView returns a line for each partition as one broker sees it. It fails while the broker is behind the clock,
// or a running replica has yet to join its ISR.
func (s *side) settledView(ctx context.Context, broker int32) ([]string, error) {
	resp, err := s.metadata(ctx, broker)
	if err != nil {
		return nil, err
	}

	lines := []string{} // This is not nil, which agreedView takes for no view yet.
	clock := 0
	for _, topic := range resp.Topics {
		if *topic.Topic == clockTopic {
			clock = len(topic.Partitions)
			continue
		}
		for _, p := range topic.Partitions {
			line := fmt.Sprintf("%s/%d leader=%d replicas=%v isr=%v offline=%v leader_epoch=%d code=%d",
				*topic.Topic, p.Partition, p.Leader, p.Replicas,
				sorted(p.ISR), sorted(p.OfflineReplicas), p.LeaderEpoch, p.ErrorCode)
			if s.isCatchingUp(p) {
				return nil, fmt.Errorf("not yet in sync: %s", line)
			}
			lines = append(lines, line)
		}
	}
	if clock != int(s.clock) {
		return nil, fmt.Errorf("its clock is at %d, not %d", clock, s.clock)
	}
	slices.Sort(lines)
	return lines, nil
}

// isCatchingUp says whether a partition has a leader, and a replica that runs but is not in the ISR.
func (s *side) isCatchingUp(p kmsg.MetadataResponseTopicPartition) bool {
	if p.Leader < 0 {
		return false
	}
	for _, id := range p.Replicas {
		if s.live[id] != nil && !slices.Contains(p.ISR, id) {
			return true
		}
	}
	return false
}

// moves returns a line for each reassignment that is under way.
func (s *side) moves(t *testing.T) []string {
	t.Helper()
	resp, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(withTimeout(t), s.broker(1))
	must(t, err)
	var lines []string
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			lines = append(lines, fmt.Sprintf("%s/%d moving replicas=%v adding=%v removing=%v",
				topic.Topic, p.Partition, p.Replicas, p.AddingReplicas, p.RemovingReplicas))
		}
	}
	slices.Sort(lines)
	return lines
}

// shows waits for the cluster to settle, and requires a line that starts with each text.
func (s *side) shows(t *testing.T, texts ...string) {
	t.Helper()
	requireLines(t, s.settle(t), texts)
}

// requireLines requires a line that starts with each text.
func requireLines(t *testing.T, lines, texts []string) {
	t.Helper()
	for _, text := range texts {
		startsWithText := func(line string) bool { return strings.HasPrefix(line, text) }
		if !slices.ContainsFunc(lines, startsWithText) {
			t.Errorf("no %q in:\n%s", text, strings.Join(lines, "\n"))
		}
	}
}

func sorted(ids []int32) []int32 { return slices.Sorted(slices.Values(ids)) }
