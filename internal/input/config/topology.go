package config

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

// Listing returns what [Config.ReadListing] does, once it has checked that a new cluster can be
// built from that and the settings. Whatever builds a cluster calls it first.
func (c *Config) Listing(ctx context.Context, stdin io.Reader) (*topology.Listing, error) {
	listing, err := c.ReadListing(ctx, stdin)
	if err != nil {
		return nil, err
	}
	if listing == nil {
		return nil, cmp.Or(c.readOwnRacks(ctx), c.checkTopicsOn(c.brokerIDs(), nil))
	}
	var ids []int32
	for _, b := range listing.Topology.Brokers {
		ids = append(ids, b.ID)
	}
	if len(c.Nodes) > 0 {
		listed := slices.Sorted(slices.Values(c.brokerIDs()))
		for _, b := range listing.Summary().PerBroker {
			if _, ok := slices.BinarySearch(listed, b.ID); !ok && b.Replicas > 0 {
				return nil, c.Errorf("nodes", "has no broker %d, which holds replicas in the topology", b.ID)
			}
		}
		return listing, c.checkTopicsOn(listed, listing.Topology)
	}
	for _, s := range []struct {
		key     string
		dropped bool
	}{{"racks", len(c.Racks) > 0}, {"brokers", c.IsSet("brokers") && c.Brokers != len(ids)}} {
		err := c.Errorf(s.key, "has no effect beside a topology, which gives the brokers and their racks; leave it out, or give them racks with --racks FILE")
		if s.dropped && c.origin.of(s.key).kind != fromEnv {
			return nil, err
		} else if s.dropped { // it may be exported for other clusters
			listing.Warnings = append(listing.Warnings, err.Error())
		}
	}
	c.Brokers, c.Racks = len(ids), nil
	return listing, c.checkTopicsOn(ids, listing.Topology)
}

// brokerIDs returns the brokers that the nodes list, or else those that are generated.
func (c *Config) brokerIDs() (ids []int32) {
	for _, n := range c.Nodes {
		for _, b := range append([]spec.Guest{{ID: n.ID}}, n.Guests...) {
			if n.Has(spec.RoleBroker) {
				ids = append(ids, b.ID)
			}
		}
	}
	for len(ids) < c.Brokers {
		ids = append(ids, int32(len(ids)+1))
	}
	return ids
}

// ReadListing reads what c.Topology names, scaled, or returns nil if it names nothing.
func (c *Config) ReadListing(ctx context.Context, stdin io.Reader) (*topology.Listing, error) {
	// A file or a variable may hold these for another command. A flag is meant for this one.
	for _, f := range c.fields() {
		if strings.HasPrefix(f.key, "source.") && c.origin.of(f.key).kind == fromFlag && !f.value.IsZero() && !c.LiveTopology() {
			return nil, c.Errorf(f.key, "has no effect without a topology of the form kafka://HOST:PORT")
		}
	}
	if c.Topology == "" {
		if c.Scale != 1 {
			return nil, c.Errorf("scale", "multiplies the topics of a topology, and none is given")
		}
		return nil, nil
	}
	s := c.Source
	listing, err := topology.Load(ctx, c.Topology, topology.Options{
		Stdin: stdin, TLS: s.TLS, CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile,
		SASL: s.SASL, User: s.User, Password: s.Password,
	})
	if _, bad := errors.AsType[*topology.InputError](err); bad {
		return nil, &Error{Problem: err.Error()}
	} else if err != nil {
		return nil, err
	}
	if listing.Topology, err = listing.Topology.Scale(c.Scale); err != nil {
		return nil, c.Errorf("scale", "%v", err)
	}
	return listing, c.readRacks(ctx, listing.Topology.Brokers)
}

// readRacks gives brokers the racks of c.RacksFile, if there is one.
func (c *Config) readRacks(ctx context.Context, brokers []topology.Broker) error {
	switch {
	case c.RacksFile == "":
		return nil
	case len(c.Nodes) > 0:
		return c.Errorf("racks_file", "has no effect beside nodes; give each broker its rack there")
	}
	file, err := os.Open(c.RacksFile)
	if err != nil {
		return c.Errorf("racks_file", "%v", err)
	}
	defer file.Close()
	if err := topology.ReadRacks(ctx, file, brokers); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return c.Errorf("racks_file", "%s: %v", c.RacksFile, err)
	}
	return nil
}

// readOwnRacks is readRacks for the brokers that are generated.
func (c *Config) readOwnRacks(ctx context.Context) error {
	if c.RacksFile == "" {
		return nil
	} else if len(c.Racks) > 0 {
		return c.Errorf("racks_file", "gives the racks, and so does the key racks; leave one out")
	}
	brokers := c.Generated()
	err := c.readRacks(ctx, brokers)
	for _, b := range brokers {
		c.Racks = append(c.Racks, b.Rack)
	}
	return err
}

// Generated returns the brokers that the count and the racks describe, numbered from 1.
func (c *Config) Generated() []topology.Broker {
	brokers := make([]topology.Broker, c.Brokers)
	for i := range brokers {
		if brokers[i].ID = int32(i + 1); len(c.Racks) > 0 {
			brokers[i].Rack = c.Racks[i%len(c.Racks)]
		}
	}
	return brokers
}

// LiveTopology says whether c.Topology names a running cluster.
func (c *Config) LiveTopology() bool { return strings.Contains(c.Topology, "://") }
