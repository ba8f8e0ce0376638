package zk

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"

	"github.com/kctl/kctl/internal/host"
)

// This file has connections that watch and change what a node sends.

// Numbers from ZooKeeper's protocol.
const (
	opGetData   = 4
	opMulti     = 14
	opMultiRead = 22

	opAt           = 8  // A request begins with its length, its xid and its operation.
	firstSubOpAt   = 12 // In a multi, the first of its operations follows.
	pingReplyBytes = 20
)

// opOf returns the operation of a request, or 0 for a write that is too short to be one.
func opOf(request []byte) uint32 {
	if len(request) < opAt+4 {
		return 0
	}
	return binary.BigEndian.Uint32(request[opAt:])
}

// A replyLoser, once armed, lets the next multi land and then drops the connection with its reply.
type replyLoser struct{ armed atomic.Bool }

func (l *replyLoser) dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := host.Dial(ctx, addr)
	return &losingConn{Conn: conn, loser: l}, err
}

type losingConn struct {
	net.Conn
	loser         *replyLoser
	loseNextReply atomic.Bool
}

func (c *losingConn) Write(p []byte) (int, error) {
	if opOf(p) == opMulti && c.loser.armed.CompareAndSwap(true, false) {
		c.loseNextReply.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *losingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > pingReplyBytes && c.loseNextReply.Load() {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

// A readCounter counts the requests with which a node reads.
type readCounter struct {
	// onMultiRead, if set, sees each multiRead before it is sent, and may change it.
	onMultiRead func(conn net.Conn, request []byte)

	single, multi atomic.Int32
}

func (r *readCounter) dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := host.Dial(ctx, addr)
	return countingConn{Conn: conn, reads: r}, err
}

type countingConn struct {
	net.Conn
	reads *readCounter
}

func (c countingConn) Write(p []byte) (int, error) {
	switch opOf(p) {
	case opGetData:
		c.reads.single.Add(1)
	case opMultiRead:
		c.reads.multi.Add(1)
		if c.reads.onMultiRead != nil {
			c.reads.onMultiRead(c.Conn, p)
		}
	}
	return c.Conn.Write(p)
}
