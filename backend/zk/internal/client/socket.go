package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

// Every frame of ZooKeeper's protocol starts with its length. These are offsets within the first 16 bytes.
const (
	lengthBytes = 4
	headBytes   = 16

	connectRequestZxidAt     = 8 // after the protocol's version
	connectResponseTimeoutAt = 8 // after the protocol's version
	replyXidAt               = 4
	replyZxidAt              = 8
)

// mostConnectResponseBytes is far more than a ConnectResponse takes.
const mostConnectResponseBytes = 1024

// A socket is the net.Conn that the library gets for one attempt to connect. It takes over the library's read
// deadlines, which wait nearly seven session timeouts for a paused server's handshake. It also learns what the
// library keeps to itself: the timeout that was granted, and when the server was last heard.
type socket struct {
	net.Conn
	addr  string
	close func() error
	zxid  *atomic.Int64 // the newest that the session has seen

	reader *bufio.Reader // without which the library would make two system calls for each reply
	unread int           // bytes of the frame that is being read

	handshakeDone  bool
	sessionTimeout time.Duration // as the server has granted it

	opened      time.Time
	heardAfter  atomic.Int64          // when the server was last heard, in nanoseconds after opened
	readTimeout atomic.Int64          // how long the server may say nothing, in nanoseconds
	readError   atomic.Pointer[error] // why reading stopped
}

// dialSocket gives the server timeout to accept the connection, and as long again to grant a session.
// The socket is closed when ctx ends.
func (c *Client) dialSocket(
	ctx context.Context, addr string, timeout time.Duration, zxid *atomic.Int64,
) (*socket, error) {
	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, tcp, err := c.connect(attempt, addr)
	if err != nil {
		return nil, err
	}

	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	s := &socket{Conn: conn, addr: addr, zxid: zxid, opened: time.Now()}
	s.close = func() error {
		stop()
		return tcp.Close()
	}
	s.reader = bufio.NewReaderSize(readerFunc(s.receive), 64<<10)
	s.readTimeout.Store(int64(timeout))
	return s, nil
}

// connect also returns the TCP connection under any TLS. Closing that never blocks, as TLS's close_notify could.
func (c *Client) connect(ctx context.Context, addr string) (conn, tcp net.Conn, err error) {
	tcp, err = c.dial(ctx, addr)
	if err != nil {
		return nil, nil, err
	}
	if c.config.TLS == nil {
		return tcp, tcp, nil
	}

	config := c.config.TLS.Clone()
	config.ServerName, _, _ = net.SplitHostPort(addr)
	secure := tls.Client(tcp, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = tcp.Close()
		return nil, nil, err
	}
	return secure, tcp, nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Read stops at the end of each frame, so that the socket sees the head of the next before the library does.
func (s *socket) Read(p []byte) (int, error) {
	if s.unread == 0 {
		if err := s.beginFrame(); err != nil {
			return 0, err
		}
	}
	n, err := s.reader.Read(p[:min(len(p), s.unread)])
	s.unread -= n
	return n, err
}

func (s *socket) beginFrame() error {
	head, err := s.reader.Peek(headBytes)
	if err != nil {
		return err
	}
	s.unread = lengthBytes + int(binary.BigEndian.Uint32(head))
	if !s.handshakeDone {
		return s.readConnectResponse(head)
	}
	s.takeZxid(head)
	return nil
}

// takeZxid notes the zxid of a reply, and hides it from the library. The library races with itself over the zxid as it
// reconnects, and can then lose a watch. If it has seen none, it has every watch fire on reconnecting.
func (s *socket) takeZxid(head []byte) {
	xid := int32(binary.BigEndian.Uint32(head[replyXidAt:]))
	zxid := int64(binary.BigEndian.Uint64(head[replyZxidAt:]))
	if xid < 0 || zxid <= 0 { // Pings, watch events and logins have a negative xid.
		return
	}
	s.zxid.Store(max(zxid, s.zxid.Load()))
	clear(head[replyZxidAt:])
}

func (s *socket) readConnectResponse(head []byte) error {
	// The library would allocate whatever length it is told.
	if s.unread > mostConnectResponseBytes {
		err := errors.New("the reply is not ZooKeeper's")
		s.readError.Store(&err)
		return err
	}

	s.handshakeDone = true
	s.sessionTimeout = time.Duration(binary.BigEndian.Uint32(head[connectResponseTimeoutAt:])) * time.Millisecond
	expired := s.sessionTimeout == 0
	if !expired {
		// This is the time of two pings, as in ZooKeeper's own client.
		s.readTimeout.Store(int64(s.sessionTimeout * 2 / 3))
	}
	return nil
}

// receive fills the buffer from the network.
func (s *socket) receive(p []byte) (int, error) {
	_ = s.Conn.SetReadDeadline(s.deadline()) // If this fails, so does the read.
	n, err := s.Conn.Read(p)
	if s.timedOut() {
		// What arrived while this process was paused does not prove that the server is there now.
		n = 0
		err = os.ErrDeadlineExceeded
	}

	if err != nil {
		failure := err // The copy keeps err itself off the heap.
		s.readError.Store(&failure)
	}
	if n > 0 {
		s.heardAfter.Store(int64(time.Since(s.opened)))
	}
	return n, err
}

// Write never fails: it closes the socket instead, which the next Read reports. After a failed write,
// the library would answer the request twice, and hang if that request was a login.
func (s *socket) Write(p []byte) (int, error) {
	if !s.handshakeDone {
		// This is the ConnectRequest, and gets the zxid that was hidden from the library. A server that
		// has not reached that zxid turns the session away, so that reads never go back in time.
		p = slices.Clone(p)
		binary.BigEndian.PutUint64(p[connectRequestZxidAt:], uint64(s.zxid.Load()))
	}
	if _, err := s.Conn.Write(p); err != nil {
		_ = s.Close()
	}
	return len(p), nil
}

func (s *socket) Close() error { return s.close() }

// SetReadDeadline ignores the library's deadlines.
func (s *socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) lastHeard() time.Time { return s.opened.Add(time.Duration(s.heardAfter.Load())) }

func (s *socket) deadline() time.Time { return s.lastHeard().Add(time.Duration(s.readTimeout.Load())) }

func (s *socket) timedOut() bool { return time.Until(s.deadline()) < 0 }
