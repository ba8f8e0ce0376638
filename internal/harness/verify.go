package harness

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness/record"
)

// An Audit is what the store and the brokers of a cluster at rest say.
type Audit struct {
	// Epoch is the active controller's.
	Epoch int64
	// Write is the number of the last [Subject.Write] that the store holds.
	Write int64
	// HalfDone says that the store holds an operation that is not complete.
	HalfDone bool
	// Active has the brokers that are neither fenced nor shutting down.
	Active map[int32]bool
	// Topics has each topic's partitions, in order.
	Topics map[string]iter.Seq2[int32, Partition]

	// Digest is that of the store's image, and Digests has that of each running broker process, by name.
	Digest  string
	Digests map[string]string
}

// A Partition is one partition's state in the store. It is valid only until the next is yielded.
type Partition struct {
	Leader   int32
	Replicas []int32
	ISR      []int32
	// Epoch rises with each change.
	Epoch int32
}

// partitions copies what a record keeps of the topics. The audit's own may change with the cluster.
func (a *Audit) partitions() map[string][]record.Partition {
	topics := map[string][]record.Partition{}
	for name, partitions := range a.Topics {
		var copied []record.Partition
		for _, p := range partitions {
			copied = append(copied, record.Partition{
				Leader:    p.Leader,
				Preferred: p.Replicas[0],
				Replicas:  int32(len(p.Replicas)),
				InSync:    int32(len(p.ISR)),
			})
		}
		topics[name] = copied
	}
	return topics
}

// Check returns the first way in which the audit shows an unsound cluster, given the brokers that run.
func (a *Audit) Check(live []Member) error {
	if a.HalfDone {
		return errors.New("the store holds an operation that is half done")
	}
	alive := map[int32]bool{}
	for _, m := range live {
		for _, id := range m.IDs {
			alive[id] = true
		}
	}
	for name, partitions := range a.Topics {
		for index, p := range partitions {
			if err := a.checkPartition(p, alive); err != nil {
				return fmt.Errorf("partition %s/%d %w", name, index, err)
			}
		}
	}
	for id, active := range a.Active {
		if active && !alive[id] {
			return fmt.Errorf("broker %d is gone, but has not been fenced", id)
		}
	}
	return a.CheckImages(live)
}

// CheckImages finds a running broker whose image is not the store's. Unlike Check, it needs no fault to be over.
func (a *Audit) CheckImages(live []Member) error {
	for _, m := range live {
		if a.Digests[m.Name] != a.Digest {
			return fmt.Errorf("the image of broker %s differs from the store's", m.Name)
		}
	}
	return nil
}

func (a *Audit) checkPartition(p Partition, alive map[int32]bool) error {
	led := p.Leader != metadata.NoLeader
	switch {
	case led && (!alive[p.Leader] || !a.Active[p.Leader]):
		return fmt.Errorf("is led by broker %d, which is not alive", p.Leader)
	case led && !slices.Contains(p.ISR, p.Leader):
		return fmt.Errorf("is led by broker %d, which is not in its ISR %v", p.Leader, p.ISR)
	}
	for _, id := range p.ISR {
		switch {
		// A live broker that missed its heartbeats, as on a busy machine, is fenced and must not lead.
		case alive[id] && a.Active[id] && !led:
			return fmt.Errorf("has no leader, although broker %d is alive and in its ISR", id)
		// The last member of an ISR stays in it, since no other replica may lead again.
		case !alive[id] && len(p.ISR) > 1:
			return fmt.Errorf("still has broker %d, which is gone, in its ISR %v", id, p.ISR)
		}
	}
	return nil
}
