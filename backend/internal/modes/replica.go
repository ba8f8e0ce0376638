package modes

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/kctl/kctl/backend"
)

// A Replica keeps one node's copy of the metadata, its State.
// In log mode it follows the log whenever the node is not the controller.
type Replica struct {
	reader reader
	log    *slog.Logger

	life context.Context // ends at Close
	end  context.CancelFunc

	usable context.Context // ends, with the reason, when the State can go no further
	fail   context.CancelCauseFunc

	mu    sync.Mutex
	tasks sync.WaitGroup
	// stopFollower asks the goroutine that follows the log to stop once it has applied what it is reading.
	stopFollower    context.CancelFunc
	followerStopped chan struct{}
}

// Open returns the Replica of state, which must be closed.
func Open(store Store, s Settings, state backend.State, log *slog.Logger) *Replica {
	r := &Replica{
		reader:          reader{store: store, settings: s, state: state},
		log:             log,
		stopFollower:    func() {},
		followerStopped: make(chan struct{}),
	}
	close(r.followerStopped) // There is no follower yet.
	r.life, r.end = context.WithCancel(context.Background())
	r.usable, r.fail = context.WithCancelCause(context.Background())

	r.startFollowing()
	return r
}

// Err returns the reason, if any, why this node must not lead. It wraps [backend.ErrUnusable].
func (r *Replica) Err() error { return context.Cause(r.usable) }

// WhileUsable returns a context for a campaign, which also ends when Err is no longer nil.
func (r *Replica) WhileUsable(ctx context.Context) (context.Context, context.CancelFunc) {
	if err := r.Err(); err != nil {
		ended, cancel := context.WithCancelCause(ctx)
		cancel(err)
		return ended, func() {}
	}
	return EndWith(ctx, r.usable)
}

// Close stops following, and waits until that has stopped. It does not close a Writer.
func (r *Replica) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.tasks.Wait()
}

// noteFailure makes err the result of Err, if there is no way past it.
func (r *Replica) noteFailure(err error) {
	if errors.Is(err, backend.ErrUnusable) {
		r.fail(err)
	}
}

// startFollowing starts a goroutine that follows the log once the previous such goroutine has stopped.
func (r *Replica) startFollowing() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reader.settings.Mode != LogMode || r.life.Err() != nil {
		return
	}

	previousStopped := r.followerStopped
	stopped := make(chan struct{})
	ctx, cancel := context.WithCancel(r.life)
	r.stopFollower = cancel
	r.followerStopped = stopped
	r.tasks.Go(func() {
		defer close(stopped)
		<-previousStopped
		r.follow(ctx)
	})
}

// stopFollowing returns a channel that closes once the follower no longer touches the State.
func (r *Replica) stopFollowing() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopFollower()
	return r.followerStopped
}

func (r *Replica) follow(ctx context.Context) {
	var seenTail []byte
	var backoff Backoff
	warned := false
	for ctx.Err() == nil && r.Err() == nil {
		newTail, err := r.applyNextAppend(ctx, seenTail)
		if err == nil {
			seenTail = newTail
			backoff = Backoff{}
			warned = false
			continue
		}
		if errors.Is(err, backend.ErrUnusable) {
			r.fail(err)
			r.log.Error("stopped following the log", "error", err)
			return
		}

		if !backoff.Wait(ctx) {
			return
		}
		if !warned && !errors.Is(err, ErrTransient) {
			r.log.Warn("cannot follow the log; trying again", "error", err)
			warned = true
		}
	}
}

// applyNextAppend waits for the tail to move on from seenTail, catches up, and returns the tail's new value.
func (r *Replica) applyNextAppend(ctx context.Context, seenTail []byte) ([]byte, error) {
	value, err := r.reader.store.AwaitTail(ctx, seenTail)
	if err != nil {
		return nil, err
	}
	end, err := parseTail(value)
	if err != nil {
		return nil, err
	}
	// This outlasts ctx, because winning an election must not throw away a snapshot that is half read.
	return value, r.reader.catchUp(r.life, end)
}
