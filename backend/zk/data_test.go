package zk

import (
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"

	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
)

// The functions of this file are checks of TestSessions.

const (
	loadedKeys = 2*client.ZnodesPerRead + 1
	fewReads   = loadedKeys / 20
)

// loadThrough has a second controller load, through reads, what a first has written.
func loadThrough(t *testing.T, s *store, reads *readCounter) {
	first, written := openController(t, s, 1)
	term := zktest.Lead(t, first)
	entries := append(testcluster.Fill("key", loadedKeys-1, 20), testcluster.Put("empty", ""))
	zktest.Commit(t, term, entries...)
	must(t, term.Resign(testcluster.Context(t)))

	second, loaded := openControllerVia(t, s, 2, reads.dial)
	zktest.Lead(t, second)
	must(t, loaded.Data().Diff(written.Data()))
}

func multiReads(t *testing.T, s *store) {
	var reads readCounter
	loadThrough(t, s, &reads)

	multi := reads.multi.Load()
	single := reads.single.Load()
	if multi == 0 || single+multi > fewReads {
		t.Errorf("%d keys took %d multiReads and %d single reads", loadedKeys, multi, single)
	}
}

func brokenMultiRead(t *testing.T, s *store) {
	var broken atomic.Bool
	breakAtFirstData := func(conn net.Conn, request []byte) {
		readsData := binary.BigEndian.Uint32(request[firstSubOpAt:]) == opGetData
		if readsData && broken.CompareAndSwap(false, true) {
			_ = conn.Close()
		}
	}
	reads := readCounter{onMultiRead: breakAtFirstData}
	loadThrough(t, s, &reads)

	if !broken.Load() || reads.single.Load() > fewReads {
		t.Errorf("got %d single reads; broken: %t", reads.single.Load(), broken.Load())
	}
}

func noMultiRead(t *testing.T, s *store) {
	// The server answers an operation that it does not know just as a server before 3.6 answers multiRead.
	makeUnknown := func(_ net.Conn, request []byte) { binary.BigEndian.PutUint32(request[opAt:], 9999) }
	reads := readCounter{onMultiRead: makeUnknown}
	loadThrough(t, s, &reads)

	if single := reads.single.Load(); single < loadedKeys {
		t.Errorf("%d keys took %d single reads", loadedKeys, single)
	}
}
