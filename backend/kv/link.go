package kv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

var errClosed = errors.New("the connection to the store is closed")

// A greeting is what a new connection must pass before it is used. The limit is for each of its small requests.
type greeting func(c *connection, limit time.Duration) error

// A link keeps one node connected. It replaces a connection that has failed with one to the next server.
type link struct {
	store *store
	node  backend.Node
	greet greeting
	hints hints

	life  context.Context // ends at close, or with an error that no other connection would mend
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup

	status wait.Value[*linkStatus]

	// connectLimit belongs to the goroutine that connects.
	connectLimit time.Duration
}

// A linkStatus has a connection, or else the reason why there is none.
type linkStatus struct {
	connection *connection
	err        error
}

// A connection is a Conn for as long as it works.
type connection struct {
	Conn
	target Target
	turn   int
	life   context.Context // its end also ends the calls and closes the sockets
	fail   context.CancelCauseFunc
	// Calls hold inUse for reading, so that Close comes after them.
	inUse sync.RWMutex
}

// newLink returns without waiting for a connection. The link must be closed.
func (s *store) newLink(n backend.Node, greet greeting) *link {
	l := &link{store: s, node: n, greet: greet, connectLimit: s.timers.request()}
	l.life, l.stop = context.WithCancelCause(context.Background())
	l.status.Set(&linkStatus{err: fmt.Errorf("%s has not answered yet", s.spec.Title)})
	l.tasks.Go(l.keepConnected)
	return l
}

func (l *link) close() {
	l.stop(errClosed)
	l.tasks.Wait()
}

func (l *link) keepConnected() {
	var backoff modes.Backoff
	// The nodes begin at different servers.
	for turn := max(int(l.node.ID), 0); backoff.Wait(l.life); turn++ {
		c := l.newConnection(turn)
		err := l.open(c)
		if err == nil {
			err = l.serve(c)
			backoff = modes.Backoff{}
		}
		c.fail(err)
		l.status.Set(&linkStatus{err: err})
		l.tasks.Go(c.close)
		if errors.Is(err, backend.ErrUnusable) {
			l.stop(err)
		}
	}
}

func (l *link) newConnection(turn int) *connection {
	c := &connection{target: l.store.targetAt(turn), turn: turn}
	c.life, c.fail = context.WithCancelCause(l.life)
	c.target.Dial = dialWhile(c.life, l.node.Dial)
	return c
}

// open makes a connection ready for calls. Its limits are short, so that a silent server costs little,
// and they grow for one that is slow or far away.
func (l *link) open(c *connection) error {
	timers := l.store.timers
	began := time.Now()
	err := c.within(l.connectLimit, func() error { return l.connectAndWatch(c) })
	if err != nil {
		if time.Since(began) >= l.connectLimit {
			l.connectLimit = min(2*l.connectLimit, timers.longestOpening())
		}
		return l.store.blame(c.life, c.target, err)
	}
	l.connectLimit = timers.request()

	// A connection's first request may take as many round trips as connecting did.
	limit := max(timers.request(), 2*time.Since(began))
	return l.store.blame(c.life, c.target, l.greet(c, limit))
}

// within gives the connection up if a step outlasts a limit.
func (c *connection) within(limit time.Duration, step func() error) error {
	return c.withinOr(limit, "no answer in %v", step)
}

// withinOr takes the cause as a format, with one verb for the limit.
func (c *connection) withinOr(limit time.Duration, cause string, step func() error) error {
	timer := time.AfterFunc(limit, func() { c.fail(fmt.Errorf(cause, limit)) })
	defer timer.Stop()
	return step()
}

func (l *link) connectAndWatch(c *connection) error {
	conn, err := l.store.spec.Connect(c.life, c.target)
	if err != nil {
		return err
	}
	c.Conn = conn
	if !l.store.spec.Watches {
		return nil
	}
	watcher, ok := conn.(Watcher)
	if !ok {
		return Permanent(errors.New("its Spec says that it watches, but its Conn is no Watcher"))
	}
	changes, err := watcher.Watch(c.life)
	if err != nil {
		return err
	}

	c.inUse.RLock()
	l.tasks.Go(func() {
		defer c.inUse.RUnlock()
		c.fail(l.store.blame(c.life, c.target, l.hints.relay(changes)))
	})
	return nil
}

// serve lets calls use a connection until it fails, and returns the reason.
func (l *link) serve(c *connection) error {
	l.status.Set(&linkStatus{connection: c})
	l.hints.wakeAll() // Nobody has heard of what changed since the last connection.
	<-c.life.Done()

	err := context.Cause(c.life)
	if l.life.Err() == nil {
		l.node.Log.Warn("lost the connection to the store", slog.Any("error", err))
	}
	return err
}

func (c *connection) close() {
	c.inUse.Lock()
	if c.Conn != nil {
		_ = c.Close() // Its sockets are closed already.
	}
}

// acquire waits for a connection, which the caller must release.
func (l *link) acquire(ctx context.Context) (*connection, error) {
	for {
		status, changed := l.status.Get()
		if status.tryAcquire() {
			return status.connection, nil
		}
		select {
		case <-changed:
		case <-l.life.Done():
			return nil, context.Cause(l.life)
		case <-ctx.Done():
			return nil, status.explain(context.Cause(ctx))
		}
	}
}

// explain adds to the end of a wait why there was no connection.
func (s *linkStatus) explain(gaveUp error) error {
	if s.err == nil {
		return gaveUp
	}
	return fmt.Errorf("%w (%w)", gaveUp, s.err)
}

func (s *linkStatus) tryAcquire() bool {
	c := s.connection
	return c != nil && c.life.Err() == nil && c.inUse.TryRLock()
}

func (c *connection) release() { c.inUse.RUnlock() }

func (l *link) awaitConnected(ctx context.Context) error {
	c, err := l.acquire(ctx)
	if err == nil {
		c.release()
	}
	return err
}

// turnInUse returns the turn of the server that the link is connected to, or 0.
func (l *link) turnInUse() int {
	if status, _ := l.status.Get(); status.connection != nil {
		return status.connection.turn
	}
	return 0
}
