package standin

import (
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
func CheckShape(target harness.Reference, shape harness.Shape) error {
	program, _ := target.Program(shape.Config)
	if err := shape.CheckKafkaHosts(program); err != nil {
		return err
	}
	if len(shape.Brokers) < 2 {
		return errors.New("it needs two brokers or more, so that one is left to see the other go")
	}
	if shape.Topology == nil {
		return nil // a generated topology has the same number of replicas throughout
	}

	for _, t := range shape.Topology.Topics {
		sizes := t.Assignment.Sizes
		odd := slices.IndexFunc(sizes, func(size int32) bool { return size != sizes[0] })
		if odd >= 0 {
			return fmt.Errorf("topic %q has %d replicas in partition 0 and %d in partition %d, and Kafka cannot create "+
				"such a topic; make them equal, or leave out the %s target", t.Name, sizes[0], sizes[odd], odd, target)
		}
	}
	return nil
}

// Launch starts a stand-in for each of a shape's brokers. shared has the settings that are the same for all.
func Launch(fleet *harness.Fleet, target harness.Target, shape harness.Shape, shared Config) (*Link, error) {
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
			Spec:  func() (host.Spec, error) { return command(target, cfg) },
		})
	}
	return link, fleet.Launch(fleet.Names(spec.RoleBroker)...)
}

// command says how kctl is run as a stand-in.
func command(target harness.Target, cfg Config) (host.Spec, error) {
	settings, err := json.Marshal(cfg)
	return host.Spec{Args: []string{"stand-in", target.String(), string(settings)}}, err
}

// Audit sets the store's image beside the stand-ins' digests.
func Audit(im *metalog.Image, digests map[string]string) *harness.Audit {
	a := &harness.Audit{
		Epoch:   int64(im.Epoch),
		Write:   im.NextProducerID,
		Active:  map[int32]bool{},
		Topics:  map[string]iter.Seq2[int32, harness.Partition]{},
		Digest:  im.Digest(),
		Digests: digests,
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
