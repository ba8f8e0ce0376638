package kafka

import (
	"fmt"
	"time"

	"github.com/kctl/kctl/backend"
)

const (
	sessionKey   = "broker.session.timeout.ms"
	heartbeatKey = "broker.heartbeat.interval.ms"
	fetchKey     = "controller.quorum.fetch.timeout.ms"
	electionKey  = "controller.quorum.election.timeout.ms"
	backoffKey   = "controller.quorum.election.backoff.max.ms"
	requestKey   = "controller.quorum.request.timeout.ms"

	stockSession = 9 * time.Second
	stockFetch   = 2 * time.Second
	stockRequest = 2 * time.Second

	// A real broker looks for a new controller with one fetch at a time, to a voter chosen at random, and so
	// may wait out a request to the silent one. Its session has room for two such requests and then a heartbeat.
	requestsPerSession = 3
	// shortestRequest leaves an idle fetch, which the leader holds, time to return.
	shortestRequest = 2 * idleFetch
	shortestSession = requestsPerSession * shortestRequest
)

// advise adds what `kctl tune` needs to a report. It is for real brokers, which are slower than the stand-ins.
func (s settings) advise(r *backend.Report) {
	request := min(s.shape.Config.FailureTimeout/requestsPerSession, stockRequest)
	r.Timers = s.timers()
	r.Timers[requestKey] = millis(max(request, shortestRequest))
	r.Rollout = s.rollout()
	r.Objection = s.objection
}

// rollout keeps every broker's heartbeat well inside the session that any controller enforces, while nodes differ.
// Each role gets both keys: a node logs an error if its heartbeat is over half its session,
// and an older broker waits half its session for the answer to a heartbeat.
func (s settings) rollout() []backend.RolloutStep {
	brokers := backend.RolloutStep{
		Where: "every Kafka broker, in server.properties",
		Keys:  []string{heartbeatKey, sessionKey, requestKey},
	}
	controllers := backend.RolloutStep{
		Where: "every Kafka controller, in its properties file",
		Keys:  []string{sessionKey, heartbeatKey, fetchKey, electionKey, backoffKey},
		Note: fmt.Sprintf("The session that counts is the active controller's. "+
			"A dead controller is noticed after the fetch timeout, which by default is %v.", stockFetch),
	}
	if s.shape.Config.FailureTimeout > stockSession {
		controllers.Note += " On a node with both roles, leave " + heartbeatKey + " to the next step."
		brokers.Note = "Brokers come last, or a controller with the shorter session could fence them."
		return []backend.RolloutStep{controllers, brokers}
	}
	brokers.Note = "Brokers come first, or a controller could fence those with the slower heartbeat. " +
		"On a node with both roles, leave " + sessionKey + " to the next step."
	return []backend.RolloutStep{brokers, controllers}
}

func (s settings) objection(backend.Conditions) string {
	if s.shape.Config.FailureTimeout >= shortestSession {
		return ""
	}
	return fmt.Sprintf("a real broker that looks for a new controller can wait %v on the silent one more than once, "+
		"so its session needs at least %v", shortestRequest, shortestSession)
}
