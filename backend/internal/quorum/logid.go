package quorum

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"sync"
)

// ErrOtherLog refuses a leader whose log id is not the voter's.
var ErrOtherLog = errors.New("the voter and the leader hold logs that were begun separately")

// A logID tells apart logs that were begun separately under one cluster id, as happens when voters lose their data.
// Raft and KRaft would merge such logs. The zero value means that there is no id yet.
type logID [16]byte

func (id logID) isZero() bool { return id == logID{} }

func parseLogID(b []byte) (logID, bool) {
	if len(b) != len(logID{}) {
		return logID{}, false
	}
	return logID(b), true
}

// A LogIdentity is one voter's part in agreeing on the log id.
//
// The first leader draws the id at random. Every leader sends its id with its entries, and a follower stores the id
// of the latest leader before it takes them. So once an entry has committed, every later leader has the same id,
// and the id is final.
type LogIdentity struct {
	store   func([]byte) error
	changed func()

	mu     sync.Mutex
	record logIDRecord
}

// A logIDRecord is stored field by field, in big-endian order.
type logIDRecord struct {
	ID    logID
	Epoch uint64 // the epoch of the leader that the id came from
	Final bool
}

// NewLogIdentity takes the value that was last given to store, which is empty in a new directory.
// store must make its value durable, and stop the voter if it cannot. changed is called after each store.
func NewLogIdentity(stored []byte, store func([]byte) error, changed func()) (*LogIdentity, error) {
	l := &LogIdentity{store: store, changed: changed}
	if len(stored) == 0 {
		return l, nil
	}
	err := binary.Read(bytes.NewReader(stored), binary.BigEndian, &l.record)
	return l, err
}

// FinalID returns the id once it can no longer change, and until then nil.
func (l *LogIdentity) FinalID() []byte {
	record := l.current()
	if !record.Final {
		return nil
	}
	return record.ID[:]
}

func (l *LogIdentity) current() logIDRecord {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record
}

// Lead returns the id that this voter sends as the leader of an epoch. It draws one if the voter has none.
func (l *LogIdentity) Lead(epoch uint64) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := l.record.ID
	if id.isZero() {
		rand.Read(id[:])
	}
	return id[:], l.accept(epoch, id)
}

// Follow takes the id that the leader of an epoch has sent, and returns [ErrOtherLog] if the voter must not follow it.
func (l *LogIdentity) Follow(epoch uint64, sent []byte) error {
	id, ok := parseLogID(sent)
	if !ok {
		return nil // An older kctl sends no id.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accept(epoch, id)
}

// accept checks a leader's id. Until the voter's own id is final, the leader of the latest epoch decides it.
func (l *LogIdentity) accept(epoch uint64, id logID) error {
	if !l.record.Final {
		if epoch > l.record.Epoch {
			return l.save(logIDRecord{ID: id, Epoch: epoch})
		}
		if epoch < l.record.Epoch {
			return ErrOtherLog
		}
	}
	if id != l.record.ID {
		return ErrOtherLog
	}
	return nil
}

// Committed notes that an entry of an epoch has committed, which may make the id final.
func (l *LogIdentity) Committed(epoch uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record := l.record
	if record.Final || record.Epoch == 0 || epoch < record.Epoch {
		return
	}
	record.Final = true
	_ = l.save(record) // If the store has failed, it has stopped the voter.
}

func (l *LogIdentity) save(record logIDRecord) error {
	value, err := binary.Append(nil, binary.BigEndian, record)
	if err != nil {
		return err
	}
	if err := l.store(value); err != nil {
		return err
	}
	l.record = record
	l.changed()
	return nil
}
