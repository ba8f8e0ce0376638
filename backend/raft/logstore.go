package raft

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	hraft "github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/sealed"
)

// The keys under which the library keeps its term and its vote.
const (
	keyCurrentTerm  = "CurrentTerm"
	keyLastVoteTerm = "LastVoteTerm"
	keyLastVoteFor  = "LastVoteCand"
)

// keyClosedAt, in format 1, holds the log's last index after a clean stop, and otherwise 0.
const keyClosedAt = "ClosedAt"

// keyLogID holds what the voter's quorum.LogIdentity stores.
const keyLogID = "History"

// valueKeys lists the keys that the store may have beside the log's entries.
func valueKeys() []string {
	return []string{keyCurrentTerm, keyLastVoteTerm, keyLastVoteFor, keyClosedAt, keyLogID}
}

func openBolt(path string, options *bbolt.Options) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options, MsgpackUseNewTimeFormat: true})
}

func readWriteOptions() *bbolt.Options {
	return &bbolt.Options{
		// By default bolt would wait for the file's lock for ever.
		Timeout: 100 * time.Millisecond,
		// Bolt rebuilds the list of free pages at start, and need not write it with every entry.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
	}
}

func readOnlyOptions() *bbolt.Options {
	options := readWriteOptions()
	options.ReadOnly = true
	return options
}

// A checkedStore is the bolt store with a checksum on every entry and value.
//
// The library panics when it cannot read a committed entry or write its term. So any failure here first stops
// the voter, which then sends and applies nothing more, and those two failures are not reported to the library.
type checkedStore struct {
	*raftboltdb.BoltStore
	mark     *sealed.Cell // see dataDir.markPath
	path     string
	disk     *diskWatch
	lifetime context.Context // ends when the voter stops
	stop     func(error)     // stops the voter
	// afterSet, if there is one, is told how long each write of a value has taken.
	afterSet func(took time.Duration)
}

func (d dataDir) openStore(lifetime context.Context, stop func(error), disk *diskWatch) (*checkedStore, error) {
	db, err := openBolt(d.logPath(), readWriteOptions())
	if err != nil {
		return nil, d.explainLogError(err)
	}
	mark, err := sealed.OpenCell(d.markPath())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &checkedStore{BoltStore: db, mark: mark, path: d.logPath(), disk: disk, lifetime: lifetime, stop: stop}, nil
}

func (s *checkedStore) Close() error {
	syncErr := s.mark.Sync()
	return errors.Join(syncErr, s.mark.Close(), s.BoltStore.Close())
}

func (s *checkedStore) StoreLog(entry *hraft.Log) error { return s.StoreLogs([]*hraft.Log{entry}) }

func (s *checkedStore) StoreLogs(entries []*hraft.Log) error {
	summed := make([]*hraft.Log, len(entries))
	for i, entry := range entries {
		e := *entry
		e.Extensions = withChecksum(e.Extensions, entryChecksum(entry))
		summed[i] = &e
	}
	return s.write(func() error {
		if err := s.BoltStore.StoreLogs(summed); err != nil {
			return err
		}
		// Bolt itself tells a torn write from damage, so the mark need not cost the commit a sync.
		return s.mark.Set(encodeIndex(entries[len(entries)-1].Index))
	})
}

func (s *checkedStore) DeleteRange(first, last uint64) error {
	return s.write(func() error {
		end, err := s.LastIndex()
		if err != nil {
			return err
		}
		// If the log's end is deleted, the mark goes back first. Otherwise a crash could leave the log short of it.
		if last >= end {
			if err := s.resetMark(); err != nil {
				return err
			}
		}
		return s.BoltStore.DeleteRange(first, last)
	})
}

func (s *checkedStore) resetMark() error {
	if err := s.mark.Set(encodeIndex(0)); err != nil {
		return err
	}
	return s.mark.Sync()
}

func (s *checkedStore) GetLog(index uint64, entry *hraft.Log) error {
	err := readEntry(s.BoltStore, index, entry)
	if errors.Is(err, hraft.ErrLogNotFound) {
		return hraft.ErrLogNotFound // The library compares this error with ==, so it must not be wrapped.
	}
	if err != nil {
		s.stop(quorum.Damaged(s.path, err))
		*entry = hraft.Log{Index: index, Type: hraft.LogNoop} // An error would make the library panic.
	}
	return nil
}

