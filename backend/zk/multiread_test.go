package zk

import (
	"context"
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"

	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

const loadedKeys = 2*znodesPerRead + 1

// A tap shows each request to a function, which may change it.
type tap struct {
	net.Conn
	see func(conn net.Conn, op int32, request []byte)
}

func (c tap) Write(p []byte) (int, error) {
	if len(p) >= 12 {
		c.see(c.Conn, int32(binary.BigEndian.Uint32(p[8:])), p)
	}
	return c.Conn.Write(p)
}

// loadThrough has a second controller load what a first has written, and returns how many single reads that took.
func loadThrough(t *testing.T, s *store, onMultiRead func(net.Conn, []byte)) int32 {
	first, written := open(t, s, 1, host.Dial)
	term := lead(t, first)
	commit(t, term, append(testcluster.Fill("key", loadedKeys-1, 20), testcluster.Put("empty", ""))...)
	must(t, term.Resign(testcluster.Context(t)))

	var single atomic.Int32
	second, loaded := open(t, s, 2, func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := host.Dial(ctx, addr)
		return tap{conn, func(conn net.Conn, op int32, request []byte) {
			switch op {
			case opGetData:
				single.Add(1)
			case opMultiRead:
				onMultiRead(conn, request)
			}
		}}, err
	})
	lead(t, second)
	must(t, loaded.Data().Diff(written.Data()))
	return single.Load()
}

func multiReads(t *testing.T, s *store) {
	var multi atomic.Int32
	if single := loadThrough(t, s, func(net.Conn, []byte) { multi.Add(1) }); multi.Load() == 0 || single+multi.Load() > loadedKeys/20 {
		t.Errorf("%d keys took %d multiReads and %d single reads", loadedKeys, multi.Load(), single)
	}
}

func brokenMultiRead(t *testing.T, s *store) {
	var broken atomic.Bool
	single := loadThrough(t, s, func(conn net.Conn, request []byte) {
		if binary.BigEndian.Uint32(request[12:]) == opGetData && broken.CompareAndSwap(false, true) {
			_ = conn.Close()
		}
	})
	if !broken.Load() || single > loadedKeys/20 {
		t.Errorf("got %d single reads; broken: %t", single, broken.Load())
	}
}

// The server answers an operation that it does not know as one before 3.6 answers multiRead.
func noMultiRead(t *testing.T, s *store) {
	if single := loadThrough(t, s, func(_ net.Conn, request []byte) { binary.BigEndian.PutUint32(request[8:], 9999) }); single < loadedKeys {
		t.Errorf("%d keys took %d single reads", loadedKeys, single)
	}
}
