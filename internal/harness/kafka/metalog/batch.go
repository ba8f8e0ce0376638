package metalog

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// Kind is what a record did.
type Kind int

// The kinds of Change. Records of no interest, such as no-ops, are ignored.
const (
	ignored Kind = iota
	NewController
	BrokerRegistered
	BrokerFenced
	BrokerUnfenced
	BrokerDraining
	TopicChanged // created, given a partition, or removed
	PartitionChanged
	ProducerIDs
)

// A Change describes a record that has been applied.
type Change struct {
	Kind   Kind
	Offset int64
	Epoch  int32
	// Appended is when the controller began the record's batch, in whole milliseconds of the wall clock.
	Appended time.Time
	// Node is the new controller, the broker concerned, or a partition's leader before the change.
	Node int32

	// Topic, Partition and Leader are set for PartitionChanged. Leader is the leader after the change.
	Topic     *Topic
	Partition int32
	Leader    int32
}

// Apply brings the image forward, and calls visit after each record of interest.
func (im *Image) Apply(u wire.Update, visit func(Change)) error {
	if u.Snapshot != nil || im.Brokers == nil {
		im.Brokers = map[int32]Broker{}
		im.Topics = map[[16]byte]*Topic{}
		im.Leaders = map[int32]int{}
	}
	for _, b := range u.Batches {
		if u.Snapshot == nil && b.Offset != im.Next {
			return fmt.Errorf("the metadata log jumps from offset %d to %d", im.Next, b.Offset)
		}
		if err := im.applyBatch(b, visit); err != nil {
			return err
		}
		im.Next = b.End().Offset
		im.Epoch = b.Epoch
	}
	if u.Snapshot != nil {
		im.Next = u.Snapshot.Offset
		im.Epoch = u.Snapshot.Epoch
	}
	return nil
}

func (im *Image) applyBatch(b kraft.Batch, visit func(Change)) error {
	d := decoder{image: im}
	appended := wire.Appended(b)
	for r, err := range wire.Records(b) {
		if err != nil {
			return fmt.Errorf("metadata record %d: %w", r.Offset, err)
		}
		c, err := d.applyRecord(r)
		if err != nil {
			return fmt.Errorf("metadata record %d: %w", r.Offset, err)
		}
		if c.Kind == ignored {
			continue
		}
		c.Offset = r.Offset
		c.Epoch = b.Epoch
		c.Appended = appended
		visit(c)
	}
	return nil
}

func (d *decoder) applyRecord(r wire.Record) (Change, error) {
	switch r.Control {
	case wire.Data:
		return d.apply(r.Value)
	case wire.LeaderChange:
		return readLeaderChange(r.Value)
	default:
		return Change{}, nil
	}
}

// readLeaderChange reads the control record with which a new leader of the quorum begins its term.
func readLeaderChange(value []byte) (Change, error) {
	r := kbin.Reader{Src: value}
	r.Int16() // the record's version
	leader := r.Int32()
	return Change{Kind: NewController, Node: leader}, r.Complete()
}
