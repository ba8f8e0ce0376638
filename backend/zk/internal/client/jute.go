package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kctl/kctl/backend/internal/modes"
)

// This file encodes the few records of zookeeper.jute that a MultiReader needs.
// Jute's integers, booleans and buffers are those of Kafka's protocol, so package kbin serves for both.

// Numbers from ZooKeeper's protocol.
const (
	opError       = -1
	opGetData     = 4
	opGetChildren = 8
	opMultiRead   = 22
	opAuth        = 100
	opClose       = -11

	xidAuth = -4

	codeOK            = 0
	codeUnimplemented = -6
	codeNoNode        = -101
	codeNoAuth        = -102

	statBytes     = 68
	passwordBytes = 16
)

// connectRequest asks for a new session.
func connectRequest(timeout time.Duration) []byte {
	b := kbin.AppendInt32(nil, 0)                           // protocolVersion
	b = kbin.AppendInt64(b, 0)                              // lastZxidSeen, which the socket fills in
	b = kbin.AppendInt32(b, int32(timeout.Milliseconds()))  // timeOut
	b = kbin.AppendInt64(b, 0)                              // sessionId
	return kbin.AppendBytes(b, make([]byte, passwordBytes)) // passwd
}

func authRequest(scheme, login string) []byte {
	b := requestHeader(xidAuth, opAuth)
	b = kbin.AppendInt32(b, 0) // type, which is unused
	b = appendString(b, scheme)
	return appendString(b, login)
}

func requestHeader(xid, op int32) []byte {
	b := kbin.AppendInt32(nil, xid)
	return kbin.AppendInt32(b, op)
}

// readReplyHeader returns the reply's error code.
func readReplyHeader(r *kbin.Reader) int32 {
	r.Span(4 + 8) // xid and zxid
	return r.Int32()
}

// appendMultiHeader begins one operation of a multi, or with opError ends the multi.
func appendMultiHeader(b []byte, op int32) []byte {
	done := op == opError
	b = kbin.AppendInt32(b, op)
	b = kbin.AppendBool(b, done)
	return kbin.AppendInt32(b, -1) // err, which a request does not use
}

// readMultiHeader returns the operation whose result follows.
func readMultiHeader(r *kbin.Reader) int32 {
	op := r.Int32()
	r.Span(1 + 4) // done and err
	return op
}

func appendString(b []byte, s string) []byte {
	b = kbin.AppendInt32(b, int32(len(s)))
	return append(b, s...)
}

func errorOfCode(code int32) error {
	switch code {
	case codeNoNode:
		return zk.ErrNoNode
	case codeNoAuth:
		return translate(zk.ErrNoAuth)
	case codeUnimplemented:
		return fmt.Errorf("this ZooKeeper has no multiRead: %w", errors.ErrUnsupported)
	}
	// The other codes are about the session, or about a server that is shedding load.
	return fmt.Errorf("%w: ZooKeeper answered a multiRead with error %d", modes.ErrTransient, code)
}
