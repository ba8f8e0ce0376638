// Package rules decides what the controller writes. Each rule is a pure function from an image and a
// request to a reply and records, which it adds to a batch. The rules follow Kafka's KRaft controller.
//
// To follow a controlled shutdown, read [Decision.Heartbeat] in brokers.go, then operations.go for the
// records that it writes, and then partition.go for the election in each partition.
// The imitation of Kafka's older ZooKeeper controller is all in waves.go.
package rules

import "github.com/kctl/kctl/internal/core/metadata"

// Policy holds the settings that the rules depend on.
type Policy struct {
	// UncleanElection is the default for topics whose configs do not allow or forbid unclean elections.
	UncleanElection         bool
	MaxPartitions           int
	MaxPartitionsPerRequest int
}

// A Rule calls one of a decision's methods, and keeps the reply.
type Rule func(*Decision)

// A Decision is the input and the output of one rule.
type Decision struct {
	policy    Policy
	img       *metadata.Image
	batch     *metadata.Batch
	procedure procedure

	// The image does not show this decision yet, so elections must be told
	// which broker it takes out of service, and which one it brings back.
	leaving   metadata.BrokerID
	returning metadata.BrokerID
}

const noBroker metadata.BrokerID = -1

// Decide begins a decision on an image. Call one rule on it, and then commit its batch.
func Decide(img *metadata.Image, policy Policy) *Decision {
	return &Decision{
		policy:    policy,
		img:       img,
		batch:     metadata.NewBatch(img),
		procedure: oneBatch{},
		leaving:   noBroker,
		returning: noBroker,
	}
}

// Batch returns the records decided on.
func (d *Decision) Batch() *metadata.Batch { return d.batch }

// discard drops the records decided on so far.
func (d *Decision) discard() { d.batch = metadata.NewBatch(d.img) }
