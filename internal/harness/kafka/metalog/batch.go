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

// The kinds of Change. Records of no interest, such as no-ops, have none.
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

	// These are set for PartitionChanged.
	Topic             *Topic
	Partition, Leader int32
}

// Apply brings the image forward, and calls visit after each record of interest.
func (im *Image) Apply(u wire.Update, visit func(Change)) error {
	if u.Snapshot != nil || im.Brokers == nil {
		im.Brokers, im.Topics = map[int32]Broker{}, map[[16]byte]*Topic{}
	}
	for _, b := range u.Batches {
		if u.Snapshot == nil && b.Offset != im.Next {
			return fmt.Errorf("the metadata log jumps from offset %d to %d", im.Next, b.Offset)
		}
		if err := im.applyBatch(b, visit); err != nil {
			return err
		}
		im.Next, im.Epoch = b.End().Offset, b.Epoch
	}
	if u.Snapshot != nil {
		im.Next, im.Epoch = u.Snapshot.Offset, u.Snapshot.Epoch
	}
	return nil
}

func (im *Image) applyBatch(b kraft.Batch, visit func(Change)) error {
	d, appended := decoder{image: im}, wire.Appended(b)
	for r, err := range wire.Records(b) {
		var c Change
		switch {
		case err != nil:
		case r.Control == wire.Data:
			c, err = d.apply(r.Value)
		case r.Control == wire.LeaderChange:
			v := kbin.Reader{Src: r.Value}
			v.Int16() // its version
			c, err = Change{Kind: NewController, Node: v.Int32()}, v.Complete()
		}
		if err != nil {
			return fmt.Errorf("metadata record %d: %w", r.Offset, err)
		}
		if c.Kind != ignored {
			c.Offset, c.Epoch, c.Appended = r.Offset, b.Epoch, appended
			visit(c)
		}
	}
	return nil
}
