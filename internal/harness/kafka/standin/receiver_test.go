package standin

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

const controllerID = 100

// A sender plays a controller on ZooKeeper to broker 1, in a cluster with two partitions on the brokers 1 and 2.
type sender struct {
	t        *testing.T
	receiver *receiver
	trace    host.Tail

	// These go into each update.
	epoch        int32
	registration int64
	live         []int32
}

func newSender(t *testing.T) *sender {
	path := filepath.Join(t.TempDir(), "trace")
	b, err := newBroker(Config{ID: 1, Partitions: 2, Voters: map[int32]string{controllerID: ""}, Trace: path})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.trace.Close() })
	return &sender{t: t, receiver: newReceiver(b), trace: host.Tail{Host: new(host.Loopback), Path: path}, epoch: 1}
}

type partitionState = kmsg.UpdateMetadataRequestTopicPartition

// partition is led by the first member of its ISR.
func partition(index, version int32, isr ...int32) []partitionState {
	return []partitionState{{Partition: index, Leader: isr[0], ISR: isr, Replicas: []int32{1, 2}, ZKVersion: version}}
}

// send sends an update, and checks what the broker answers and traces.
func (s *sender) send(states []partitionState, want string) {
	s.t.Helper()
	req := &kmsg.UpdateMetadataRequest{
		Version:         8,
		ControllerID:    controllerID,
		ControllerEpoch: s.epoch,
		BrokerEpoch:     s.registration,
		TopicStates:     []kmsg.UpdateMetadataRequestTopicState{{Topic: "t", PartitionStates: states}},
	}
	for _, id := range append(s.live, controllerID) {
		req.LiveBrokers = append(req.LiveBrokers, kmsg.UpdateMetadataRequestLiveBroker{ID: id})
	}
	reply, err := s.receiver.handle(&kmsg.UpdateMetadataRequest{Version: req.Version}, req.AppendTo(nil))
	if err != nil {
		s.t.Fatal(err)
	}

	got := s.traced()
	if reply.(*kmsg.UpdateMetadataResponse).ErrorCode != 0 {
		got = append(got, "refused")
	}
	if strings.Join(got, "; ") != want {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func (s *sender) traced() []string {
	s.t.Helper()
	events, err := trace.Read(&s.trace)
	if err != nil {
		s.t.Fatal(err)
	}
	slices.SortStableFunc(events, func(a, b trace.Event) int { return cmp.Compare(a.Broker, b.Broker) })

	var lines []string
	for _, e := range events {
		if e.Kind == trace.Applied {
			lines = append(lines, fmt.Sprintf("applied %d, leaders %v", e.Position.Seq, e.Leaders))
		} else {
			lines = append(lines, fmt.Sprint(e.Broker, " ", e.Cause))
		}
	}
	return lines
}

func TestAStandInTracesADepartureOnlyOnceTheLastWaveHasCome(t *testing.T) {
	s := newSender(t)

	// Nothing is traced until the image is whole.
	s.live = []int32{1}
	s.send(partition(0, 0, 2, 1), "")
	s.live = []int32{1, 2}
	s.send(partition(1, 0, 1, 2), "applied 2, leaders map[1:1 2:1]; 1 unfence; 2 unfence")

	// Broker 2 shuts down: its leadership moves first, then it leaves the other ISR, and then its session ends.
	s.send(partition(0, 1, 1), "applied 3, leaders map[1:2 2:0]")
	s.send(partition(1, 1, 1), "applied 4, leaders map[]; 2 drain")
	s.live = []int32{1}
	s.send(nil, "applied 4, leaders map[]; 2 expire")

	// A new controller sends everything again, and the old one is refused meanwhile.
	s.epoch = 2
	s.send(partition(0, 1, 1), "")
	s.epoch = 1
	s.send(partition(1, 9, 2), "refused")
	s.epoch = 2
	s.send(partition(1, 1, 1), "applied 4, leaders map[]")

	// The broker's own session ends, and it misses broker 2's return.
	// What it knew must not pass for the first wave of a shutdown.
	s.registration = 1
	s.live = []int32{1, 2}
	s.send(partition(0, 4, 2), "")
	s.send(partition(1, 4, 2), "applied 10, leaders map[1:0 2:2]; 2 unfence")

	// After a cut, old connections deliver an outdated state, and an update for the last registration.
	s.live = []int32{1}
	s.send(partition(1, 3, 1), "")
	s.registration = 0
	s.send(partition(1, 4, 2), "refused")
	s.registration = 1
	s.live = []int32{1, 2}
	s.send(partition(1, 5, 2), "applied 11, leaders map[]")
}
