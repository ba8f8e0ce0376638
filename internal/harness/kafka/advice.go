package kafka

import (
	"fmt"
	"maps"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
	"github.com/kctl/kctl/internal/input/serverprops"
)

// advise adds what `kctl tune` needs to a report. It is for real brokers, which are slower than the stand-ins.
func (s settings) advise(r *backend.Report) {
	timeout := s.shape.Config.FailureTimeout
	r.Timers = serverconf.KRaftTimers(timeout)
	maps.Copy(r.Timers, serverconf.RealBrokerTimers(timeout))
	r.Rollout = s.rollout()
	r.Objection = func(backend.Conditions) string { return serverconf.RealBrokerObjection(timeout) }
}

// rollout keeps every broker's heartbeat well inside the session that any controller enforces, while nodes differ.
// Each role gets both keys: a node logs an error if its heartbeat is over half its session,
// and an older broker waits half its session for the answer to a heartbeat.
func (s settings) rollout() []backend.RolloutStep {
	stockSession := serverprops.Duration(nil, serverprops.BrokerSession)
	stockFetch := serverprops.Duration(nil, serverprops.FetchTimeout)

	brokers := backend.RolloutStep{
		Where: "every Kafka broker, in server.properties",
		Keys:  []string{serverprops.Heartbeat, serverprops.BrokerSession, serverprops.RequestTimeout},
	}
	controllers := backend.RolloutStep{
		Where: "every Kafka controller, in its properties file",
		Keys: []string{
			serverprops.BrokerSession, serverprops.Heartbeat,
			serverprops.FetchTimeout, serverprops.ElectionTimeout, serverprops.ElectionBackoff,
		},
		Note: fmt.Sprintf("The session that counts is the active controller's. "+
			"A dead controller is noticed after the fetch timeout, which by default is %v.", stockFetch),
	}
	if s.shape.Config.FailureTimeout > stockSession {
		controllers.Note += " On a node with both roles, leave " + serverprops.Heartbeat + " to the next step."
		brokers.Note = "Brokers come last, or a controller with the shorter session could fence them."
		return []backend.RolloutStep{controllers, brokers}
	}
	brokers.Note = "Brokers come first, or a controller could fence those with the slower heartbeat. " +
		"On a node with both roles, leave " + serverprops.BrokerSession + " to the next step."
	return []backend.RolloutStep{brokers, controllers}
}
