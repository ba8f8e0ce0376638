package zk

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

// mostHangUps is how many connections in a row may be lost with a write in flight.
const mostHangUps = 8

var errResigned = errors.New("resigned")

// A term lasts as long as the session that owns the controller znode. It is a [backend.Term] and a [modes.Term].
//
// Its writes go through the node's data session. So they still reach ZooKeeper after the term, and are refused there.
type term struct {
	node    *coordinator
	session *client.Session
	epoch   int64
	writer  *modes.Writer

	checkEpoch   *zk.CheckVersionRequest
	fence        client.Multi // the checks with which every write begins
	markResigned context.CancelFunc

	lastHungUp atomic.Pointer[client.Connection] // the last connection that was lost with a write in flight
	hangUps    atomic.Int32                      // how many were lost in that way since a write last landed
}

func (c *coordinator) beginTerm(won win) *term {
	checkEpoch := &zk.CheckVersionRequest{Path: c.layout.epoch, Version: won.value.EpochVersion}
	// While the epoch is unchanged, the controller znode can only be this term's.
	// Checking that it exists refuses a term that has ended and has no successor yet.
	checkController := &zk.CheckVersionRequest{Path: c.layout.controller, Version: client.AnyVersion}

	untilResigned, markResigned := context.WithCancel(c.client.Context())
	t := &term{
		node:         c,
		session:      won.conn.Session,
		epoch:        won.value.Epoch,
		checkEpoch:   checkEpoch,
		fence:        client.Multi{checkEpoch, checkController},
		markResigned: markResigned,
	}
	t.writer = c.replica.Lead(t)

	c.client.Go(func() { t.session.EndWhenCutOff(won.conn) })
	c.client.Go(func() {
		t.endWhenDeposed()
		// Resign closes the writer too, but the node may close without resigning.
		<-untilResigned.Done()
		t.writer.Close()
	})
	return t
}

func (t *term) endWhenDeposed() {
	t.session.End(t.awaitDeposal())
	t.node.log.Info("the term is over", "epoch", t.epoch, "reason", context.Cause(t.session.Context()))
}

// awaitDeposal waits until the term cannot go on, and returns the reason.
// It watches the controller znode, which an operator may delete to force an election.
func (t *term) awaitDeposal() error {
	ctx := t.session.Context()
	path := t.node.layout.controller
	for {
		controller, err := client.Read(ctx, t.session, path, client.WatchData)
		if err != nil {
			return err
		}
		if !controller.OwnedByReader() {
			return fmt.Errorf("%s was deleted", path)
		}
		controller.AwaitChange(ctx)
	}
}

func (t *term) Epoch() int64 { return t.epoch }

func (t *term) Done() <-chan struct{} { return t.session.Context().Done() }

// Load reads through [data].
func (t *term) Load(ctx context.Context) error {
	if t.node.data.scans {
		// The scan's session must not outlast the term, whose end is what stops a Load.
		whileLeading, cancel := modes.EndWith(ctx, t.session.Context())
		defer cancel()
		discard := t.node.data.openReaderEarly(whileLeading)
		defer discard()
	}
	return t.writer.Load(ctx)
}

// Commit turns a batch into calls of Write and Barrier, as the mode requires.
func (t *term) Commit(ctx context.Context, b backend.Batch) (backend.Position, error) {
	return t.writer.Commit(ctx, b)
}

// Write guesses which keys exist, since ZooKeeper has no "create or set". A wrong guess fails the
// whole multi, and costs a read of each key and a second multi.
func (t *term) Write(ctx context.Context, txn modes.Txn) error {
	err := t.send(ctx, t.fencedMulti(txn, t.node.data.guessExistence(txn)))
	if client.IsAny(err, zk.ErrNodeExists, zk.ErrNoNode) {
		err = t.writeAfterReading(ctx, txn)
	}
	if err != nil {
		return err
	}
	t.node.data.noteLanded(txn)
	return nil
}

func (t *term) writeAfterReading(ctx context.Context, txn modes.Txn) error {
	// Reads retry for as long as they may, but Write must return in bounded time.
	reading, cancel := context.WithTimeoutCause(ctx, t.node.client.Data.Timeout(), modes.ErrTransient)
	defer cancel()
	exists, err := t.node.data.readExistence(reading, txn)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
	}
	return t.send(ctx, t.fencedMulti(txn, exists))
}

