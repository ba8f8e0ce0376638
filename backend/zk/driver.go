package zk

import (
	"cmp"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/local"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
)

const (
	defaultChroot = "/kctl"

	// Below shortestTimeout, a routine pause of a server's garbage collector ends sessions.
	shortestTimeout = 200 * time.Millisecond
	longestTimeout  = time.Hour

	// stockSyncLimit is that of ZooKeeper's sample configuration. It is assumed for the user's ensemble,
	// since servers do not tell clients theirs.
	stockSyncLimit = 10 * time.Second
)

// Driver returns the driver of the backend "zk".
func Driver() backend.Driver { return driver{} }

type driver struct{}

func (driver) Describe() backend.Description {
	own := []backend.Option{
		{Key: local.HomeKey, Kind: backend.Path, Help: "the ZooKeeper installation to run, if not the one that kctl finds"},
		{
			Key: local.SyncLimitKey, Kind: backend.Duration,
			Help: "how long local servers wait for a silent leader; by default twice the failure timeout, or more",
		},
		{
			Key: client.ConnectKey, Kind: backend.String,
			Help: "your own ensemble, as host:port,host:port/chroot; the chroot defaults to " + defaultChroot,
		},
		{Key: client.UserKey, Kind: backend.String, Help: "user name for digest authentication"},
		{Key: client.PasswordKey, Kind: backend.Secret, Help: "that user's password"},
	}
	// Classic mode joins the default bench only here, on the store that Kafka ran on.
	allModes := modes.Modes(modes.Classic, modes.LogMode)
	classic := slices.IndexFunc(allModes, func(m backend.Mode) bool { return m.Name == modes.Classic })
	allModes[classic].ModelOf = backend.KafkaOnZooKeeper

	server := backend.JavaProgram(jvm.ZooKeeper())
	server.HomeOption = local.HomeKey
	return backend.Description{
		Name:           "zk",
		Title:          "ZooKeeper",
		Liveness:       backend.StoreLiveness,
		Modes:          allModes,
		Java:           &server,
		PortsPerMember: local.PortsPerMember,
		AnyHost:        true,
		MemberTLS:      true,
		Options:        slices.Concat(own, modes.TLSOptions(), modes.Options()),
	}
}

func (driver) Configure(c backend.Config) (backend.Store, error) {
	if c.Dial == nil {
		c.Dial = host.Dial
	}
	configure := configureLocal
	if c.Options[client.ConnectKey] != "" {
		configure = configureExternal
	}
	s, err := configure(c)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// configureLocal returns the store for servers that kctl runs.
func configureLocal(c backend.Config) (*store, error) {
	servers, err := local.ClientConfig(c)
	if err != nil {
		return nil, err
	}
	servers.SessionTimeout = sessionTimeout(c.FailureTimeout)

	znodes := newLayout(defaultChroot, c, servers.ACL())
	settings, err := modes.Configure(c, znodes.limits())
	if err != nil {
		return nil, err
	}
	ensemble, err := local.New(c, settings, servers.SessionTimeout)
	if err != nil {
		return nil, err
	}
	servers.SyncLimit = ensemble.SyncLimit()
	return &store{config: c, settings: settings, servers: servers, layout: znodes, local: ensemble}, nil
}

// configureExternal returns the store for the user's own ensemble.
func configureExternal(c backend.Config) (*store, error) {
	servers, chroot, err := client.ParseOptions(c.Options)
	if err != nil {
		return nil, err
	}
	servers.SessionTimeout = sessionTimeout(c.FailureTimeout)
	servers.SyncLimit = stockSyncLimit

	znodes := newLayout(cmp.Or(chroot, defaultChroot), c, servers.ACL())
	settings, err := modes.Configure(c, znodes.limits())
	if err != nil {
		return nil, err
	}
	return &store{config: c, settings: settings, servers: servers, layout: znodes}, nil
}

// sessionTimeout returns the timeout nearest to the failure timeout that kctl will ask for.
func sessionTimeout(failureTimeout time.Duration) time.Duration {
	return min(max(failureTimeout.Round(time.Millisecond), shortestTimeout), longestTimeout)
}
