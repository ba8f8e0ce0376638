package etcd

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/local"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/host"
)

const (
	defaultPrefix = "/kctl"

	// The shortest leases that etcd grants. A lease lasts whole seconds, and 1.5 election timeouts or more.
	shortestLocalTTL = time.Second
	shortestStockTTL = 2 * time.Second
)

// Driver returns the etcd backend. It is also a [backend.Server].
func Driver() backend.Driver { return driver{} }

type driver struct{}

func (driver) Describe() backend.Description {
	own := []backend.Option{
		{
			Key: client.QuotaKey, Kind: backend.Int, Default: "0",
			Help: "each member's storage quota; 0 sizes a local one from the metadata, and asks your own",
		},
		{Key: client.EndpointsKey, Kind: backend.List, Help: "your own etcd, as host:port or URLs; if empty, kctl runs one"},
		{Key: client.PrefixKey, Kind: backend.String, Default: defaultPrefix, Help: "the only place in which kctl writes"},
		{Key: client.UserKey, Kind: backend.String, Help: "a user of your etcd who may read and write the prefix"},
		{Key: client.PasswordKey, Kind: backend.Secret, Help: "that user's password"},
	}
	return backend.Description{
		Name:           "etcd",
		Title:          "etcd",
		Liveness:       backend.StoreLiveness,
		Modes:          modes.Modes(modes.LogMode),
		PortsPerMember: local.PortsPerMember,
		AnyHost:        true,
		MemberTLS:      true,
		Options:        slices.Concat(modes.Options(), own, modes.TLSOptions()),
	}
}

// Serve implements [backend.Server]: it runs one local member.
func (driver) Serve(ctx context.Context, args []string, log *slog.Logger) error {
	return local.Serve(ctx, args, log)
}

func (driver) Configure(c backend.Config) (backend.Store, error) {
	if c.Dial == nil {
		c.Dial = host.Dial
	}
	configure := configureLocal
	if c.Options[client.EndpointsKey] != "" {
		configure = configureExternal
	}
	s, err := configure(c)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// configureLocal returns the store for members that kctl runs.
func configureLocal(c backend.Config) (*store, error) {
	servers, err := local.ClientConfig(c)
	if err != nil {
		return nil, err
	}
	servers.TTL = leaseTTL(c.FailureTimeout, shortestLocalTTL)

	keys, err := newLayout(c.Options)
	if err != nil {
		return nil, err
	}
	settings, err := modes.Configure(c, localLimits(keys))
	if err != nil {
		return nil, err
	}
	members := local.New(c, settings, servers.TTL)
	return &store{config: c, settings: settings, servers: servers, layout: keys, local: members}, nil
}

// configureExternal returns the store for the user's own etcd.
func configureExternal(c backend.Config) (*store, error) {
	servers, err := client.ParseOptions(c.Options)
	if err != nil {
		return nil, err
	}
	servers.TTL = leaseTTL(c.FailureTimeout, shortestStockTTL)

	keys, err := newLayout(c.Options)
	if err != nil {
		return nil, err
	}
	if c.Scratch {
		keys.root = keys.scratch() + c.ClusterID + "/"
	}
	settings, err := modes.Configure(c, stockLimits(keys, c.Mode))
	if err != nil {
		return nil, err
	}
	return &store{config: c, settings: settings, servers: servers, layout: keys}, nil
}

// newLayout returns the layout of a cluster whose root is the prefix itself.
func newLayout(o backend.Options) (layout, error) {
	prefix := strings.TrimRight(cmp.Or(o[client.PrefixKey], defaultPrefix), "/")
	if prefix == "" {
		problem := "must name a place of kctl's own, such as " + defaultPrefix
		return layout{}, &backend.OptionError{Key: client.PrefixKey, Problem: problem}
	}
	return layout{prefix: prefix + "/", root: prefix + "/"}, nil
}

// leaseTTL returns the TTL nearest to the failure timeout that etcd grants.
func leaseTTL(failureTimeout, shortest time.Duration) time.Duration {
	return max(failureTimeout.Round(time.Second), shortest)
}

// localLimits are for members that kctl starts, and whose own limits it raises to match.
func localLimits(keys layout) modes.Limits {
	const opFramingBytes = 24
	return modes.Limits{
		// Past a thousand keys a txn is no faster per key, and only holds up the txns behind it.
		Ops:      1000,
		Bytes:    4*backend.MaxChunkBytes + client.RequestSlack,
		OpBytes:  len(keys.root) + opFramingBytes,
		InFlight: 4,
		Reads:    8,
	}
}

// stockLimits are for the user's etcd, which is assumed to have etcd's default limits.
func stockLimits(keys layout, mode string) modes.Limits {
	limits := localLimits(keys)
	limits.Ops = client.StockTxnOps
	limits.Bytes = client.StockRequestBytes - client.RequestSlack
	limits.InFlight = 8
	if mode == modes.LogMode {
		limits.Ops-- // One op moves the tail.
	}
	return limits
}
