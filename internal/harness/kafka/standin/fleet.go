package standin

import (
	"context"
	"encoding/json"
	"net"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
)

// Command is the hidden command of kctl that runs a stand-in.
const Command = "stand-in"

// MemoryBytes estimates that of a shape's stand-ins, with room to spare.
func MemoryBytes(shape harness.Shape) int64 {
	const (
		processBytes    = 40 << 20
		bytesPerReplica = 50
	)
	// The harness itself holds about as much as two more stand-ins.
	images := int64(len(shape.Brokers) + 2)
	return images * (processBytes + bytesPerReplica*int64(shape.Replicas))
}

// Launch starts a stand-in for each of a shape's brokers. shared has the settings that are the same for all.
func Launch(fleet *harness.Fleet, shape harness.Shape, shared Config) (*Link, error) {
	link := &Link{fleet: fleet, addrs: map[string]string{}}
	link.transport.DialContext = func(ctx context.Context, _, addr string) (net.Conn, error) {
		return fleet.Dial(ctx, addr)
	}
	shared.RoundTrip = shape.Network.RTT + shape.Network.Jitter

	for _, b := range shape.Brokers {
		name := harness.Name(b.ID)
		addrs, err := fleet.Addrs(harness.Member{Name: name, Zone: b.Rack}, 3)
		if err != nil {
			return link, err
		}

		cfg := shared
		cfg.ID = b.ID
		cfg.Rack = b.Rack
		cfg.Listen = addrs[0]
		cfg.Advertised = addrs[1]
		cfg.Clients = addrs[2]
		cfg.Trace = fleet.DirOf(name).Trace()

		link.addrs[name] = cfg.Listen
		fleet.Members = append(fleet.Members, harness.Member{
			Name:  name,
			Roles: []spec.Role{spec.RoleBroker},
			Zone:  fleet.ZoneOf(name, b.Rack),
			IDs:   []int32{b.ID},
			Kafka: cfg.Clients,
			Spec:  func() (host.Spec, error) { return command(cfg) },
		})
	}
	return link, fleet.Launch(fleet.Names(spec.RoleBroker)...)
}

// command says how kctl is run as a stand-in.
func command(cfg Config) (host.Spec, error) {
	settings, err := json.Marshal(cfg)
	return host.Spec{Args: []string{Command, string(settings)}}, err
}
