package wire

import (
	"context"
	"fmt"
	"time"

	"github.com/kctl/kctl/internal/kraft"
)

// fetchWait is how long the leader holds a fetch that it has nothing for, as with a real broker.
const fetchWait = 500 * time.Millisecond

// An Update is a committed stretch of the log, or a snapshot of it.
type Update struct {
	Batches []kraft.Batch
	// Snapshot, if set, is where the log goes on. The batches are then a snapshot, which replaces all earlier ones.
	Snapshot *kraft.Point
}

// Bytes returns the size of the batches.
func (u Update) Bytes() int64 {
	var total int64
	for _, b := range u.Batches {
		total += int64(len(b.Data))
	}
	return total
}

// An Observer follows the log as a voter does, but has no vote and no disk. The leader also sends
// records that are not committed yet, and an Observer holds those back until they are.
type Observer struct {
	client              *Client
	id                  int32
	log                 kraft.Log
	uncommitted         []kraft.Batch
	leaderHighWatermark int64
}

// NewObserver returns an Observer that reads from the start of the log, as the given broker or as Nobody.
func NewObserver(client *Client, id int32) *Observer { return &Observer{client: client, id: id} }

// Next fetches once and returns what is newly committed, which may be nothing.
func (o *Observer) Next(ctx context.Context) (Update, error) {
	var update Update
	err := o.client.RetryOnLeader(ctx, func(ctx context.Context, leader Leader) (err error) {
		update, err = o.fetch(ctx, leader)
		return err
	})
	return update, err
}

// CaughtUp says whether the observer has returned all that the leader last said was committed.
func (o *Observer) CaughtUp() bool {
	return o.leaderHighWatermark > 0 && o.log.HighWatermark >= o.leaderHighWatermark
}

func (o *Observer) fetch(ctx context.Context, leader Leader) (Update, error) {
	reply, err := o.client.Exchange(ctx, kraft.Request{
		Kind:          kraft.Fetch,
		From:          o.id,
		To:            leader.ID,
		Epoch:         leader.Epoch,
		Last:          o.log.End(),
		HighWatermark: o.leaderHighWatermark,
		Wait:          fetchWait,
	})
	if err != nil {
		return Update{}, err
	}
	if reply.Snapshot != nil {
		return o.fetchSnapshot(ctx, leader, *reply.Snapshot)
	}
	return o.accept(reply)
}

// accept applies the reply to a fetch, and returns the batches that are committed now.
func (o *Observer) accept(reply kraft.Reply) (Update, error) {
	if err := o.log.Accept(reply); err != nil {
		return Update{}, err
	}
	o.leaderHighWatermark = max(o.leaderHighWatermark, reply.HighWatermark)

	var committed, uncommitted []kraft.Batch
	for _, b := range append(o.uncommitted, reply.Batches...) {
		switch {
		case b.End().Offset <= o.log.HighWatermark:
			committed = append(committed, b)
		case b.Offset >= o.log.End().Offset:
			// The reply has cut this batch off the log.
		default:
			uncommitted = append(uncommitted, b)
		}
	}
	o.uncommitted = uncommitted
	return Update{Batches: committed}, nil
}

func (o *Observer) fetchSnapshot(ctx context.Context, leader Leader, id kraft.Point) (Update, error) {
	req := kraft.Request{Kind: kraft.FetchSnapshot, From: o.id, To: leader.ID, Epoch: leader.Epoch, Last: id}
	var data []byte
	for {
		req.Position = int64(len(data))
		reply, err := o.client.Exchange(ctx, req)
		if reply.Code == kraft.SnapshotNotFound {
			// The leader has a later snapshot by now, which the next fetch will name.
			return Update{}, nil
		}
		if err != nil {
			return Update{}, fmt.Errorf("fetch the snapshot %v: %w", id, err)
		}
		data = append(data, reply.Bytes...)
		if int64(len(data)) >= reply.Size {
			break
		}
	}

	batches, err := Split(data)
	if err != nil {
		return Update{}, err
	}
	o.log.Restore(id)
	o.uncommitted = nil
	return Update{Batches: batches, Snapshot: &id}, nil
}
