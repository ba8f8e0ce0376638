package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/wait"
)

// electionTime is allowed for servers to elect a leader, once they know that they lack one.
const electionTime = 2 * time.Second

// ErrExpired is why a session ends when the ensemble has declared it expired.
var ErrExpired = errors.New("the ZooKeeper session has expired")

// A Session is exactly one ZooKeeper session, over as many connections as it takes. Left to itself,
// the library would replace an expired session in silence, and send queued requests on the new one.
type Session struct {
	client  *Client
	library *zk.Conn
	life    context.Context
	end     context.CancelCauseFunc

	mu        sync.Mutex
	changed   wait.Signal // raised when a field below changes
	current   *Connection // nil while disconnected
	prepared  bool
	abandoned int   // requests that their callers gave up on, and that the library has yet to answer
	dialError error // why the last attempt to connect failed
	// diagnosis is what the servers say while they keep a new session waiting. It says more than dialError.
	diagnosis error
}

// A Connection is a session's time on one server.
type Connection struct {
	Session   *Session
	SessionID int64

	socket *socket
	lost   chan struct{} // closed when the connection is
}

// OpenSession returns at once, and connects in the background. The Session must be ended.
func (c *Client) OpenSession() *Session { return c.openSession(c.config.SessionTimeout) }

func (c *Client) openSession(timeout time.Duration) *Session {
	s := &Session{client: c}
	s.life, s.end = context.WithCancelCause(c.life)
	if s.life.Err() != nil {
		return s
	}

	d := newDialer(s, timeout)
	zxidBefore := c.lastZxid.Load()
	library, events, err := zk.Connect(c.config.Addrs, timeout,
		zk.WithHostProvider(d),
		zk.WithDialer(d.dial),
		zk.WithEventCallback(d.handleEvent),
		zk.WithLogger(d),
		zk.WithLogInfo(false),
	)
	s.library = library
	close(d.started)
	if err != nil {
		d.stop()
		s.end(err)
		return s
	}

	c.Go(func() { s.closeWhenEnded(d, events) })
	c.Go(func() { s.prepare(zxidBefore, &d.zxid) })
	c.Go(s.diagnoseDelay)
	return s
}

// closeWhenEnded waits for the session to end, and then closes it in ZooKeeper.
func (s *Session) closeWhenEnded(d *dialer, events <-chan zk.Event) {
	<-s.life.Done()
	// Close tries for a second to tell the ensemble, so the dialer stops only after that.
	s.library.Close()
	d.stop()

	// The library closes this channel when its goroutines have ended.
	for {
		if _, open := <-events; !open {
			return
		}
	}
}

// Context returns a context that ends with the session, and whose cause says why.
func (s *Session) Context() context.Context { return s.life }

// End ends the session, and closes it in ZooKeeper in the background.
func (s *Session) End(cause error) { s.end(cause) }

// prepare readies a new session for its first request. The arguments are those of checkStore.
func (s *Session) prepare(zxidBefore int64, zxidNow *atomic.Int64) {
	err := modes.Retry(s.life, func() error {
		if err := s.logInAndSync(); err != nil {
			return s.client.config.explainLogin(err)
		}
		if s.client.marker == nil {
			return nil
		}
		return s.checkStore(zxidBefore, zxidNow)
	})
	if err != nil {
		s.end(fmt.Errorf("opening a ZooKeeper session: %w", err))
		return
	}

	s.update(func() {
		s.prepared = true
		s.diagnosis = nil
	})
}

// logInAndSync syncs so that the new session sees all that an earlier one did.
func (s *Session) logInAndSync() error {
	if config := s.client.config; config.User != "" {
		if err := s.library.AddAuth("digest", []byte(config.digestLogin())); err != nil {
			return err
		}
	}
	_, err := s.library.Sync("/")
	return err
}

// update makes a change under the lock, and wakes those who wait for one.
func (s *Session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Raise()
}

// Await implements [Source]. It also waits for abandoned requests, so that none can land on top of a later one.
// It fails with [modes.ErrTransient] after a little more than a session timeout, and for good once the session ends.
func (s *Session) Await(ctx context.Context) (*Connection, error) {
	var timeout <-chan time.Time // It is set only if there is a wait, which most calls do not have.
	for {
		s.mu.Lock()
		conn := s.current
		ready := s.prepared && s.abandoned == 0
		changed := s.changed.Next()
		s.mu.Unlock()

		switch {
		case s.life.Err() != nil:
			return nil, context.Cause(s.life)
		case ctx.Err() != nil && conn == nil:
			return nil, s.unreachableError(context.Cause(ctx))
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case conn != nil && conn.socket.timedOut():
			// This process has been paused. A request on the old socket would have an unknown
			// outcome, where on a new socket it gets an answer.
			_ = conn.socket.Close()
		case conn != nil && ready:
			return conn, nil
		}

		if timeout == nil {
			timeout = time.After(s.client.config.SessionTimeout + time.Second)
		}
		select {
		case <-changed:
		case <-s.life.Done():
		case <-ctx.Done():
		case <-timeout:
			return nil, s.unreachableError(modes.ErrTransient)
		}
	}
}

// unreachableError wraps cause with what is known of why the session has no connection.
func (s *Session) unreachableError(cause error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.diagnosis != nil {
		return fmt.Errorf("%w: %w", cause, s.diagnosis)
	}

	// Only the text of dialError is kept, so that a dial that timed out does not pass for the end of a context.
	reason := "no answer"
	if s.dialError != nil {
		reason = s.dialError.Error()
	}
	return fmt.Errorf("%w: no ZooKeeper server of %s is serving (%s)",
		cause, strings.Join(s.client.config.Addrs, ","), reason)
}

// EndWhenCutOff ends the session once the ensemble has been silent for so long that it has probably
// expired the session. The library would find that out only on reconnecting. last is the latest connection.
//
// The wait is longer than the session timeout. Servers that lose their leader are silent until they have another,
// which starts every session's clock afresh. Waiting for that is safe, since it is the store that fences writes.
func (s *Session) EndWhenCutOff(last *Connection) {
	leaderChange := s.client.config.SyncLimit + electionTime
	for {
		s.mu.Lock()
		conn := s.current
		changed := s.changed.Next()
		s.mu.Unlock()

		var cutOff <-chan time.Time
		if conn != nil {
			last = conn
		} else {
			deadline := last.socket.lastHeard().Add(last.socket.sessionTimeout + leaderChange)
			cutOff = time.After(time.Until(deadline))
		}

		select {
		case <-changed:
		case <-cutOff:
			s.end(errors.New("cut off from ZooKeeper for longer than a session and an election take"))
		case <-s.life.Done():
			return
		}
	}
}
