package serverconf

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/input/serverprops"
)

const (
	// idleFetch is the longest that Kafka's leader holds a voter's fetch. It cannot be configured.
	idleFetch = 500 * time.Millisecond

	// A real broker looks for a new controller with one fetch at a time, to a voter chosen at random, and so
	// may wait out a request to the silent one. Its session has room for two such requests and then a heartbeat.
	requestsPerSession = 3
	// shortestRequest leaves an idle fetch, which the leader holds, time to return.
	shortestRequest = 2 * idleFetch
	shortestSession = requestsPerSession * shortestRequest
)

// KRaftProgram returns the release that runs KRaft, with its home if the user names one.
func KRaftProgram(cfg *config.Config) (program jvm.Program, home string) {
	if cfg.Kafka.KRaftOn39 {
		return jvm.KafkaZK(), ""
	}
	return jvm.Kafka(), cfg.Kafka.Home
}

// KRaftIsBefore4 says whether that release is a 3.x, which has neither pre-votes nor eligible leader replicas.
func KRaftIsBefore4(cfg *config.Config) bool {
	program, home := KRaftProgram(cfg)
	install, _ := program.Find(home)
	return strings.HasPrefix(cmp.Or(install.Version, program.Version), "3.")
}

// OnKRaft has the timers of [KRaftTimers], unless Kafka keeps its own.
func OnKRaft(cfg *config.Config) Conf {
	c := newConf(cfg, serverprops.KRaft)
	// The harness reads the metadata log, in which a trial's records have to outlast its verification.
	c.Properties["metadata.max.retention.bytes"] = "-1"
	if cfg.Kafka.OwnTimers {
		return c
	}

	c.SetTimers(KRaftTimers(cfg.FailureTimeout))
	if fetch := c.ControllerTimeout(); fetch > cfg.FailureTimeout+idleFetch/2 {
		warning := fmt.Sprintf("Kafka's leader holds an idle fetch for %v, so its voters' fetch timeout stays at %v",
			idleFetch, fetch)
		c.Warnings = append(c.Warnings, warning)
	}
	return c
}

// KRaftTimers make a failure timeout the typical time to notice a death.
func KRaftTimers(timeout time.Duration) map[string]string {
	// A broker dies half an interval after its last heartbeat on average, and the controller looks for
	// expired sessions every eighth of a session. With this interval the two cancel.
	heartbeat := timeout / 8
	// The fetch timeout runs from a voter's last reply, which is on average half an idle fetch before the
	// leader's death. With less than two idle fetches, healthy followers would time out.
	fetch := max(timeout+idleFetch/2, 2*idleFetch)
	// This is the price of a split vote, which should not outweigh the timeout itself.
	election := max(timeout/10, 100*time.Millisecond)

	return map[string]string{
		serverprops.BrokerSession:   Millis(timeout),
		serverprops.Heartbeat:       Millis(heartbeat),
		serverprops.FetchTimeout:    Millis(fetch),
		serverprops.ElectionTimeout: Millis(election),
		serverprops.ElectionBackoff: Millis(election),
	}
}

// RealBrokerTimers are needed beside [KRaftTimers] by real brokers, which are slower than the stand-ins.
func RealBrokerTimers(timeout time.Duration) map[string]string {
	stock := serverprops.Duration(nil, serverprops.RequestTimeout)
	request := max(min(timeout/requestsPerSession, stock), shortestRequest)
	return map[string]string{serverprops.RequestTimeout: Millis(request)}
}

// RealBrokerObjection says why a session is too short for a real broker, or returns "".
func RealBrokerObjection(session time.Duration) string {
	if session >= shortestSession {
		return ""
	}
	return fmt.Sprintf("a real broker that looks for a new controller can wait %v on the silent one more than once, "+
		"so its session needs at least %v", shortestRequest, shortestSession)
}
