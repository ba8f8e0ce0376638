package client

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/internal/wait"
)

// A dialer steers the library's reconnecting for one session. It is the library's HostProvider, Dialer,
// EventCallback and Logger. Except for Printf and stop, only the library's connection loop calls it.
type dialer struct {
	session *Session
	started chan struct{}   // closed once session.library is set
	life    context.Context // outlasts the session's, so that the request to close the session can be sent
	stop    context.CancelFunc

	sessionTimeout time.Duration // as asked for, and then as granted
	zxid           atomic.Int64  // the newest that the session has seen
	expired        bool

	servers     []string
	next        int       // the index of the server to try next, modulo their number
	attempts    int       // since the last connection
	outageBegan time.Time // with the first of those attempts

	socket *socket     // nil between attempts
	conn   *Connection // nil until the server on socket has accepted the session
}

func newDialer(s *Session, sessionTimeout time.Duration) *dialer {
	d := &dialer{session: s, sessionTimeout: sessionTimeout, started: make(chan struct{})}
	d.life, d.stop = context.WithCancel(context.Background())
	return d
}

// Init implements [zk.HostProvider]. It keeps names unresolved, so that each attempt looks them up afresh.
func (d *dialer) Init(servers []string) error {
	d.servers = servers
	d.next = max(slices.Index(servers, d.session.client.firstServer), 0)
	return nil
}

// Len implements [zk.HostProvider].
func (d *dialer) Len() int { return len(d.servers) }

// Next implements [zk.HostProvider]. When retryStart is true, the library sleeps for a second, unless it has been
// closed, in which case it ends. So Next says that every server has been tried only to let the library end.
func (d *dialer) Next() (server string, retryStart bool) {
	server = d.servers[d.next%len(d.servers)]
	d.next++
	return server, d.life.Err() != nil
}

// Connected implements [zk.HostProvider].
func (d *dialer) Connected() { d.attempts = 0 }

func (d *dialer) dial(_, addr string, _ time.Duration) (net.Conn, error) {
	<-d.started
	if d.expired {
		// With a socket, the library would open a new session.
		<-d.life.Done()
		return nil, ErrExpired
	}

	switch {
	case d.attempts == 0:
		d.outageBegan = time.Now()
	case d.attempts%len(d.servers) == 0:
		d.pause()
	}
	d.attempts++

	s := d.session
	outage := time.Since(d.outageBegan)
	timeout := d.connectTimeout(outage)
	if s.library.SessionID() != 0 {
		timeout = d.reconnectTimeout(outage)
	}
	socket, err := s.client.dialSocket(d.life, addr, timeout, &d.zxid)
	if err != nil {
		s.update(func() { s.dialError = err })
		return nil, err
	}
	d.socket = socket
	return socket, nil
}

// connectTimeout is how long to wait for one server.
// It grows with the outage, so that a slow ensemble is reached in the end.
func (d *dialer) connectTimeout(outage time.Duration) time.Duration {
	const longest = 5 * time.Second
	shortest := min(d.session.client.config.SessionTimeout/3, time.Second)
	return min(max(outage, shortest), longest)
}

// reconnectTimeout is connectTimeout for a session that has been granted. A new leader gives each session
// just one timeout to come back, however long the outage was. So, as in ZooKeeper's own client,
// the servers share that timeout between them.
func (d *dialer) reconnectTimeout(outage time.Duration) time.Duration {
	share := d.sessionTimeout / time.Duration(max(3, len(d.servers)))
	return min(d.connectTimeout(outage), share)
}

// pause comes after every server has refused. Spinning would take the processor from servers that
// are electing a leader, while a twentieth of the outage so far is lost in the election's noise.
func (d *dialer) pause() {
	const shortest = 5 * time.Millisecond
	longest := d.session.client.config.SessionTimeout / 5
	wait.For(d.life, min(max(time.Since(d.outageBegan)/20, shortest), longest))
}

// handleEvent gets every event, where the library's channel would drop some. It must not block.
func (d *dialer) handleEvent(e zk.Event) {
	if e.Type != zk.EventSession {
		return
	}
	switch e.State {
	case zk.StateHasSession:
		d.handleConnected()
	case zk.StateExpired:
		d.expired = true
		d.session.end(ErrExpired)
	case zk.StateDisconnected:
		d.handleDisconnected(e.Server)
	}
}

func (d *dialer) handleConnected() {
	s := d.session
	d.conn = &Connection{Session: s, SessionID: s.library.SessionID(), socket: d.socket, lost: make(chan struct{})}
	s.update(func() {
		s.current = d.conn
		s.dialError = nil
	})

	// The timeout matters only for a session that stands for liveness, and the warning comes only once.
	asked := d.sessionTimeout
	granted := d.socket.sessionTimeout
	if asked == s.client.config.SessionTimeout && granted != asked {
		s.client.log.Warn("ZooKeeper granted another session timeout", "asked", asked, "granted", granted)
	}
	d.sessionTimeout = granted
}

func (d *dialer) handleDisconnected(server string) {
	if d.socket == nil {
		return
	}
	_ = d.socket.Close() // After an expiry, the library does not close it.

	reason := fmt.Errorf("%s hung up", server)
	if readError := d.socket.readError.Load(); readError != nil {
		reason = fmt.Errorf("%s hung up: %w", server, *readError)
	}
	s := d.session
	s.update(func() {
		s.current = nil
		s.dialError = reason
	})

	if d.conn != nil {
		// Losing a race with another session here only leaves lastZxid lower, which is safe.
		s.client.lastZxid.Store(max(s.client.lastZxid.Load(), d.zxid.Load()))
		close(d.conn.lost)
		if s.life.Err() == nil {
			s.client.log.Info("lost a connection to ZooKeeper", "error", reason)
		}
	}
	d.socket = nil
	d.conn = nil
}

// Printf implements [zk.Logger]. The library's log repeats at length what this package reports.
func (d *dialer) Printf(format string, args ...any) {
	d.session.client.log.Debug(fmt.Sprintf(format, args...))
}
