package config

import (
	"context"
	"os"

	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

const racksBesideNodes = "has no effect beside nodes; give each broker its rack there"

// Generated returns the brokers that the keys brokers and racks describe, numbered from 1.
func (c *Config) Generated() []topology.Broker {
	brokers := make([]topology.Broker, c.Brokers)
	for i := range brokers {
		brokers[i].ID = int32(i + 1)
		if len(c.Racks) > 0 {
			brokers[i].Rack = c.Racks[i%len(c.Racks)]
		}
	}
	return brokers
}

// brokerIDs returns the brokers that the nodes list, or else those that are generated.
func (c *Config) brokerIDs() []int32 {
	if len(c.Nodes) == 0 {
		return idsOfBrokers(c.Generated())
	}
	var ids []int32
	for _, n := range c.Nodes {
		if n.Has(spec.RoleBroker) {
			ids = append(ids, idsInProcess(n)...)
		}
	}
	return ids
}

func idsOfBrokers(brokers []topology.Broker) []int32 {
	ids := make([]int32, len(brokers))
	for i, b := range brokers {
		ids[i] = b.ID
	}
	return ids
}

// readRacks gives brokers the racks of c.RacksFile, if there is one.
func (c *Config) readRacks(ctx context.Context, brokers []topology.Broker) error {
	if c.RacksFile == "" {
		return nil
	}
	if len(c.Nodes) > 0 {
		return c.Errorf("racks_file", racksBesideNodes)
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

// readRacksOfGenerated fills c.Racks from c.RacksFile, if there is one, with a rack for each generated broker.
func (c *Config) readRacksOfGenerated(ctx context.Context) error {
	if c.RacksFile == "" {
		return nil
	}
	if len(c.Racks) > 0 {
		return c.Errorf("racks_file", "gives the racks, and so does the key racks; leave one out")
	}

	brokers := c.Generated()
	if err := c.readRacks(ctx, brokers); err != nil {
		return err
	}
	for _, b := range brokers {
		c.Racks = append(c.Racks, b.Rack)
	}
	return nil
}