// fencedMulti returns the multi for txn, given whether each of its keys exists.
func (t *term) fencedMulti(txn modes.Txn, exists []bool) client.Multi {
	znodes := &t.node.layout
	multi := make(client.Multi, 0, len(t.fence)+1+len(txn.Ops))
	multi = append(multi, t.fence...)

	if move := txn.Tail; move != nil {
		if move.Moves == 0 {
			multi = append(multi, znodes.create(znodes.tail(), move.To))
		} else {
			// The first move created the tail at version 0, and each later one has raised that.
			multi = append(multi, &zk.SetDataRequest{Path: znodes.tail(), Data: move.To, Version: int32(move.Moves - 1)})
		}
	}

	for i, op := range txn.Ops {
		path := znodes.key(txn.Space, op.Key)
		deletes := op.Value == nil
		switch {
		case deletes && exists[i]:
			multi = append(multi, client.Delete(path))
		case deletes:
			// Skipping the key would let a wrong guess go unnoticed. Creating it fails the multi if it does exist.
			multi = append(multi, znodes.create(path, nil), client.Delete(path))
		case exists[i]:
			multi = append(multi, &zk.SetDataRequest{Path: path, Data: op.Value, Version: client.AnyVersion})
		default:
			multi = append(multi, znodes.create(path, op.Value))
		}
	}
	return multi
}

// send makes one try at a multi that begins with the fence.
func (t *term) send(ctx context.Context, multi client.Multi) error {
	conn, err := t.node.client.Data.Await(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNotApplied, err)
	}

	refusedOp, err := multi.Send(ctx, conn)
	if refusedOp != client.NoneRefused {
		return t.refusal(refusedOp, err)
	}
	if len(multi) == len(t.fence) {
		return err // A barrier is small, and so says nothing about jute.maxbuffer.
	}
	return t.countHangUps(conn, err)
}

// refusal returns the error for a multi of which ZooKeeper refused an operation. If the fence failed, it ends the term.
func (t *term) refusal(op int, cause error) error {
	if op < len(t.fence) && client.IsAny(cause, zk.ErrBadVersion, zk.ErrNoNode) {
		err := fmt.Errorf("ZooKeeper refused a write of epoch %d: %w", t.epoch, backend.ErrFenced)
		t.session.End(err)
		return err
	}
	return fmt.Errorf("%w: ZooKeeper refused a write under %s: %w", backend.ErrNotApplied, t.node.layout.root, cause)
}

// countHangUps passes on the result of a write, and stops the write from being repeated for ever.
// A server whose jute.maxbuffer is too small for it just hangs up, which looks like a transient failure.
func (t *term) countHangUps(conn *client.Connection, err error) error {
	if err == nil {
		t.hangUps.Store(0)
		return nil
	}
	if !errors.Is(err, modes.ErrTransient) {
		return err
	}

	// Several writes may be in flight on a connection, but its loss counts once.
	previous := t.lastHungUp.Swap(conn)
	if previous == conn {
		return err
	}
	hangUps := t.hangUps.Add(1)
	if hangUps < mostHangUps {
		return err
	}
	return fmt.Errorf("ZooKeeper hung up on a write %d times in a row; "+
		"its jute.maxbuffer must be at least the default of 1 MB", mostHangUps)
}

// Barrier relies on ZooKeeper's ordering. A session's requests are applied as they were sent, those on
// a connection that it has left are refused, and its reads follow its writes.
func (t *term) Barrier(ctx context.Context) error { return t.send(ctx, t.fence) }

// Confirm needs a write, since a server answers reads, and even a sync, without asking a quorum.
func (t *term) Confirm(ctx context.Context) error {
	return modes.Retry(ctx, func() error {
		err := t.Barrier(ctx)
		ended := context.Cause(t.session.Context())
		if ended != nil && errors.Is(err, modes.ErrTransient) {
			return fmt.Errorf("cannot confirm epoch %d: %s", t.epoch, ended.Error())
		}
		return err
	})
}

// Resign deletes the controller znode itself, because the library does not say whether closing a session worked.
func (t *term) Resign(ctx context.Context) error {
	defer t.markResigned()
	defer t.writer.Close()
	defer t.session.End(errResigned)

	path := t.node.layout.controller
	deletion := client.Multi{t.checkEpoch, client.Delete(path)}
	err := modes.Retry(ctx, func() error { return deletion.Apply(ctx, t.session) })

	wasOver := t.session.Context().Err() != nil || client.IsAny(err, zk.ErrBadVersion, zk.ErrNoNode)
	if err != nil && !wasOver {
		return fmt.Errorf("deleting %s: %w", path, err)
	}
	return nil
}
