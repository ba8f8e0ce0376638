package local

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/backend"
)

func TestAdviceCutsNoOtherClientsSessionShort(t *testing.T) {
	advice := map[time.Duration]map[string]string{
		500 * time.Millisecond: {
			"tickTime": "50", "initLimit": "400", "syncLimit": "40",
			"minSessionTimeout": "500", "maxSessionTimeout": "40000",
		},
		time.Minute: {
			"tickTime": "2000", "initLimit": "150", "syncLimit": "60",
			"minSessionTimeout": "4000", "maxSessionTimeout": "180000",
		},
	}
	for timeout, want := range advice {
		var report backend.Report
		tuning{sessionTimeout: timeout}.advise(&report)
		diff := cmp.Diff(want, report.Timers)
		if diff != "" {
			t.Errorf("at %v: %s", timeout, diff)
		}
	}
}
