package bench

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/harness/clients"
)

func TestLatencyWithoutASampleIsAbsentFromJSON(t *testing.T) {
	for _, c := range []struct {
		seen clients.Load
		want string
	}{
		{
			seen: clients.Load{Writes: 2, Failed: 2},
			want: `{"writes_per_second":1,"writes":2,"failed":2,"waiting":0}`,
		},
		{
			seen: clients.Load{Writes: 1, Waiting: 1, ShortestWait: time.Second, Latencies: []time.Duration{time.Second}},
			want: `{"writes_per_second":1,"writes":1,"failed":0,"waiting":1,"shortest_wait_ms":1000,` +
				`"p50_ms":1000,"p90_ms":1000,"p99_ms":1000,"max_ms":1000}`,
		},
	} {
		got, err := json.Marshal(loadFigures(1, c.seen))
		if err != nil || string(got) != c.want {
			t.Errorf("got %s (%v), want %s", got, err, c.want)
		}
	}
}
