package kafka

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/input/config"
)

func adviceAt(timeout time.Duration) backend.Report {
	cfg := config.Default()
	var report backend.Report
	settings{harness.Shape{Config: cfg.At(timeout)}}.advise(&report)
	return report
}

func TestBrokersChangeFirstOnlyForAShorterSession(t *testing.T) {
	firstRoles := map[time.Duration]string{3 * time.Second: "broker", 30 * time.Second: "controller"}
	for timeout, want := range firstRoles {
		steps := adviceAt(timeout).Rollout
		if len(steps) != 2 || !strings.HasPrefix(steps[0].Where, "every Kafka "+want) {
			t.Errorf("at %v the steps are %+v, want each %s first", timeout, steps, want)
		}
	}
}

func TestBrokersGetTheirHeartbeatAndRoomToFindANewController(t *testing.T) {
	advice := adviceAt(3 * time.Second)
	want := map[string]string{
		"broker.heartbeat.interval.ms":         "375",
		"controller.quorum.request.timeout.ms": "1000",
	}
	for key, value := range want {
		if advice.Timers[key] != value || !slices.Contains(advice.Rollout[0].Keys, key) {
			t.Errorf("brokers do not get %s=%s from %+v", key, value, advice)
		}
	}
}

func TestSessionThatOnlyAStandInKeepsIsRefused(t *testing.T) {
	for timeout, unsafe := range map[time.Duration]bool{2 * time.Second: true, 3 * time.Second: false} {
		objection := adviceAt(timeout).Objection(backend.Conditions{})
		if (objection != "") != unsafe {
			t.Errorf("at %v the objection is %q", timeout, objection)
		}
	}
}
