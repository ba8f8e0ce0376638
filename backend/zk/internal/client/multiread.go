package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kctl/kctl/backend/internal/modes"
)

// The sizes of multiReads. They keep a request far under jute.maxbuffer, and bound a reply,
// which a server builds whole.
const (
	ZnodesPerRead      = 1000
	MultiReadsInFlight = 4
	listsPerRead       = 16
	maxReplyBytes      = 1 << 30
)

// A MultiReader is a session that only sends multiRead, which servers have had since 3.6 and the library lacks.
// It never pings or reconnects: it lasts for one pass over the data, and after any failure that pass starts again.
type MultiReader struct {
	ctx    context.Context
	socket *socket
	xid    int32 // of the last request
	// The frames are reused, since a pass over a million znodes has a thousand of each.
	request, reply []byte
}

// OpenMultiReader connects to the server of another connection, and sees all that that connection has seen.
// The MultiReader lasts no longer than ctx, and must be closed.
func OpenMultiReader(ctx context.Context, beside *Connection) (*MultiReader, error) {
	c := beside.Session.client
	zxid := new(atomic.Int64)
	zxid.Store(beside.socket.zxid.Load())
	timeout := c.Data.Timeout()

	r := &MultiReader{ctx: ctx}
	var err error
	r.socket, err = c.dialSocket(ctx, beside.socket.addr, timeout, zxid)
	if err != nil {
		return nil, r.connectionError(err)
	}
	if err := r.openSession(c.config, timeout); err != nil {
		_ = r.socket.Close()
		return nil, err
	}
	return r, nil
}

func (r *MultiReader) openSession(config Config, timeout time.Duration) error {
	r.write(connectRequest(timeout))
	if _, err := r.readFrame(); err != nil {
		return err
	}
	if config.User == "" {
		return nil
	}
	r.write(authRequest("digest", config.digestLogin()))
	_, err := r.readReply()
	return err
}

// Close does not wait for an answer. If the request is lost the session expires, and it owns no znode.
func (r *MultiReader) Close() {
	r.write(requestHeader(r.xid+1, opClose))
	_ = r.socket.Close()
}

// Children returns the names of the children of all of parents, each of which must exist.
func (r *MultiReader) Children(parents []string) ([]string, error) {
	var names []string
	var missing error
	err := r.run(readPass{
		op:         opGetChildren,
		count:      len(parents),
		perRequest: listsPerRead,
		path:       func(i int) string { return parents[i] },
		visit: func(i int, result *kbin.Reader) bool {
			if result == nil {
				missing = Missing(parents[i])
				return false
			}
			for n := result.Int32(); n > 0 && result.Ok(); n-- {
				names = append(names, string(result.Bytes()))
			}
			return true
		},
	})
	if err != nil {
		return nil, err
	}
	return names, missing
}

// Data visits those of the znodes path(0) to path(count-1) that exist, until visit returns false.
// The data is never nil.
func (r *MultiReader) Data(count int, path func(int) string, visit func(i int, data []byte) bool) error {
	return r.run(readPass{
		op:         opGetData,
		count:      count,
		perRequest: ZnodesPerRead,
		path:       path,
		visit: func(i int, result *kbin.Reader) bool {
			if result == nil {
				return true
			}
			data := append([]byte{}, result.NullableBytes()...)
			result.Span(statBytes)
			if !result.Ok() {
				return true // The caller finds the reply cut short, and fails.
			}
			return visit(i, data)
		},
	})
}

// A readPass is one operation on the znodes path(0) to path(count-1).
type readPass struct {
	op         int32
	count      int
	perRequest int
	path       func(i int) string
	// visit must read the whole result, which is nil for a missing znode. It says whether to go on.
	visit func(i int, result *kbin.Reader) bool
}

// end returns the index after the last znode of the request that begins with first.
func (p readPass) end(first int) int { return min(p.count, first+p.perRequest) }

// run keeps MultiReadsInFlight requests ahead of the reply that it is reading.
func (r *MultiReader) run(p readPass) error {
	asked := 0
	for first := 0; first < p.count; first += p.perRequest {
		for asked < min(p.count, first+MultiReadsInFlight*p.perRequest) {
			r.sendRequest(p, asked)
			asked += p.perRequest
		}

		reply, err := r.readReply()
		if err != nil {
			return err
		}
		goOn, err := p.visitReply(first, reply)
		if err != nil || !goOn {
			return err
		}
	}
	return nil
}

func (r *MultiReader) sendRequest(p readPass, first int) {
	const watch = false
	r.xid++
	request := r.request[:0]
	request = append(request, requestHeader(r.xid, opMultiRead)...)
	for i := first; i < p.end(first); i++ {
		request = appendMultiHeader(request, p.op)
		request = appendString(request, p.path(i))
		request = kbin.AppendBool(request, watch)
	}
	r.request = appendMultiHeader(request, opError)
	r.write(r.request)
}

// visitReply visits the results of the request that began with first.
func (p readPass) visitReply(first int, reply *kbin.Reader) (goOn bool, err error) {
	for i := first; i < p.end(first); i++ {
		result := reply
		op := readMultiHeader(reply)
		if op == opError {
			err := errorOfCode(reply.Int32())
			if !errors.Is(err, zk.ErrNoNode) {
				return false, fmt.Errorf("%s: %w", p.path(i), err)
			}
			result = nil
		}

		if !p.visit(i, result) {
			return false, nil
		}
		if !reply.Ok() {
			return false, errors.New("ZooKeeper's reply to a multiRead is cut short")
		}
	}
	return true, nil
}

// write sends one frame. If that fails, so does the next read.
func (r *MultiReader) write(request []byte) {
	timeout := time.Duration(r.socket.readTimeout.Load())
	_ = r.socket.SetWriteDeadline(time.Now().Add(timeout))
	_, _ = r.socket.Write(kbin.AppendBytes(nil, request))
}

// readFrame returns bytes that the next frame overwrites.
func (r *MultiReader) readFrame() ([]byte, error) {
	var prefix [lengthBytes]byte
	if _, err := io.ReadFull(r.socket, prefix[:]); err != nil {
		return nil, r.connectionError(err)
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > maxReplyBytes {
		return nil, fmt.Errorf("ZooKeeper sent a reply of %d bytes", length)
	}

	r.reply = slices.Grow(r.reply[:0], int(length))
	frame := r.reply[:length]
	if _, err := io.ReadFull(r.socket, frame); err != nil {
		return nil, r.connectionError(err)
	}
	return frame, nil
}

// readReply returns what follows the header of the next reply. Replies come in the order of their requests.
func (r *MultiReader) readReply() (*kbin.Reader, error) {
	frame, err := r.readFrame()
	if err != nil {
		return nil, err
	}
	reply := &kbin.Reader{Src: frame}
	code := readReplyHeader(reply)
	if code != codeOK {
		return nil, errorOfCode(code)
	}
	return reply, nil
}

func (r *MultiReader) connectionError(err error) error {
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	return fmt.Errorf("%w: %s", modes.ErrTransient, err.Error())
}
