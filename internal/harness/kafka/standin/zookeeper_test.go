package standin

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/trace"
)

func TestAStandInTracesADepartureOnlyOnceTheLastWaveHasCome(t *testing.T) {
	const controller = 100
	path := filepath.Join(t.TempDir(), "trace")
	b := &broker{Config: Config{ID: 1, Partitions: 2, Voters: map[int32]string{controller: ""}}}
	b.quorum = wire.NewQuorum(b.Voters, 0)
	var err error
	if b.trace, err = trace.Append(path, b.ID); err != nil {
		t.Fatal(err)
	}
	defer b.trace.Close()
	p, tail := &pushed{broker: b, standing: map[int32]trace.Cause{}}, host.Tail{Host: new(host.Loopback), Path: path}

	type state = kmsg.UpdateMetadataRequestTopicPartition
	partition := func(index, version int32, isr ...int32) []state {
		return []state{{Partition: index, Leader: isr[0], ISR: isr, Replicas: []int32{1, 2}, ZKVersion: version}}
	}
	registrations := []int64{8: 1, 1, 1, 0, 1}
	for i, step := range []struct {
		epoch  int32
		live   []int32
		states []state
		want   string
	}{
		{1, []int32{1}, partition(0, 0, 2, 1), ""},
		{1, []int32{1, 2}, partition(1, 0, 1, 2), "applied 2, leaders map[1:1 2:1]; 1 unfence; 2 unfence"},
		{1, []int32{1, 2}, partition(0, 1, 1), "applied 3, leaders map[1:2 2:0]"},
		{1, []int32{1, 2}, partition(1, 1, 1), "applied 4, leaders map[]; 2 drain"},
		{1, []int32{1}, nil, "applied 4, leaders map[]; 2 expire"},
		{2, []int32{1}, partition(0, 1, 1), ""},
		{1, []int32{1}, partition(1, 9, 2), "refused"},
		{2, []int32{1}, partition(1, 1, 1), "applied 4, leaders map[]"},
		// Its own session ends, and it misses broker 2's return. What it knew must not pass for a shutdown's first wave.
		{2, []int32{1, 2}, partition(0, 4, 2), ""},
		{2, []int32{1, 2}, partition(1, 4, 2), "applied 10, leaders map[1:0 2:2]; 2 unfence"},
		// After a cut, old connections deliver an outdated state, and an update for its last registration.
		{2, []int32{1}, partition(1, 3, 1), ""},
		{2, []int32{1}, partition(1, 4, 2), "refused"},
		{2, []int32{1, 2}, partition(1, 5, 2), "applied 11, leaders map[]"},
	} {
		req := &kmsg.UpdateMetadataRequest{
			Version: 8, ControllerID: controller, ControllerEpoch: step.epoch, BrokerEpoch: registrations[i],
			TopicStates: []kmsg.UpdateMetadataRequestTopicState{{Topic: "t", PartitionStates: step.states}},
		}
		for _, id := range append(step.live, controller) {
			req.LiveBrokers = append(req.LiveBrokers, kmsg.UpdateMetadataRequestLiveBroker{ID: id})
		}
		reply, err := p.handle(&kmsg.UpdateMetadataRequest{Version: req.Version}, req.AppendTo(nil))
		events, readErr := trace.Read(&tail)
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		var got []string
		if reply.(*kmsg.UpdateMetadataResponse).ErrorCode != 0 {
			got = append(got, "refused")
		}
		slices.SortStableFunc(events, func(a, b trace.Event) int { return int(a.Broker - b.Broker) })
		for _, e := range events {
			if e.Kind == trace.Applied {
				got = append(got, fmt.Sprintf("applied %d, leaders %v", e.Position.Seq, e.Leaders))
			} else {
				got = append(got, fmt.Sprint(e.Broker, " ", e.Cause))
			}
		}
		if strings.Join(got, "; ") != step.want {
			t.Errorf("%+v: got %q", step, got)
		}
	}
}