func (s *checkedStore) Set(key, value []byte) error {
	began := time.Now()
	err := s.write(func() error { return writeValue(s.BoltStore, key, value) })
	if s.afterSet != nil {
		s.afterSet(time.Since(began))
	}
	return err
}

func (s *checkedStore) Get(key []byte) ([]byte, error) { return readValue(s.BoltStore, key) }

func (s *checkedStore) SetUint64(key []byte, n uint64) error {
	err := s.Set(key, binary.BigEndian.AppendUint64(nil, n))
	if string(key) == keyCurrentTerm {
		return nil // An error would make the library panic.
	}
	return err
}

func (s *checkedStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// write makes a change unless the voter has stopped. If it returns an error, the voter sends nothing any more.
func (s *checkedStore) write(change func() error) error {
	if err := context.Cause(s.lifetime); err != nil {
		// Another goroutine may still be stopping the voter. This call returns only once the sockets are closed.
		s.stop(err)
		return err
	}
	end := s.disk.begin()
	defer end()
	if cause := change(); cause != nil {
		err := &writeError{path: s.path, cause: cause}
		s.stop(err)
		return err
	}
	return nil
}

// A writeError stops the node like damaged data does: after a failed fsync only a restart tells what is on disk.
type writeError struct {
	path  string
	cause error
}

func (e *writeError) Error() string {
	const remedy = "free some space or mend the disk, then restart this node"
	return fmt.Sprintf("cannot write the raft log %s: %v; %s", e.path, e.cause, remedy)
}

func (e *writeError) Unwrap() []error { return []error{e.cause, backend.ErrUnusable} }

func readEntry(db *raftboltdb.BoltStore, index uint64, entry *hraft.Log) error {
	*entry = hraft.Log{} // The decoder would reuse the old slices, which others may still hold.
	if err := db.GetLog(index, entry); err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	extensions, sum, ok := cutChecksum(entry.Extensions)
	entry.Extensions = extensions
	if !ok || entry.Index != index || sum != entryChecksum(entry) {
		return fmt.Errorf("entry %d fails its checksum", index)
	}
	return nil
}

func writeValue(db *raftboltdb.BoltStore, key, value []byte) error {
	return db.Set(key, withChecksum(value, checksum(key, value)))
}

func readValue(db *raftboltdb.BoltStore, key []byte) ([]byte, error) {
	summed, err := db.Get(key)
	if err != nil {
		return nil, err // The library recognises a missing key by the error's text, so it must not be wrapped.
	}
	value, sum, ok := cutChecksum(summed)
	if !ok || sum != checksum(key, value) {
		return nil, fmt.Errorf("%s fails its checksum", key)
	}
	return value, nil
}

// withChecksum returns a copy of body with the checksum at its end.
func withChecksum(body []byte, sum uint32) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(body), sum)
}

func cutChecksum(summed []byte) (body []byte, sum uint32, ok bool) {
	n := len(summed) - crc32.Size
	if n < 0 {
		return nil, 0, false
	}
	return summed[:n], binary.BigEndian.Uint32(summed[n:]), true
}

func entryChecksum(e *hraft.Log) uint32 {
	head := binary.BigEndian.AppendUint64(nil, e.Index)
	head = binary.BigEndian.AppendUint64(head, e.Term)
	return checksum(append(head, byte(e.Type)), e.Extensions, e.Data)
}

func checksum(parts ...[]byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli) // The standard library builds this table only once.
	var sum uint32
	for _, part := range parts {
		sum = crc32.Update(sum, table, part)
	}
	return sum
}

// A gaplessLog drops the entries that an installed snapshot has left behind. The library would keep
// some of them, which may never have committed, and as a leader would send them to a follower.
type gaplessLog struct{ hraft.LogStore }

func (l gaplessLog) StoreLogs(entries []*hraft.Log) error {
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	if last > 0 && entries[0].Index > last+1 {
		if err := l.DeleteRange(0, last); err != nil {
			return err
		}
	}
	return l.LogStore.StoreLogs(entries)
}
