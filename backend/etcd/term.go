package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

// A term lasts as long as its lease. It is a [backend.Term] and a [modes.Term].
//
// Each write compares the fence key, which holds the epoch and a count of barriers.
// That key is deleted with the lease, and a successor sets it as it wins.
type term struct {
	node   *coordinator
	lease  *client.Lease
	epoch  int64
	writer *modes.Writer

	// These need no lock: only Barrier sets them, and it never runs beside Write.
	barriers int64
	fence    []byte // the value of the fence key

	mu    sync.Mutex // keeps Members from adding to tasks during close
	tasks sync.WaitGroup
}

// fenceValue pads its numbers, so that etcd, which compares bytes, orders the values as the numbers.
func fenceValue(epoch, barriers int64) []byte {
	return fmt.Appendf(nil, "%019d.%019d", epoch, barriers)
}

func (c *coordinator) beginTerm(lease *client.Lease, epoch int64) (backend.Term, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		lease.End(client.ErrClosed)
		return nil, client.ErrClosed
	}

	t := &term{node: c, lease: lease, epoch: epoch, fence: fenceValue(epoch, 0)}
	t.writer = c.replica.Lead(t)
	t.tasks.Go(t.endWhenDeposed)
	c.latestTerm = t
	return t, nil
}

// endWhenDeposed watches the controller key, which shows the end of the lease sooner than the next keep-alive would.
func (t *term) endWhenDeposed() {
	t.lease.End(t.awaitDeposal())

	cause := context.Cause(t.lease.Context())
	intended := errors.Is(cause, client.ErrReleased) || errors.Is(cause, client.ErrClosed)
	if !intended {
		t.node.log.Warn("the term is over", "epoch", t.epoch, "reason", cause)
	}
}

// awaitDeposal waits until the term cannot go on, and returns the reason.
func (t *term) awaitDeposal() error {
	for kv, err := range t.node.client.WatchKey(t.lease.Context(), t.node.layout.controller()) {
		if err != nil {
			return err
		}
		if kv.GetLease() != t.lease.ID {
			break
		}
	}
	return t.fencedError()
}

func (t *term) fencedError() error {
	return fmt.Errorf("epoch %d: %w", t.epoch, backend.ErrFenced)
}

// stepDown ends a term that etcd has shown to be over, and returns the error for the call that found this out.
func (t *term) stepDown() error {
	err := t.fencedError()
	t.lease.End(err)
	return err
}

func (t *term) Epoch() int64 { return t.epoch }

func (t *term) Done() <-chan struct{} { return t.lease.Context().Done() }

// Load reads through [data].
func (t *term) Load(ctx context.Context) error { return t.writer.Load(ctx) }

// Commit turns a batch into calls of Write and Barrier, as the mode requires.
func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	return t.writer.Commit(ctx, b)
}

// Write makes one try at a fenced txn.
func (t *term) Write(ctx context.Context, txn modes.Txn) error {
	keys := t.node.layout
	prefix := keys.space(txn.Space)
	if t.node.budget != nil {
		if err := t.node.budget.spend(ctx, t.lease, prefix, txn.Ops); err != nil {
			return t.notApplied(err)
		}
	}

	reply, err := t.node.client.TryTxn(ctx, t.fencedTxn(prefix, txn))
	if err != nil {
		return err
	}
	if reply.Succeeded {
		return nil
	}

	// If the fence is still this term's, then it was the comparison of the tail that failed.
	if txn.Tail != nil && client.Got(reply, 0).GetLease() == t.lease.ID {
		return t.notApplied(fmt.Errorf("%w: etcd key %s was changed by someone other than the controller",
			backend.ErrUnusable, keys.tail().Key))
	}
	return t.stepDown()
}

// fencedTxn returns the request for txn, whose keys lie under prefix.
func (t *term) fencedTxn(prefix string, txn modes.Txn) *pb.TxnRequest {
	keys := t.node.layout
	request := &pb.TxnRequest{
		Compare: []*pb.Compare{keys.fence().Holds(t.fence)},
		Success: make([]*pb.RequestOp, 0, len(txn.Ops)+1),
	}
	for _, op := range txn.Ops {
		key := client.KeyUnder(prefix, op.Key)
		if op.Value == nil {
			request.Success = append(request.Success, key.Delete())
		} else {
			request.Success = append(request.Success, key.Put(op.Value))
		}
	}
	if txn.Tail != nil {
		request.Compare = append(request.Compare, keys.tail().Holds(txn.Tail.From))
		request.Success = append(request.Success, keys.tail().Put(txn.Tail.To))
		request.Failure = []*pb.RequestOp{keys.fence().Get()}
	}
	return request
}

// notApplied returns the error for a write that has not landed because of cause.
// If no later write could land either, it ends the term, so that the node can stop.
func (t *term) notApplied(cause error) error {
	if errors.Is(cause, backend.ErrFenced) {
		return cause
	}
	if errors.Is(cause, backend.ErrUnusable) {
		t.lease.End(cause)
	}
	return fmt.Errorf("%w: %w", backend.ErrNotApplied, cause)
}

// Barrier raises the fence, which fails every write that is still on its way.
func (t *term) Barrier(ctx context.Context) error {
	t.barriers++
	next := fenceValue(t.epoch, t.barriers)
	key := t.node.layout.fence()
	reply, err := t.node.client.TryTxn(ctx, &pb.TxnRequest{
		Compare: []*pb.Compare{
			key.HasLease(t.lease.ID),
			key.IsBelow(next), // A barrier that arrives late must not lower the fence.
		},
		Success: []*pb.RequestOp{key.PutWithLease(next, t.lease.ID)},
	})
	if err != nil {
		return err
	}
	if !reply.Succeeded {
		return t.stepDown()
	}
	t.fence = next
	return nil
}

// Confirm needs no write, since a linearizable read goes through a quorum.
func (t *term) Confirm(ctx context.Context) error {
	if cause := context.Cause(t.lease.Context()); cause != nil {
		return fmt.Errorf("%w (%s)", t.fencedError(), cause.Error())
	}

	ctx, cancel := modes.EndWith(ctx, t.lease.Context())
	defer cancel()
	return modes.Retry(ctx, func() error {
		fence, err := t.node.client.Get(ctx, t.node.layout.fence())
		if err != nil {
			return err
		}
		if fence.GetLease() != t.lease.ID {
			return t.stepDown()
		}
		return nil
	})
}

// Resign revokes the lease, which deletes the controller key and the fence.
func (t *term) Resign(ctx context.Context) error {
	defer t.close()
	return t.lease.Revoke(ctx)
}

// close waits for the goroutines of a term that has ended.
func (t *term) close() {
	t.writer.Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tasks.Wait()
}
