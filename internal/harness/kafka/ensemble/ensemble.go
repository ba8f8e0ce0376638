// Package ensemble is the ZooKeeper below a real Kafka. It is the same that the target zk:classic has.
package ensemble

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/kafka/znode"
	"github.com/kctl/kctl/internal/kraft/wire"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/wait"
)

const (
	// pollInterval paces the waits that no figure depends on.
	pollInterval = 50 * time.Millisecond
	// ownSession is the timeout that the harness asks ZooKeeper for. Its sessions own no znode.
	ownSession = 10 * time.Second
)

// An Ensemble is running servers, and the harness's sessions with them.
type Ensemble struct {
	Addrs []string
	// Client reaches Kafka's controller, once Connect has been called.
	Client *wire.Client

	fleet    *harness.Fleet
	store    backend.Store
	sessions znode.Ensemble

	purgers     sync.WaitGroup
	stopPurging context.CancelFunc
}

// Start adds the servers to the fleet, and returns once they serve.
func Start(ctx context.Context, fleet *harness.Fleet, shape harness.Shape) (*Ensemble, error) {
	target, err := targetOf(shape.Config)
	if err != nil {
		return nil, err
	}
	store, addrs, err := target.StartStore(ctx, fleet, shapeOf(target, shape))
	if err != nil {
		return nil, err
	}
	sessions, err := znode.OpenEach(addrs, ownSession, fleet.Dial)
	if err != nil {
		return nil, err
	}
	e := &Ensemble{Addrs: addrs, fleet: fleet, store: store, sessions: sessions}
	e.startPurging(ctx)
	return e, nil
}

// startPurging deletes the servers' old files until Close, as kctl's own controllers would.
// A server on another machine has a companion there for that.
func (e *Ensemble) startPurging(ctx context.Context) {
	ctx, e.stopPurging = context.WithCancel(context.WithoutCancel(ctx))
	maintainer, ok := e.store.(backend.Maintainer)
	if !ok || !e.fleet.Hosts.Provider().About().SharesFiles {
		return
	}
	for member := range e.Addrs {
		e.purgers.Go(func() { maintainer.Maintain(ctx, member, slog.Default()) })
	}
}

// Report is what [Plan] returns, with what only running servers can tell.
func (e *Ensemble) Report() backend.Report { return e.store.Report() }

// Connect takes the addresses of the servers that may be Kafka's controller.
func (e *Ensemble) Connect(candidates map[int32]string, timeout time.Duration) {
	quorum := wire.NewQuorum(candidates, timeout)
	quorum.Dial = e.fleet.Dial
	quorum.LeaderSource = e.lookUpController
	e.Client = quorum.Client()
}

// Session returns one with a server that answers, and that is up to date.
func (e *Ensemble) Session(ctx context.Context) *znode.Session { return e.sessions.Fresh(ctx) }

// lookUpController pauses, since a busy controller is slow to answer, and its ZooKeeper has enough to do.
func (e *Ensemble) lookUpController(ctx context.Context) wire.Leader {
	controller := e.Session(ctx).Controller(ctx)
	wait.For(ctx, pollInterval)
	return controller
}

// Leader is harness.Subject's.
func (e *Ensemble) Leader(ctx context.Context, role spec.Role) (string, error) {
	if role == spec.RoleStore {
		return e.fleet.AwaitStoreLeader(ctx, e.store)
	}
	controller, err := e.AwaitController(ctx)
	return harness.Name(controller.ID), err
}

// AwaitController waits until ZooKeeper names a running node as the controller.
func (e *Ensemble) AwaitController(ctx context.Context) (wire.Leader, error) {
	var controller wire.Leader
	err := wait.Until(ctx, pollInterval, func() error {
		controller = e.Session(ctx).Controller(ctx)
		if !e.fleet.Runs(harness.Name(controller.ID)) {
			return errors.New("no running node is the controller")
		}
		return nil
	})
	if err != nil {
		return controller, err
	}
	e.Client.Learn(controller)
	return controller, nil
}

// Close ends the harness's connections. The fleet ends the servers.
func (e *Ensemble) Close() {
	if e.Client != nil {
		e.Client.Close()
	}
	e.sessions.Close()
	e.stopPurging()
	e.purgers.Wait()
}
