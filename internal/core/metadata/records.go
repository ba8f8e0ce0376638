// Package metadata holds a cluster's records, the flat image that they build, and their encoding.
//
// The controller collects the records of a decision in a [Batch], which packs them into chunks. Once those are
// committed, every node applies them to the [Image] in its [State]. A snapshot is a whole image as chunks.
package metadata

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io"

	"github.com/kctl/kctl/backend"
)

// A BrokerID is any non-negative int32.
type BrokerID = int32

// Limits of the format.
const (
	// MaxReplicas bounds the replicas of one partition, also during a reassignment.
	MaxReplicas        = 64
	MaxTopicPartitions = 10_000_000
	// MaxTombstones is how many tombstones an image keeps.
	MaxTombstones = 1024
)

// Cluster is the record about the cluster as a whole.
type Cluster struct {
	ID string
	// LastBrokerEpoch is the epoch of the latest registration. Each registration takes the next number.
	LastBrokerEpoch int64
}

// A Broker is a broker's registration.
type Broker struct {
	ID          BrokerID
	Epoch       int64
	Incarnation uint64
	Addr        string
	KafkaAddr   string
	Rack        string
	Fenced      bool
	// Draining says that the broker is in controlled shutdown, or, if it is also fenced, has finished that.
	Draining bool
	// Pending marks an operation whose changes to partitions may have landed only in part.
	Pending Operation
}

// An Operation is a change to a broker that takes several writes.
type Operation uint8

// The operations. Settled means that none is under way. These values are stored.
const (
	Settled Operation = iota
	Fencing
	Unfencing
	Draining
	Unregistering
)

var operationNames = [...]string{
	Settled:       "settled",
	Fencing:       "fencing",
	Unfencing:     "unfencing",
	Draining:      "draining",
	Unregistering: "unregistering",
}

func (o Operation) String() string { return operationNames[o] }

// Active says whether the broker may lead partitions and join ISRs.
func (b Broker) Active() bool {
	return !b.Fenced && !b.Draining && b.Pending != Fencing && b.Pending != Unregistering
}

// State names the broker's state for people.
func (b Broker) State() string {
	switch {
	case b.Fenced:
		return "fenced"
	case b.Draining:
		return "draining"
	}
	return "active"
}

// Member returns the incarnation of the broker that registered.
func (b Broker) Member() backend.Member { return backend.Member{ID: b.ID, Incarnation: b.Incarnation} }

// A TopicID tells a topic from any other of the same name.
type TopicID [16]byte

// NewTopicID returns a random id.
func NewTopicID() TopicID { return DrawTopicID(rand.Reader) }

// DrawTopicID draws an id from a source that never fails. As in Kafka, it is none of the
// reserved low values, and does not print with a leading '-', which would read as a flag.
func DrawTopicID(source io.Reader) TopicID {
	for {
		var id TopicID
		_, _ = io.ReadFull(source, id[:])
		reserved := [8]byte(id[:8]) == [8]byte{}
		if !reserved && id.String()[0] != '-' {
			return id
		}
	}
}

// ParseTopicID reads an id from its 16 bytes.
func ParseTopicID(b []byte) (TopicID, bool) {
	if len(b) != len(TopicID{}) {
		return TopicID{}, false
	}
	return TopicID(b), true
}

func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

func (id TopicID) compare(other TopicID) int { return bytes.Compare(id[:], other[:]) }

// A TopicRecord describes a topic apart from its partitions.
//
// Clients see partitions 0 to Count-1, and do not see a topic whose Count is 0. Partitions from
// Count to Extent-1 may or may not exist: they are being created or deleted.
type TopicRecord struct {
	ID      TopicID
	Name    string
	Count   int32
	Extent  int32
	Configs map[string]string // is never changed in place
}

// A Tombstone remembers an id that must not be used again, so that a late retry does nothing. That is the
// id of a deleted topic, or an id that stands for a stage of an administrator's change.
// A new tombstone replaces the one that is MaxTombstones older.
type Tombstone struct {
	Seq int64
	ID  TopicID
}
