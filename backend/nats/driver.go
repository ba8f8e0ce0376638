// Package nats is the backend that keeps metadata in one stream of NATS JetStream: on local members that embed
// the server, or on the user's own servers.
//
// It is written on package kv, which adds the election, liveness and the modes. A key is a subject, of which the
// stream keeps the last message, and a version is that message's sequence number. JetStream's own key-value API is
// not used, because it cannot make a write depend on another key.
package nats

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

const (
	serversKey  = "servers"
	monitorsKey = "monitors"
	replicasKey = "replicas"
)

// Driver returns the NATS backend. It is also a [backend.Server].
func Driver() backend.Driver { return kv.Driver(spec()) }

func spec() kv.Spec {
	return kv.Spec{
		Name:      "nats",
		Title:     "NATS JetStream",
		OnRequest: true,
		// A batch may have 1,000 messages, of which one may move the tail and one may carry a second condition.
		Limits:  kv.Limits{Changes: 998, Bytes: kv.MaxValueBytes, InFlight: 4},
		Watches: true,
		Connect: connect,
		Create:  create,
		Report:  report,
		Probe:   probe,
		Local:   &kv.Local{Ports: 2, Serve: serve, Follows: follows},
		External: &kv.External{
			Address: backend.Option{
				Key: serversKey, Kind: backend.List,
				Help: "your own servers, of version 2.12 or later, as host:port or URLs; if empty, kctl runs some",
			},
			Place: backend.Option{Key: "stream", Kind: backend.String, Help: "the only stream in which kctl writes"},
			Options: []backend.Option{
				{Key: monitorsKey, Kind: backend.List, Help: "your servers' monitoring ports, where kctl reads whether they sync"},
				{Key: replicasKey, Kind: backend.Int, Default: "0", Help: "copies of the stream; 0 is 3 in a cluster, or else 1"},
			},
			Check: checkOptions,
			Erase: erase,
		},
	}
}

func checkOptions(t kv.Target) error {
	const mostReplicas = 5
	if t.Options.Int(replicasKey) > mostReplicas {
		return &backend.OptionError{Key: replicasKey, Problem: "is more than the 5 that JetStream allows"}
	}
	if err := checkAddrs(t, monitorsKey, "http", "https"); err != nil {
		return err
	}
	return checkAddrs(t, serversKey, "nats", "tls")
}

func checkAddrs(t kv.Target, key, plain, secure string) error {
	for _, addr := range t.Options.List(key) {
		if strings.Contains(addr, "@") {
			const problem = "holds credentials; put them in user and password, or a token in password alone"
			return &backend.OptionError{Key: key, Problem: problem}
		}
		u, err := url.Parse(withScheme(plain, addr))
		if err != nil || u.Hostname() == "" || (u.Scheme != plain && u.Scheme != secure) || u.RawQuery != "" {
			problem := fmt.Sprintf("has an entry that is not host:port, %s://host:port or %s://host:port", plain, secure)
			return &backend.OptionError{Key: key, Problem: problem}
		}
	}
	return nil
}

func withScheme(scheme, addr string) string {
	addr = strings.TrimSpace(addr)
	if strings.Contains(addr, "://") {
		return addr
	}
	return scheme + "://" + addr
}

func report(t kv.Target, r *backend.Report) {
	r.FixedElection = 9 * time.Second
	r.Settings["election_timeout"] = "4s to 9s"
	for _, scenario := range []string{"store-failover", "zone", "link", "stall"} {
		r.Caveats = append(r.Caveats, backend.Caveat{
			Scenario: scenario,
			Text:     "NATS JetStream waits 4 to 9 s before it replaces its own leader, whatever the failure timeout.",
		})
	}
	if t.External {
		return
	}

	const (
		idleBytes = 96 << 20
		// A member indexes each subject, beside caching the blocks that it has lately read or written.
		memoryPerKey = 1300
		// Overwritten messages stay in their blocks for a while, and the raft log has a copy of the latest.
		diskPerStoredByte = 6
	)
	members := int64(len(t.Addrs))
	r.Settings["version"] = server.VERSION
	r.Settings["sync_interval"] = "always"
	r.MemoryBytes = members * (idleBytes + memoryPerKey*t.SmallKeys + t.StoredBytes)
	r.DiskBytes = members * (idleBytes + diskPerStoredByte*t.StoredBytes)
}
