package quorum

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum/wire"
	"github.com/kctl/kctl/internal/wait"
)

// The reasons why a voter with the right cluster id is foreign, which means that it does not hold this node's metadata.
var (
	errLostData = errors.New("it has lost its data; " + recoverRemedy)
	errNewLog   = errors.New("it holds another log than before, as after a loss of data; " +
		"restore the voters' directories, or to give up the lost metadata, restart this node with an empty directory")
)

// An observer finds the controller by watching every voter, so that no dead or paused voter can hide it.
// It also stops its node when a majority of the voters does not hold the metadata that the node has known.
type observer struct {
	settings *Settings
	log      *slog.Logger
	lifetime context.Context
	stop     context.CancelCauseFunc // ends lifetime
	changed  wait.Signal             // raised when there is a new controller
	// knownLogPath is where a broker stores knownLog. It is empty on a controller, whose voter stores the id.
	knownLogPath string

	mu           sync.Mutex
	controller   *activeController // nil while none is known
	highestEpoch int64
	knownLog     logID           // the id of the node's own log, or else of the first controller's that it has seen
	foreign      map[int32]error // the voters that do not hold that log, and why
	lastWarning  time.Time
}

// An activeController is a voter that says that it is the controller, in the highest epoch that any voter has named.
type activeController struct {
	backend.Controller
	peer *peer
	// ctx ends when the voter is no longer the controller, which abandons the calls to it.
	ctx    context.Context
	cancel context.CancelFunc
}

func newObserver(s *Settings, log *slog.Logger) *observer {
	lifetime, stop := context.WithCancelCause(context.Background())
	return &observer{settings: s, log: log, lifetime: lifetime, stop: stop, foreign: map[int32]error{}}
}

// watch follows one voter's status, over one stream after another, until the observer stops.
func (o *observer) watch(p *peer) {
	for o.lifetime.Err() == nil {
		opened := time.Now()
		o.watchStream(p)
		wait.For(o.lifetime, o.settings.RedialInterval()-time.Since(opened))
	}
}

func (o *observer) watchStream(p *peer) {
	ctx, cancel := context.WithCancel(o.lifetime)
	defer cancel()
	// An empty voter has lost its data only if the log existed before this stream. Otherwise it may just be slow.
	logExisted := o.knowsLog()
	stream, err := p.client.Watch(ctx, &wire.WatchRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return
	}

	for {
		// When the stream breaks, the status is nil, which reads as a voter that is not the controller.
		status, err := stream.Recv()
		o.update(p, status, logExisted)
		if err != nil {
			return
		}
		if status.GetEmpty() && !logExisted && o.knowsLog() {
			// The log began while this stream waited for the voter, so only a new stream can tell whether it is lost.
			return
		}
	}
}

func (o *observer) knowsLog() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.knownLog.isZero()
}

// update takes in a voter's status.
func (o *observer) update(p *peer, status *wire.VoterStatus, logExisted bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	isController := status.GetEpoch() > 0
	theirLog, hasLog := parseLogID(status.GetLogId())
	if isController && hasLog && o.knownLog.isZero() {
		o.rememberLog(theirLog)
	}

	switch {
	case logExisted && status.GetEmpty():
		o.markForeign(p.id, errLostData)
	case hasLog && !o.knownLog.isZero() && theirLog != o.knownLog:
		o.markForeign(p.id, errNewLog)
	default:
		delete(o.foreign, p.id)
	}

	switch {
	case isController && o.foreign[p.id] == nil && status.GetEpoch() >= o.highestEpoch:
		o.setController(p, status)
	case o.controller != nil && o.controller.peer == p:
		o.clearController()
	}
}

// setController must be called with o.mu held.
func (o *observer) setController(p *peer, status *wire.VoterStatus) {
	epoch := status.GetEpoch()
	if o.controller != nil {
		if o.controller.peer == p && o.controller.Epoch == epoch {
			return
		}
		o.clearController()
	}

	ctx, cancel := context.WithCancel(o.lifetime)
	o.highestEpoch = epoch
	o.controller = &activeController{
		Controller: backend.Controller{ID: p.id, Epoch: epoch, Addr: status.GetAddr()},
		peer:       p,
		ctx:        ctx,
		cancel:     cancel,
	}
	o.changed.Raise()
}

// clearController must be called with o.mu held.
func (o *observer) clearController() {
	o.controller.cancel()
	o.controller = nil
}

// afterHandshake takes the result of a handshake with a voter.
func (o *observer) afterHandshake(voter int32, err error) {
	if err == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if errors.Is(err, errOtherCluster) {
		o.markForeign(voter, fmt.Errorf("%w; correct the controllers' addresses, or the cluster id", err))
	}
	if !peerWentAway(err) && o.lifetime.Err() == nil && time.Since(o.lastWarning) > time.Minute {
		o.lastWarning = time.Now()
		o.log.Warn("cannot talk to a voter", "voter", voter, "err", err)
	}
}

// markForeign notes why a voter does not hold this node's metadata. With a majority of such voters there can be no
// quorum for this node, so it stops. The caller holds o.mu.
func (o *observer) markForeign(voter int32, why error) {
	o.foreign[voter] = why
	if len(o.foreign) <= len(o.settings.Controllers)/2 {
		return
	}
	voters := slices.Sorted(maps.Keys(o.foreign))
	o.stop(fmt.Errorf("%w: the %s voters %v do not hold this node's metadata of cluster %q: voter %d: %w",
		backend.ErrUnusable, o.settings.Name, voters, o.settings.ClusterID, voter, why))
}

// current returns the controller, or nil if none is known. If the observer has stopped, the error says why.
func (o *observer) current() (*activeController, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.controller, context.Cause(o.lifetime)
}

func (o *observer) observe(ctx context.Context) iter.Seq2[backend.Controller, error] {
	return func(yield func(backend.Controller, error) bool) {
		var lastEpoch int64
		for ctx.Err() == nil {
			changed := o.changed.Next()
			controller, err := o.current()
			if err != nil {
				yield(backend.Controller{}, err)
				return
			}
			if controller != nil && controller.Epoch > lastEpoch {
				lastEpoch = controller.Epoch
				if !yield(controller.Controller, nil) {
					return
				}
			}

			select {
			case <-changed:
			case <-ctx.Done():
			case <-o.lifetime.Done():
			}
		}
	}
}
