package raft

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/raft/internal/wire"
	"github.com/kctl/kctl/internal/wait"
)

// An observer knows the controller by watching every voter, so that no dead or paused one can hide it.
type observer struct {
	settings *settings
	log      *slog.Logger
	life     context.Context
	changed  wait.Signal

	mu        sync.Mutex
	epoch     int64 // the highest ever claimed
	reign     *reign
	strangers map[int32]error // voters that turned out to be of another cluster
	warned    time.Time
}

// A reign is a controller for as long as it stands by its claim and nobody claims a later epoch.
type reign struct {
	backend.Controller
	peer   *peer
	ctx    context.Context // ends with the reign, and so abandons calls to it
	cancel context.CancelFunc
}

// watch follows one voter's claims until the observer's life ends.
func (o *observer) watch(p *peer) {
	for {
		opened := time.Now()
		stream, err := p.Watch(o.life, &wire.WatchRequest{}, grpc.WaitForReady(true))
		for err == nil {
			var claim *wire.Claim
			claim, err = stream.Recv()
			o.hear(p, claim) // a broken stream withdraws the claim
		}
		if !pause(o.life, o.settings.redialInterval()-time.Since(opened)) || o.life.Err() != nil {
			return
		}
	}
}

func (o *observer) hear(p *peer, claim *wire.Claim) {
	o.mu.Lock()
	defer o.mu.Unlock()
	epoch := claim.GetEpoch()
	newest := epoch > 0 && epoch >= o.epoch
	if o.reign != nil && (newest || o.reign.peer == p) {
		o.reign.cancel()
		o.reign = nil
	}
	if newest {
		o.epoch = epoch
		o.reign = &reign{Controller: backend.Controller{ID: p.id, Epoch: epoch, Addr: claim.GetAddr()}, peer: p}
		o.reign.ctx, o.reign.cancel = context.WithCancel(o.life)
		o.changed.Raise()
	}
}

// greeted notes how a handshake with a voter ended.
func (o *observer) greeted(id int32, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.strangers, id)
	if errors.Is(err, errOtherCluster) {
		o.strangers[id] = err
		o.changed.Raise()
	}
	if err != nil && !wentAway(err) && o.life.Err() == nil && time.Since(o.warned) > time.Minute {
		o.warned = time.Now()
		o.log.Warn("cannot talk to a raft voter", "voter", id, "err", err)
	}
}

// current returns the controller's reign, or nil. It fails if the whole quorum is someone else's.
func (o *observer) current() (*reign, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if voters := o.settings.Controllers; len(o.strangers) == len(voters) {
		return nil, fmt.Errorf("%w: no controller is of cluster %q: %w", backend.ErrUnusable, o.settings.ClusterID, o.strangers[voters[0].ID])
	}
	return o.reign, context.Cause(o.life)
}

func (o *observer) observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		for last := int64(0); ctx.Err() == nil; {
			changed := o.changed.Next()
			r, err := o.current()
			if err != nil {
				yield(backend.Controller{}, err)
				return
			}
			if r != nil && r.Epoch > last {
				if last = r.Epoch; !yield(r.Controller, nil) {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			case <-o.life.Done():
			}
		}
	}
}
