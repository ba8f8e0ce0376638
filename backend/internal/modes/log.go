package modes

import (
	"context"
	"fmt"
	"sync"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/snapshots"
	"github.com/kctl/kctl/internal/wait"
)

// This file has the load and the commit of log mode.

// appendWindow is the most Txns of the log that are in flight.
const appendWindow = 16

// loadLog takes the state over from the Replica's following, and applies whatever that had yet to read.
func (w *Writer) loadLog(ctx context.Context) error {
	w.stoppedFollowing = true
	select {
	case <-w.replica.stopFollowing():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := w.replica.Err(); err != nil {
		return err
	}

	end, err := w.reader.tail(ctx)
	if err != nil {
		return err
	}
	if err := w.reader.catchUp(ctx, end); err != nil {
		return err
	}

	at := w.reader.state.Position()
	epoch := w.term.Epoch()
	if at != end.At || at.Epoch > epoch {
		// Either a successor has moved the log on, or the log is damaged.
		if err := w.term.Confirm(ctx); err != nil {
			return err
		}
		problem := fmt.Sprintf("is at %s, but this node has applied %s and leads epoch %d", end.At, at, epoch)
		return damaged(Heads, TailName, problem)
	}
	w.tail = end
	return nil
}

// commitLog appends a window of Txns at a time, and applies each window once it has landed.
func (w *Writer) commitLog(ctx context.Context, b backend.Batch) (backend.Position, error) {
	var result outcome
	chunks := b.Chunks()
	for len(chunks) > 0 {
		txns, next := w.nextWindow(chunks)
		w.writeWindow(ctx, txns, &result)
		if result.failure != nil {
			return w.tail.At, result.err()
		}

		at := backend.Position{Epoch: next.At.Epoch, Seq: w.tail.At.Seq}
		landed := next.At.Seq - at.Seq
		w.tail = next
		for _, chunk := range chunks[:landed] {
			at.Seq++
			if err := w.reader.apply(at, chunk); err != nil {
				return at, unknownOutcome(err)
			}
		}
		chunks = chunks[landed:]
	}

	w.logBytes.Store(w.tail.Bytes)
	wait.Nudge(w.appended)
	return w.tail.At, nil
}

// writeWindow sends all but the last Txn at once. The last moves the tail, so it waits until the others have landed.
// Entries beyond the tail are no part of the log, so those of a commit that fails are simply written over.
func (w *Writer) writeWindow(ctx context.Context, txns []Txn, result *outcome) {
	last := len(txns) - 1
	errs := make([]error, last)
	var writing sync.WaitGroup
	for i, txn := range txns[:last] {
		writing.Go(func() { errs[i] = w.fence.write(ctx, txn) })
	}
	writing.Wait()

	for _, err := range errs {
		result.add(err)
	}
	if result.failure == nil {
		result.add(w.fence.write(ctx, txns[last]))
	}
}

// nextWindow returns Txns that append as many of chunks as fit in a window, and the tail that they leave.
func (w *Writer) nextWindow(chunks [][]byte) ([]Txn, tail) {
	// framingBytes is an entry's name, header and checksum.
	const framingBytes = 40
	limits := w.reader.settings.Limits
	mostTxns := appendWindow
	if w.tail.Moves == 0 {
		// The first entries land together with the tail, since entries without a tail would look like damage.
		mostTxns = 1
	}

	next := w.tail
	next.At.Epoch = w.term.Epoch()
	next.Moves++

	var txns []Txn
	txn := Txn{Space: Log}
	txnBytes := 0
	for _, chunk := range chunks {
		cost := limits.OpBytes + framingBytes + len(chunk)
		if limits.full(len(txn.Ops), txnBytes+cost) {
			if len(txns)+1 == mostTxns {
				break
			}
			txns = append(txns, txn)
			txn = Txn{Space: Log}
			txnBytes = 0
		}

		next.At.Seq++
		next.Bytes += snapshots.Growth(len(chunk))
		txn.Ops = append(txn.Ops, backend.Entry{Key: entryName(next.At.Seq), Value: encodeValue(next.At, chunk)})
		txnBytes += cost
	}

	txn.Tail = &TailMove{From: w.tail.value(), Moves: w.tail.Moves, To: next.value()}
	return append(txns, txn), next
}
