package rules

import (
	"errors"
	"slices"

	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
)

// The reasons for which Once does nothing.
var (
	ErrAttempted = errors.New("an earlier attempt reached the store and its reply was lost, " +
		"so the change is not made again")
	ErrTicketExpired = errors.New("too many other changes have passed to tell whether an earlier attempt landed")
)

// A Change is an administrator's request, which its client may send several times.
type Change struct {
	Ticket *api.Ticket
	// Rule returns a result for each of the request's Items.
	Rule   func(*Decision) []*api.Result
	Items  int
	Resume Resumption
	// OwnReply says that the reply is more than results, so that a record of success cannot stand in for it.
	OwnReply bool
}

// A Resumption says when a retry may finish an attempt that was cut short.
type Resumption int

const (
	// NeverResume is for what brokers change too, as they come and go, which leaves no tombstone.
	NeverResume Resumption = iota
	// ResumeIfLatest is for what only administrators change. None of them may have begun another change since.
	ResumeIfLatest
	// AlwaysResume is for a rule that cannot undo a later change.
	AlwaysResume
)

// A stage is how far a change has come. The store keeps each as a tombstone, because a commit may
// land in part and the next controller must know as much as this one. These values are stored.
type stage byte

const (
	begun     stage = 0 // written before the change's records
	succeeded stage = 1 // written after them, if no item was refused
	ended     stage = 2 // written after them otherwise
)

// of returns the id of the tombstone that records this stage of a change.
func (s stage) of(ticket metadata.TopicID) metadata.TopicID {
	ticket[len(ticket)-1] ^= byte(s)
	return ticket
}

// Once runs a change's rule, unless an earlier attempt with the same ticket may have had its effect.
func (d *Decision) Once(c Change) ([]*api.Result, error) {
	id, recorded := metadata.ParseTopicID(c.Ticket.GetId())
	switch {
	case !recorded:
		return c.Rule(d), nil
	case d.img.Deleted(succeeded.of(id)):
		return make([]*api.Result, c.Items), nil
	case d.img.Deleted(ended.of(id)):
		return nil, ErrAttempted
	case d.img.LastTombstone()-c.Ticket.LastTombstone >= metadata.MaxTombstones:
		return nil, ErrTicketExpired
	}
	cutShort := d.img.Deleted(begun.of(id))
	resumable := c.Resume == AlwaysResume || c.Resume == ResumeIfLatest && d.img.DeletedLast(begun.of(id))

	d.batch.SetTombstone(metadata.Tombstone{Seq: d.img.LastTombstone() + 1, ID: begun.of(id)})
	d.batch.Barrier()
	results := c.Rule(d)
	writes := d.batch.GroupCount() > 1
	last := succeeded
	if c.OwnReply || slices.ContainsFunc(results, isRefusal) {
		last = ended
	}
	d.batch.Barrier()
	d.batch.SetTombstone(metadata.Tombstone{Seq: d.img.LastTombstone() + 2, ID: last.of(id)})

	switch {
	case cutShort && (last == ended || writes && !resumable):
		// What is refused or left to do may have been done by the earlier attempt, and then changed by someone else.
		d.batch = metadata.NewBatch(d.img)
		return nil, ErrAttempted
	case !writes && !c.Ticket.Retry:
		// Only a retry is recorded although it changes nothing: an earlier attempt may still be on its way.
		d.batch = metadata.NewBatch(d.img)
	}
	return results, nil
}

func isRefusal(r *api.Result) bool { return r.GetCode() != 0 }
