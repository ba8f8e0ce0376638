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
	// Ticket is the same in every attempt. Without one, the controller keeps no record of the change.
	Ticket *api.Ticket
	// Rule returns a result for each of the request's Items.
	Rule   func(*Decision) []*api.Result
	Items  int
	Resume Resumption
	// OwnReply says that the reply holds more than results, so that it cannot be rebuilt from a record of success.
	OwnReply bool
}

// A Resumption says when a retry may finish an attempt that was cut short.
type Resumption int

const (
	// NeverResume is for changes to what brokers also change as they come and go.
	// Brokers leave no tombstones, so nothing shows whether a retry would undo a change of theirs.
	NeverResume Resumption = iota
	// ResumeIfLatest is for changes to what only administrators change.
	// A retry may finish one if no administrator has begun another change since.
	ResumeIfLatest
	// AlwaysResume is for a rule that cannot undo a later change.
	AlwaysResume
)

// A stage is how far a change has come. The store keeps each as a tombstone, because a commit may
// land in part and the next controller must know as much as this one. These values are stored.
type stage byte

const (
	begun     stage = 0 // is written before the change's records
	succeeded stage = 1 // is written after them, if success is all that a retry needs to be told
	ended     stage = 2 // is written after them otherwise
)

// of returns the id of the tombstone that records this stage of a change.
func (s stage) of(ticket metadata.TopicID) metadata.TopicID {
	ticket[len(ticket)-1] ^= byte(s)
	return ticket
}

// Once runs a change's rule, unless an earlier attempt with the same ticket may have had its effect.
func (d *Decision) Once(c Change) ([]*api.Result, error) {
	ticket, hasTicket := metadata.ParseTopicID(c.Ticket.GetId())
	switch {
	case !hasTicket:
		return c.Rule(d), nil
	case d.img.Deleted(succeeded.of(ticket)):
		return make([]*api.Result, c.Items), nil
	case d.img.Deleted(ended.of(ticket)):
		return nil, ErrAttempted
	case d.img.LastTombstone()-c.Ticket.LastTombstone >= metadata.MaxTombstones:
		return nil, ErrTicketExpired
	}

	this := d.attempt(c, ticket)

	earlierCutShort := d.img.Deleted(begun.of(ticket))
	if earlierCutShort {
		// What is now refused, or left to do, may have been done by that attempt, and then changed by others.
		if this.lastStage == ended || (this.writes && !d.mayResume(c, ticket)) {
			d.discard()
			return nil, ErrAttempted
		}
	}

	// A retry is recorded even if it changes nothing, since an earlier attempt may still be on its way.
	if !this.writes && !c.Ticket.Retry {
		d.discard()
	}
	return this.results, nil
}

// An attempt is the outcome of running a change's rule once.
type attempt struct {
	results   []*api.Result
	writes    bool // says whether the rule wrote any record of its own
	lastStage stage
}

// attempt runs a change's rule between the tombstones that record its beginning and its end.
func (d *Decision) attempt(c Change, ticket metadata.TopicID) attempt {
	d.batch.SetTombstone(metadata.Tombstone{Seq: d.img.LastTombstone() + 1, ID: begun.of(ticket)})
	d.batch.Barrier()

	a := attempt{results: c.Rule(d), lastStage: succeeded}
	a.writes = d.batch.GroupCount() > 1
	if c.OwnReply || slices.ContainsFunc(a.results, isRefusal) {
		a.lastStage = ended
	}

	d.batch.Barrier()
	d.batch.SetTombstone(metadata.Tombstone{Seq: d.img.LastTombstone() + 2, ID: a.lastStage.of(ticket)})
	return a
}

// mayResume says whether a retry may finish an attempt that was cut short.
func (d *Decision) mayResume(c Change, ticket metadata.TopicID) bool {
	switch c.Resume {
	case AlwaysResume:
		return true
	case ResumeIfLatest:
		return d.img.DeletedLast(begun.of(ticket))
	default:
		return false
	}
}

func isRefusal(r *api.Result) bool { return r.GetCode() != api.NoError }
