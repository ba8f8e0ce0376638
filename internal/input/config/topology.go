package config

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/input/topology"
)

// LiveTopology says whether c.Topology names a running cluster.
func (c *Config) LiveTopology() bool {
	return strings.Contains(c.Topology, "://")
}

// Listing returns what [Config.ReadListing] does, once it has checked that a new cluster can be
// built from the listing and the settings. Whatever builds a cluster calls it first.
func (c *Config) Listing(ctx context.Context, stdin io.Reader) (*topology.Listing, error) {
	listing, err := c.ReadListing(ctx, stdin)
	if err != nil {
		return nil, err
	}
	if listing == nil {
		if err := c.readRacksOfGenerated(ctx); err != nil {
			return nil, err
		}
		return nil, c.checkTopicsOn(c.brokerIDs(), &topology.Topology{})
	}
	return listing, c.TakeListing(listing)
}

// TakeListing is the part of Listing that follows the reading.
func (c *Config) TakeListing(listing *topology.Listing) error {
	if len(c.Nodes) > 0 {
		brokers := slices.Sorted(slices.Values(c.brokerIDs()))
		if err := c.checkReplicasAreOn(brokers, listing); err != nil {
			return err
		}
		return c.checkTopicsOn(brokers, listing.Topology)
	}

	if err := c.takeBrokersFrom(listing); err != nil {
		return err
	}
	return c.checkTopicsOn(idsOfBrokers(listing.Topology.Brokers), listing.Topology)
}

// checkReplicasAreOn refuses a listing that has replicas on a broker which the key nodes does not list.
func (c *Config) checkReplicasAreOn(sortedBrokers []int32, listing *topology.Listing) error {
	for _, b := range listing.Summary().PerBroker {
		_, listed := slices.BinarySearch(sortedBrokers, b.ID)
		if !listed && b.Replicas > 0 {
			return c.Errorf("nodes", "has no broker %d, which holds replicas in the topology", b.ID)
		}
	}
	return nil
}

// takeBrokersFrom puts a listing's brokers in place of the generated ones, and refuses the keys that this overrides.
func (c *Config) takeBrokersFrom(listing *topology.Listing) error {
	const noEffect = "has no effect beside a topology, which gives the brokers and their racks; " +
		"leave it out, or give them racks with --racks FILE"
	brokers := len(listing.Topology.Brokers)

	var overridden []string
	if len(c.Racks) > 0 {
		overridden = append(overridden, "racks")
	}
	if c.IsSet("brokers") && c.Brokers != brokers {
		overridden = append(overridden, "brokers")
	}
	for _, key := range overridden {
		err := c.Errorf(key, noEffect)
		if c.origin.of(key).kind != fromEnv {
			return err
		}
		// A variable draws only a warning, since it may be exported for other clusters.
		listing.Warnings = append(listing.Warnings, err.Error())
	}

	c.Brokers = brokers
	c.Racks = nil
	return nil
}

// ReadListing reads what c.Topology names, scaled, or returns nil if it names nothing.
func (c *Config) ReadListing(ctx context.Context, stdin io.Reader) (*topology.Listing, error) {
	if err := c.checkSourceFlags(); err != nil {
		return nil, err
	}
	if c.Topology == "" {
		if c.Scale != 1 {
			return nil, c.Errorf("scale", "multiplies the topics of a topology, and none is given")
		}
		return nil, nil
	}

	listing, err := topology.Load(ctx, c.Topology, topology.Options{
		Stdin:    stdin,
		TLS:      c.Source.TLS,
		CAFile:   c.Source.CAFile,
		CertFile: c.Source.CertFile,
		KeyFile:  c.Source.KeyFile,
		SASL:     c.Source.SASL,
		User:     c.Source.User,
		Password: c.Source.Password,
	})
	if _, isBadInput := errors.AsType[*topology.InputError](err); isBadInput {
		return nil, &Error{Problem: err.Error()}
	}
	if err != nil {
		return nil, err
	}

	listing.Topology, err = listing.Topology.Scale(c.Scale)
	if err != nil {
		return nil, c.Errorf("scale", "%v", err)
	}
	return listing, c.readRacks(ctx, listing.Topology.Brokers)
}

// checkSourceFlags refuses the flags that say how to connect to a live cluster, if no such cluster is named.
// A file or a variable may hold the same keys for another command, but a flag is meant for this one.
func (c *Config) checkSourceFlags() error {
	if c.LiveTopology() {
		return nil
	}
	for _, f := range c.fields() {
		isSourceFlag := strings.HasPrefix(f.key, "source.") && c.origin.of(f.key).kind == fromFlag
		if isSourceFlag && !f.value.IsZero() {
			return c.Errorf(f.key, "has no effect without a topology of the form kafka://HOST:PORT")
		}
	}
	return nil
}
