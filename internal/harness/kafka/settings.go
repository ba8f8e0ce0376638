package kafka

import (
	"fmt"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/launch"
	"github.com/kctl/kctl/internal/host/jvm"
)

// settings is what Kafka is given for a shape.
type settings struct {
	shape harness.Shape
}

const (
	// elrFeature is turned off, since kctl's own controller keeps no eligible leader replicas.
	elrFeature = "eligible.leader.replicas.version"
	// idleFetch is the longest that Kafka's leader holds a voter's fetch. It cannot be configured.
	idleFetch = 500 * time.Millisecond
)

// heartbeat is the brokers' interval. A broker dies half an interval after its last heartbeat on
// average, and the controller looks for expired sessions every eighth of a session. With this
// interval the two cancel, and the typical time to notice is the session timeout.
func (s settings) heartbeat() time.Duration { return s.shape.Config.FailureTimeout / 8 }

// fetchTimeout runs from a voter's last reply, which is on average half an idle fetch before the
// leader's death. With less than two idle fetches, healthy followers would time out.
func (s settings) fetchTimeout() time.Duration {
	return max(s.shape.Config.FailureTimeout+idleFetch/2, 2*idleFetch)
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func (s settings) timers() map[string]string {
	election := max(s.shape.Config.FailureTimeout/10, 100*time.Millisecond)
	return map[string]string{
		sessionKey:   millis(s.shape.Config.FailureTimeout),
		heartbeatKey: millis(s.heartbeat()),
		fetchKey:     millis(s.fetchTimeout()),
		// These are the price of a split vote, which should not outweigh the timeout itself.
		electionKey: millis(election),
		backoffKey:  millis(election),
	}
}

func (s settings) properties() map[string]string {
	all := s.timers()
	all["controller.quorum.append.linger.ms"] = "0"
	all["auto.leader.rebalance.enable"] = "false"
	// A trial's records have to outlast its verification.
	all["metadata.max.retention.bytes"] = "-1"
	return all
}

// heap is about twice what a controller keeps alive, which leaves the collector room.
func (s settings) heap() string { return launch.Heap(s.shape, 1536) }

// logPerReplica and emptyLogs estimate a controller's files.
// Neither the metadata log nor the server's own is trimmed, and each trial adds to them.
const (
	logPerReplica = 2 << 10
	emptyLogs     = 32 << 20
)

func (s settings) report() backend.Report {
	cfg := s.shape.Config
	r := launch.Report(s.shape, jvm.Kafka(), cfg.Kafka.Home, s.heap(), s.properties())
	r.Settings[elrFeature] = "0"
	r.DiskBytes = int64(cfg.Quorum) * (emptyLogs + logPerReplica*int64(s.shape.Replicas))
	s.advise(&r)

	if s.fetchTimeout() > cfg.FailureTimeout+idleFetch/2 {
		warning := fmt.Sprintf("Kafka's leader holds an idle fetch for %v, so its voters' fetch timeout stays at %v",
			idleFetch, s.fetchTimeout())
		r.Warnings = append(r.Warnings, warning)
	}
	return r
}
