package kafka

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

func ms(n float64) clock.Stamp {
	return clock.Stamp(n * float64(time.Millisecond))
}

// journalOfADeparture has controller 9 log a line at 3 ms, and from 5 ms on write the records that take out broker 1.
func journalOfADeparture(t *testing.T, line string) *journal {
	t.Helper()
	log := host.Tail{Host: &host.Loopback{}, Path: filepath.Join(t.TempDir(), "log")}
	if err := os.WriteFile(log.Path, []byte("2025-01-01T00:00:00.003Z INFO "+line+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	midnight := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	j := &journal{
		controller: 9,
		logs:       launch.Logs{9: &log},
		logged:     map[phaseLine]clock.Stamp{},
		since:      clock.Instant{Wall: midnight},
		runs:       func(string) bool { return false },
		wall:       func(_ int32, theirs time.Time) time.Time { return theirs },
	}

	records := []metalog.Change{
		{Kind: metalog.BrokerDraining, Node: 1},
		{Kind: metalog.PartitionChanged, Node: 1, Leader: 2},
		{Kind: metalog.PartitionChanged, Node: 1, Leader: metalog.NoLeader},
		{Kind: metalog.PartitionChanged, Node: 2, Leader: 2},
		{Kind: metalog.BrokerFenced, Node: 1},
	}
	for i, c := range records {
		c.Epoch = 2
		c.Offset = int64(10 + i)
		c.Appended = midnight.Add(time.Duration(5+i) * time.Millisecond)
		j.note(c)
	}
	return j
}

func TestRecordsAndLogLinesBecomeADeparture(t *testing.T) {
	tests := []struct {
		line   string
		cause  trace.Cause
		offset int64
	}{
		{"Unfenced broker 1 has requested and been granted a controlled shutdown", trace.Drain, 13},
		{"Fencing broker 1 at epoch 7 because its session has timed out", trace.Expire, 14},
	}
	for _, test := range tests {
		// A time in whole milliseconds is taken to be in the middle of its millisecond.
		want := trace.Event{
			Kind:      trace.Committed,
			Cause:     test.cause,
			Node:      9,
			Broker:    1,
			Epoch:     2,
			Position:  backend.Position{Epoch: 2, Seq: test.offset},
			Began:     ms(3.5),
			Decided:   ms(5.5),
			At:        ms(5.5),
			Unstamped: true,
			Changed:   3,
			Offline:   1,
		}
		if diff := cmp.Diff([]trace.Event{want}, journalOfADeparture(t, test.line).take()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestDepartureThatNoLogLineExplainsIsAnError(t *testing.T) {
	j := journalOfADeparture(t, "Fencing broker 11 at epoch 7 because its session has timed out")
	if j.err == nil {
		t.Errorf("got %+v", j.events)
	}
}
