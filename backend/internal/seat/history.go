package seat

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync"
)

// ErrOtherHistory refuses a leader.
var ErrOtherHistory = errors.New("the voter and the leader hold different histories of the cluster")

// A historyID tells apart logs that were begun separately under one cluster id, as happens when
// voters lose their data. The log's protocol would merge them. The zero value is none.
type historyID [16]byte

func parseHistoryID(b []byte) (id historyID, ok bool) {
	if len(b) != len(id) {
		return id, false
	}
	return historyID(b), true
}

// A History is a voter's part in agreeing on the id. The first leader draws it, every leader sends its
// own with each request, and a voter stores that of the latest leader before it takes the request.
// So once an entry has committed, every later leader has the same id: it is then settled for good.
type History struct {
	store   func([]byte) error
	changed func()

	mu  sync.Mutex
	now historyRecord
}

type historyRecord struct {
	ID      historyID
	Term    uint64 // of the leader that it came from
	Settled bool
}

// NewHistory takes what store was last given, which is nothing at first. store must make its value durable.
func NewHistory(stored []byte, store func([]byte) error, changed func()) (*History, error) {
	h := &History{store: store, changed: changed}
	if len(stored) == 0 {
		return h, nil
	}
	return h, binary.Read(bytes.NewReader(stored), binary.BigEndian, &h.now)
}

// Settled returns the id once it can no longer change, and until then nil.
func (h *History) Settled() []byte {
	if r := h.record(); r.Settled {
		return r.ID[:]
	}
	return nil
}

func (h *History) record() historyRecord {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.now
}

// Lead returns the id that this voter sends as the leader of a term.
func (h *History) Lead(term uint64) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := h.now.ID
	if id == (historyID{}) {
		rand.Read(id[:])
	}
	return id[:], h.admit(term, id)
}

// Follow refuses a leader of another history. One that sends no id is an older kctl.
func (h *History) Follow(term uint64, sent []byte) error {
	id, ok := parseHistoryID(sent)
	if !ok {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.admit(term, id)
}

func (h *History) admit(term uint64, id historyID) error {
	switch {
	case !h.now.Settled && term > h.now.Term:
		return h.save(historyRecord{ID: id, Term: term})
	case id != h.now.ID || !h.now.Settled && term < h.now.Term:
		return ErrOtherHistory
	}
	return nil
}

// Committed notes that an entry of a term has committed.
func (h *History) Committed(term uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.now.Settled && h.now.Term > 0 && term >= h.now.Term {
		_ = h.save(historyRecord{h.now.ID, h.now.Term, true}) // a failure has stopped the voter
	}
}

func (h *History) save(r historyRecord) error {
	value, err := binary.Append(nil, binary.BigEndian, r)
	if err == nil {
		err = h.store(value)
	}
	if err == nil {
		h.now = r
		h.changed()
	}
	return err
}
