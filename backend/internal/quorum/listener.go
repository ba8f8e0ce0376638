package quorum

import (
	"context"
	"net"
	"strconv"
	"sync"
)

// A serviceListener is a net.Listener that hands the connections of one service to the library that serves it.
type serviceListener struct {
	addr   voterAddr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newServiceListener(voter int32) *serviceListener {
	return &serviceListener{
		addr:   voterAddr(strconv.Itoa(int(voter))),
		conns:  make(chan net.Conn),
		closed: make(chan struct{}),
	}
}

// deliver waits until Accept takes conn. It closes conn if ctx ends first.
func (l *serviceListener) deliver(ctx context.Context, conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-ctx.Done():
		_ = conn.Close()
	}
}

func (l *serviceListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *serviceListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *serviceListener) Addr() net.Addr { return l.addr }

// A voterAddr is a voter's id as a net.Addr. The logs address voters by id, so that real addresses may change.
type voterAddr string

func (voterAddr) Network() string  { return "raft" }
func (a voterAddr) String() string { return string(a) }
