// Package replica runs one voter of KRaft's protocol on a disk and a network. It does not know what the records mean.
package replica

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/disk"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/wait"
)

// Options configures a Replica.
type Options struct {
	// Config needs no Rand or LeaderChange, which Open fills in.
	kraft.Config
	ClusterID string
	// Dir must have been made by disk.Format.
	Dir          string
	SegmentBytes int64
	FetchBytes   int32
	// RequestTimeout is how long the replica waits for a voter that does not answer.
	RequestTimeout time.Duration

	Listener net.Listener
	Dial     func(ctx context.Context, voter int32) (net.Conn, error)
	// LogIdentity may be nil, as it is among Kafka's own voters.
	LogIdentity LogIdentity
	Log         *slog.Logger
}

// A LogIdentity keeps apart logs that were begun separately under one cluster id, which the protocol would merge.
type LogIdentity interface {
	// FinalID returns the log's id once it can no longer change, and until then nil.
	FinalID() []byte
	// Lead returns the id that this voter sends as the leader of an epoch.
	Lead(epoch uint64) ([]byte, error)
	// Follow takes the id that an epoch's leader has sent, and returns an error if it is another log's.
	Follow(epoch uint64, id []byte) error
}

// noLogIdentity sends no id, and follows any leader.
type noLogIdentity struct{}

func (noLogIdentity) FinalID() []byte             { return nil }
func (noLogIdentity) Lead(uint64) ([]byte, error) { return nil, nil }
func (noLogIdentity) Follow(uint64, []byte) error { return nil }

// A Replica drives a kraft.Node. It is safe for concurrent use.
type Replica struct {
	Disk *disk.Disk
	// Status is the node's status. It changes only once the disk has been written.
	Status wait.Value[kraft.Status]
	// Role is the part of Status that seldom changes, for those who must not be woken by every record.
	Role wait.Value[RoleInEpoch]

	opts     Options
	opened   time.Time // time 0 of the node's clock
	lifetime context.Context
	stop     context.CancelCauseFunc
	outboxes map[int32]chan kraft.Request // by voter

	needsSync chan struct{}
	// truncations counts the times that the log has been cut or replaced.
	truncations atomic.Int64

	// lock guards the fields below. It is a channel so that a wait for it can end with a context.
	lock    chan struct{}
	node    *kraft.Node
	timer   *time.Timer               // fires at the node's deadline
	pending map[uint64]pendingRequest // by tag
	lastTag uint64
}

// RoleInEpoch is a voter's role, and the epoch in which it has that role.
type RoleInEpoch struct {
	Role  kraft.Role
	Epoch int32
}

// Open reads the disk. Nothing is sent or answered before Run.
func Open(opts Options) (*Replica, error) {
	d, stored, err := disk.Open(opts.Dir, opts.Voters, opts.SegmentBytes)
	if err != nil {
		return nil, err
	}
	opts.Rand = rand.Int64N
	opts.LeaderChange = func(granting []int32) kraft.Batch {
		return wire.NewLeaderChange(opts.ID, opts.Voters, granting)
	}
	if opts.LogIdentity == nil {
		opts.LogIdentity = noLogIdentity{}
	}

	r := &Replica{
		Disk:      d,
		opts:      opts,
		opened:    time.Now(),
		outboxes:  map[int32]chan kraft.Request{},
		needsSync: make(chan struct{}, 1),
		lock:      make(chan struct{}, 1),
		node:      kraft.New(opts.Config, stored.Election, stored.Log),
		timer:     time.NewTimer(0),
		pending:   map[uint64]pendingRequest{},
	}
	r.lifetime, r.stop = context.WithCancelCause(context.Background())
	for _, id := range opts.Voters {
		if id != opts.ID {
			r.outboxes[id] = make(chan kraft.Request, 1)
		}
	}
	r.Status.Set(kraft.Status{
		ElectionState: stored.Election,
		End:           stored.Log.End(),
		HighWatermark: stored.Log.HighWatermark,
	})
	return r, nil
}

// Run returns when ctx ends, or with the error that has stopped the voter. The caller then closes the disk.
func (r *Replica) Run(ctx context.Context) error {
	stopWatching := context.AfterFunc(ctx, func() { r.stop(context.Cause(ctx)) })
	defer stopWatching()

	var wg sync.WaitGroup
	wg.Go(r.serve)
	wg.Go(r.syncLoop)
	for id, outbox := range r.outboxes {
		s := &sender{replica: r, to: id}
		wg.Go(func() { s.run(outbox) })
	}
	r.timerLoop()
	wg.Wait()

	// The lock is never released, so that nothing is written any more.
	r.lock <- struct{}{}
	return context.Cause(r.lifetime)
}

