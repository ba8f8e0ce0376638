package kafkazk

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness/kafka/serverconf"
	"github.com/kctl/kctl/internal/input/serverprops"
)

const (
	// reconnectSleep is the longest that ZooKeeper's Java client sleeps before it tries another server.
	reconnectSleep = time.Second
	// handshake allows for the work of connecting, beside its two round trips.
	handshake = 100 * time.Millisecond
)

// advise adds what `kctl tune` needs to a report: the ensemble's timers, and then Kafka's.
func advise(r *backend.Report, store backend.Report) {
	r.Timers = maps.Clone(store.Timers)
	r.Timers[serverprops.ZooKeeperSession] = serverconf.Millis(store.FailureTimeout)
	r.Timers[serverconf.ConnectionTimeout] = serverconf.Millis(serverconf.TimeToConnect)
	r.Rollout = append(slices.Clone(store.Rollout), backend.RolloutStep{
		Where: "every Kafka broker, in server.properties",
		Keys:  []string{serverprops.ZooKeeperSession, serverconf.ConnectionTimeout},
		Note: "Brokers come last, since the servers decide which sessions they grant. Left out, the connection " +
			"timeout would be the session's, and a broker that is slower than that to connect does not start.",
	})
	r.Objection = func(c backend.Conditions) string {
		least := shortestSession(c)
		if store.FailureTimeout >= least {
			return ""
		}
		return fmt.Sprintf("Kafka's ZooKeeper client drops a connection after two thirds of a session's silence, "+
			"and sleeps for up to %v before it tries another, so its session needs at least %v", reconnectSleep, least)
	}
}

// shortestSession is the least that the Java client is sure to keep. A run cannot show that,
// since the sleep is random and the stand-in brokers have another client.
func shortestSession(c backend.Conditions) time.Duration {
	reconnect := reconnectSleep + handshake + 2*c.RoundTrip
	// The client gives a silent server two thirds of the session, which leaves one third to reach another.
	silentServer := 3 * reconnect
	// It pings every third of the session. Paused just before a ping, it has two thirds to wake and reconnect.
	pausedClient := (c.Pause + reconnect) * 3 / 2
	return max(silentServer, pausedClient).Round(time.Millisecond)
}
