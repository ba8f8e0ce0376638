package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"

	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/metalog"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/spec"
)

// CheckShape says why stand-ins cannot play a shape's brokers.
func CheckShape(target harness.Target, shape harness.Shape) error {
	cfg := shape.Config
	if len(cfg.Hosts) > 0 && !cfg.AllowPlaintext {
		return errors.New("it has no TLS here, so its ports on your hosts would be open to all; to allow that, add --insecure")
	}
	program, _ := target.(harness.Reference).Program(cfg)
	if err := cmp.Or(cfg.CheckRoom(spec.RoleController, cfg.Quorum), cfg.CheckRoom(spec.RoleBroker, 1), shape.Hosts.CheckJava(program, spec.RoleController)); err != nil {
		return err
	}
	if len(shape.Brokers) < 2 {
		return errors.New("it needs two brokers or more, so that one is left to see the other go")
	}
	for i := 0; shape.Topology != nil && i < shape.Topics; i++ {
		t := shape.Topology.Topics[i]
		sizes := t.Assignment.Sizes
		if odd := slices.IndexFunc(sizes, func(size int32) bool { return size != sizes[0] }); odd >= 0 {
			return fmt.Errorf("topic %q has %d replicas in partition 0 and %d in partition %d, and Kafka cannot create "+
				"such a topic; make them equal, or leave out the %s target", t.Name, sizes[0], sizes[odd], odd, target)
		}
	}
	return nil
}

// Launch starts a stand-in for each of a shape's brokers. cfg has what they share.
func Launch(fleet *harness.Fleet, target harness.Target, shape harness.Shape, cfg Config) (*Link, error) {
	link := &Link{fleet: fleet, addrs: map[string]string{}}
	link.transport.DialContext = func(ctx context.Context, _, addr string) (net.Conn, error) { return fleet.Dial(ctx, addr) }
	cfg.RoundTrip = shape.Network.RTT + shape.Network.Jitter
	for _, b := range shape.Brokers {
		name := harness.Name(b.ID)
		addrs, err := fleet.Addrs(harness.Member{Name: name, Zone: b.Rack}, 3)
		if err != nil {
			return link, err
		}
		cfg.ID, cfg.Rack, cfg.Listen, cfg.Advertised, cfg.Clients, link.addrs[name] = b.ID, b.Rack, addrs[0], addrs[1], addrs[2], addrs[0]
		cfg.Trace = fleet.DirOf(name).Trace()
		text, _ := json.Marshal(cfg) // plain data
		fleet.Members = append(fleet.Members, harness.Member{
			Name: name, Roles: []spec.Role{spec.RoleBroker}, Zone: fleet.ZoneOf(name, b.Rack), IDs: []int32{b.ID}, Kafka: cfg.Clients,
			Spec: func() (host.Spec, error) {
				return host.Spec{Args: []string{"stand-in", target.String(), string(text)}}, nil
			},
		})
	}
	return link, fleet.Launch(fleet.Names(spec.RoleBroker)...)
}

// Audit sets the store's image beside the stand-ins' digests.
func Audit(im *metalog.Image, digests map[string]string) *harness.Audit {
	a := &harness.Audit{
		Epoch: int64(im.Epoch), Write: im.NextProducerID, Digest: im.Digest(), Digests: digests,
		Active: map[int32]bool{}, Topics: map[string]iter.Seq2[int32, harness.Partition]{},
	}
	for id := range im.Brokers {
		a.Active[id] = im.Active(id)
	}
	for _, t := range im.Topics {
		a.Topics[t.Name] = func(yield func(int32, harness.Partition) bool) {
			for index, p := range t.All() {
				if !yield(index, harness.Partition{Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR, Epoch: p.Epoch}) {
					return
				}
			}
		}
	}
	return a
}
