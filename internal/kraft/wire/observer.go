package wire

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/kraft"
)

// fetchWait is how long the leader holds a fetch that it has nothing for, as with a real broker.
const fetchWait = 500 * time.Millisecond

// An Update is a committed stretch of the log, or a snapshot of it.
type Update struct {
	Batches []kraft.Batch
	// Snapshot, if set, says that the batches replace all before them, and where the log goes on.
	Snapshot *kraft.Point
}

// Bytes returns the size of the batches.
func (u Update) Bytes() (n int64) {
	for _, b := range u.Batches {
		n += int64(len(b.Data))
	}
	return n
}

// An Observer follows the log as a voter does, but has no vote and no disk. The leader also sends
// what is not committed yet, and an Observer holds that back until it is.
type Observer struct {
	client  *Client
	id      int32
	log     kraft.Log
	pending []kraft.Batch
	told    int64 // the leader's high watermark
}

// NewObserver reads from the start, as the given broker or as Nobody.
func NewObserver(client *Client, id int32) *Observer { return &Observer{client: client, id: id} }

// Next fetches once and returns what is newly committed, which may be nothing.
func (o *Observer) Next(ctx context.Context) (u Update, err error) {
	err = o.client.Insist(ctx, func(ctx context.Context, leader Leader) error {
		req := kraft.Request{Kind: kraft.Fetch, From: o.id, To: leader.ID, Epoch: leader.Epoch, Last: o.log.End(), HighWatermark: o.told, Wait: fetchWait}
		reply, err := o.client.Exchange(ctx, req)
		if err == nil && reply.Snapshot != nil {
			req.Kind, req.Last = kraft.FetchSnapshot, *reply.Snapshot
			u, err = o.snapshot(ctx, req)
		} else if err == nil {
			u, err = o.accept(reply)
		}
		return err
	})
	return u, err
}

// Current says whether the observer has returned all that the leader last said was committed.
func (o *Observer) Current() bool { return o.told > 0 && o.log.HighWatermark >= o.told }

func (o *Observer) accept(reply kraft.Reply) (u Update, _ error) {
	if err := o.log.Accept(reply); err != nil {
		return u, err
	}
	o.told = max(o.told, reply.HighWatermark)
	o.pending = slices.DeleteFunc(append(o.pending, reply.Batches...), func(b kraft.Batch) bool {
		if b.End().Offset <= o.log.HighWatermark {
			u.Batches = append(u.Batches, b)
		}
		return b.End().Offset <= o.log.HighWatermark || b.Offset >= o.log.End().Offset
	})
	return u, nil
}

func (o *Observer) snapshot(ctx context.Context, req kraft.Request) (Update, error) {
	var data []byte
	for size := int64(1); req.Position < size; req.Position = int64(len(data)) {
		reply, err := o.client.Exchange(ctx, req)
		if reply.Code == kraft.SnapshotNotFound { // there is a later one by now
			return Update{}, nil
		} else if err != nil {
			return Update{}, fmt.Errorf("fetch the snapshot %v: %w", req.Last, err)
		}
		data, size = append(data, reply.Bytes...), reply.Size
	}
	batches, err := Split(data)
	if err != nil {
		return Update{}, err
	}
	o.log.Restore(req.Last)
	o.pending = nil
	return Update{Batches: batches, Snapshot: &req.Last}, nil
}