// timerLoop tells the node the time whenever its deadline comes.
func (r *Replica) timerLoop() {
	for r.lifetime.Err() == nil {
		select {
		case <-r.timer.C:
			_ = r.Do(r.lifetime, func(*kraft.Node) {})
		case <-r.lifetime.Done():
		}
	}
}

// Do calls f with the node, and then does what the node asks for. If ctx ends first, f is not called.
func (r *Replica) Do(ctx context.Context, f func(*kraft.Node)) error {
	return r.step(ctx, func() error {
		f(r.node)
		return nil
	})
}

// step is Do for a function that can fail. Such a failure stops the replica, as does a failure of the disk.
func (r *Replica) step(ctx context.Context, f func() error) error {
	select {
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.lifetime.Done():
	}
	if err := context.Cause(r.lifetime); err != nil {
		return err
	}

	if err := r.stepLocked(f); err != nil {
		r.stop(err)
	}
	return context.Cause(r.lifetime)
}

func (r *Replica) stepLocked(f func() error) error {
	r.node.Tick(time.Since(r.opened))
	if err := f(); err != nil {
		return err
	}
	ready := r.node.Ready()
	if ready.Err != nil {
		return ready.Err
	}

	if err := r.persist(ready); err != nil {
		return err
	}
	for _, a := range ready.Answers {
		if err := r.sendAnswer(a); err != nil {
			return err
		}
	}
	for _, req := range ready.Requests {
		// This never blocks, since the node has at most one request in flight to each voter.
		r.outboxes[req.To] <- req
	}

	r.timer.Reset(r.node.Deadline() - time.Since(r.opened))
	r.publish(r.node.Status())
	return nil
}

// persist does the part of a Ready that is about the disk.
func (r *Replica) persist(ready kraft.Ready) error {
	if ready.Election != nil {
		if err := r.Disk.SaveElection(*ready.Election); err != nil {
			return err
		}
	}
	if ready.Truncate != nil {
		r.opts.Log.Info("cutting off records that the leader lacks", "from", *ready.Truncate)
		if err := r.Disk.Truncate(*ready.Truncate); err != nil {
			return err
		}
		r.truncations.Add(1)
	}
	if ready.Piece != nil {
		if err := r.Disk.WritePiece(*ready.Piece); err != nil {
			return err
		}
		r.truncations.Add(1)
	}
	if ready.Append != nil {
		if err := r.Disk.Append(ready.Append); err != nil {
			return err
		}
		wait.Nudge(r.needsSync)
	}
	return nil
}

// sendAnswer adds the records or bytes that an answer needs, and hands it to the goroutine that waits for it.
func (r *Replica) sendAnswer(a kraft.Answer) error {
	pending := r.pending[a.Request.Tag]
	delete(r.pending, a.Request.Tag)

	var err error
	switch {
	case a.WantsBatches():
		a.Reply.Batches, err = r.Disk.Read(a.Request.Last.Offset, math.MaxInt64, pending.maxBytes)
	case a.WantsBytes():
		a.Reply.Bytes, a.Reply.Size, err = r.Disk.ReadPiece(a.Request.Position, pending.maxBytes)
	}
	if err != nil {
		return err
	}
	pending.answer <- a
	return nil
}

func (r *Replica) publish(now kraft.Status) {
	before, _ := r.Status.Get()
	if now != before {
		r.Status.Set(now)
	}
	if now.Role != before.Role || now.Epoch != before.Epoch {
		r.opts.Log.Debug("the voter's role has changed", "role", now.Role, "epoch", now.Epoch, "leader", now.Leader)
		r.Role.Set(RoleInEpoch{Role: now.Role, Epoch: now.Epoch})
	}
}

// syncLoop syncs the log without holding the lock, so that a leader's own fsync overlaps those of its followers.
func (r *Replica) syncLoop() {
	for {
		select {
		case <-r.needsSync:
		case <-r.lifetime.Done():
			return
		}

		truncationsBefore := r.truncations.Load()
		end, err := r.Disk.Sync()
		_ = r.step(r.lifetime, func() error {
			if err != nil {
				return err
			}
			// If the log was cut meanwhile, the offsets that were synced may now hold other records.
			if r.truncations.Load() == truncationsBefore {
				r.node.Synced(end.Offset)
			}
			return nil
		})
	}
}

// Compact adopts a snapshot that [disk.Disk.WriteSnapshot] has written, and drops the records that it replaces.
func (r *Replica) Compact(ctx context.Context, id kraft.Point) error {
	return r.step(ctx, func() error {
		snapshot, base, err := r.Disk.AdoptSnapshot(id)
		if err != nil {
			return err
		}
		r.node.Compact(snapshot, base)
		return nil
	})
}
