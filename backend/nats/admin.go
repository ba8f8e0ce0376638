package nats

// This file has what is asked of the servers only now and then, each on a connection of its own.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

const streamDescription = "the metadata of a kctl cluster"

func create(ctx context.Context, t kv.Target) error {
	c, err := dial(ctx, t)
	if err != nil {
		return err
	}
	defer c.Close()

	// Creating a stream again with the same configuration succeeds.
	_, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:               c.stream,
		Description:        streamDescription,
		Subjects:           []string{c.subject(">")},
		Replicas:           c.replicas(t),
		Storage:            jetstream.FileStorage,
		MaxMsgsPerSubject:  1,
		Discard:            jetstream.DiscardNew, // If someone limits the stream, it must refuse writes, not drop keys.
		AllowAtomicPublish: true,
		AllowMsgTTL:        true,
		AllowDirect:        true,
		RePublish: &jetstream.RePublish{
			Source:      c.subject(kv.Watched + ">"),
			Destination: c.hintSubject(kv.Watched + ">"),
			HeadersOnly: true,
		},
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return kv.Permanent(fmt.Errorf("stream %s holds data that is not kctl's; choose another", c.stream))
	}
	if err != nil {
		return translate(err)
	}
	return translate(c.writeScratch(ctx))
}

func (c *conn) replicas(t kv.Target) int {
	if !t.External {
		return len(t.Addrs)
	}
	usual := 1
	if c.client.ConnectedClusterName() != "" {
		usual = 3
	}
	return cmp.Or(t.Options.Int(replicasKey), usual)
}

func erase(ctx context.Context, t kv.Target) error {
	c, err := dial(ctx, t)
	if err != nil {
		return err
	}
	defer c.Close()
	return translate(c.js.DeleteStream(ctx, c.stream))
}

func probe(ctx context.Context, t kv.Target) (kv.Findings, error) {
	c, err := dial(ctx, t)
	if err != nil {
		return kv.Findings{}, err
	}
	defer c.Close()

	// Atomic batches came with this level. An older server would store each message of a batch by itself.
	const leastAPILevel = 2
	version := c.client.ConnectedServerVersion()
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return kv.Findings{}, translate(err)
	}
	if account.API.Level < leastAPILevel {
		return kv.Findings{}, kv.Permanent(fmt.Errorf("version %s has no atomic batches; use 2.12 or later", version))
	}

	findings := kv.Findings{Members: c.replicas(t), Settings: map[string]string{"version": version}}
	if t.External {
		interval, caveat := syncInterval(ctx, t)
		findings.Settings["sync_interval"] = interval
		if caveat != "" {
			findings.Caveats = []backend.Caveat{{Text: caveat}}
		}
	}
	return findings, nil
}

// syncInterval reads the monitoring ports, since a client is not told. The caveat is empty if every write is synced.
func syncInterval(ctx context.Context, t kv.Target) (interval, caveat string) {
	const consequence = "so its commits are quicker than a synced store's, and can be lost."
	const unknown = "Whether this NATS syncs each write is not known: %s. By default it does not, " + consequence
	monitors := t.Options.List(monitorsKey)
	if len(monitors) == 0 {
		return "unknown", fmt.Sprintf(unknown, "set nats."+monitorsKey+" to find out")
	}
	for _, monitor := range monitors {
		config, err := readMonitor(ctx, t, withScheme("http", monitor))
		if err != nil {
			return "unknown", fmt.Sprintf(unknown, monitor+" serves no /jsz")
		}
		if !config.SyncAlways {
			interval = config.SyncInterval.String()
			return interval, "This NATS syncs only every " + interval + ", " + consequence
		}
	}
	return "always", ""
}

func readMonitor(ctx context.Context, t kv.Target, monitor string) (server.JetStreamConfig, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(monitor, "/")+"/jsz", nil)
	if err != nil {
		return server.JetStreamConfig{}, err
	}
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, addr string) (net.Conn, error) { return t.Dial(ctx, addr) },
		TLSClientConfig:   t.TLS,
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return server.JetStreamConfig{}, err
	}
	defer response.Body.Close()

	var info server.JSInfo
	if err := json.NewDecoder(response.Body).Decode(&info); err != nil {
		return server.JetStreamConfig{}, err
	}
	if info.Config.StoreDir == "" {
		return server.JetStreamConfig{}, errors.New("it names no JetStream")
	}
	return info.Config, nil
}

// follows gives the leader of the cluster's stream. The servers elect another for their own metadata, which
// takes no part in a write.
func follows(ctx context.Context, t kv.Target) (int, error) {
	c, err := dial(ctx, t)
	if err != nil {
		return kv.NoLeader, err
	}
	defer c.Close()
	stream, err := c.js.Stream(ctx, c.stream)
	if err != nil {
		return kv.NoLeader, nil
	}

	cluster := stream.CachedInfo().Cluster
	for _, replica := range cluster.Replicas {
		if replica.Name == c.client.ConnectedServerName() && !replica.Current {
			return kv.NoLeader, nil
		}
	}
	for index := range t.Addrs {
		if cluster.Leader == memberName(index) {
			return index, nil
		}
	}
	return kv.NoLeader, nil
}
