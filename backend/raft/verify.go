package raft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	hraft "github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/internal/sealed"
)

// A logSummary describes a log whose every entry has passed its check.
type logSummary struct {
	first, last uint64 // the indexes of its entries, both 0 if it has none
	closedAt    uint64 // see keyClosedAt
}

// verifyLog reads the whole log without changing it. It returns the log's first index, or 0 if the log is empty.
func (d dataDir) verifyLog() (uint64, error) {
	log, err := d.readLog()
	if err != nil {
		return 0, err
	}
	synced, err := d.readMark()
	if err != nil {
		return 0, quorum.Damaged(d.markPath(), err)
	}
	return log.first, d.checkReaches(log, synced)
}

func (d dataDir) readMark() (uint64, error) {
	value, err := sealed.Read(d.markPath())
	if err != nil {
		return 0, err
	}
	var index uint64
	_, err = binary.Decode(value, binary.BigEndian, &index)
	return index, err
}

func (d dataDir) readLog() (logSummary, error) {
	if err := checkBoltFile(d.logPath()); err != nil {
		return logSummary{}, d.explainLogError(err)
	}
	log, err := checkContents(d.logPath())
	if err != nil {
		return logSummary{}, d.explainLogError(err)
	}
	return log, nil
}

// checkReaches refuses a log that ends before an index that is known to have been synced.
func (d dataDir) checkReaches(log logSummary, synced uint64) error {
	if log.last < synced {
		cause := fmt.Errorf("it ends at entry %d, though it was synced up to %d", log.last, synced)
		return quorum.Damaged(d.logPath(), cause)
	}
	return nil
}

// explainLogError tells damage from the other reasons why the log may not open.
func (d dataDir) explainLogError(err error) error {
	_, isSystemError := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("another process is using %s; stop it, or give this node a directory of its own", d)
	case isSystemError && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("opening %s: %w", d.logPath(), err)
	}
	return quorum.Damaged(d.logPath(), err)
}

// checkContents checks the checksum of every value and every entry.
func checkContents(path string) (logSummary, error) {
	db, err := openBolt(path, readOnlyOptions())
	if err != nil {
		return logSummary{}, err
	}
	defer db.Close()

	var log logSummary
	for _, key := range valueKeys() {
		value, err := readValue(db, []byte(key))
		if errors.Is(err, raftboltdb.ErrKeyNotFound) && key != keyCurrentTerm {
			continue // Only the term is there from the start.
		}
		if err != nil {
			return logSummary{}, fmt.Errorf("reading the term and vote: %w", err)
		}
		if key == keyClosedAt {
			log.closedAt = binary.BigEndian.Uint64(value)
		}
	}

	log.first, log.last, err = indexRange(db)
	if err != nil {
		return logSummary{}, err
	}
	if log.first == 0 {
		return log, nil
	}
	for index := log.first; index <= log.last; index++ {
		if err := readEntry(db, index, new(hraft.Log)); err != nil {
			return logSummary{}, err
		}
	}
	return log, nil
}

func indexRange(log hraft.LogStore) (first, last uint64, err error) {
	first, err = log.FirstIndex()
	if err != nil {
		return 0, 0, err
	}
	last, err = log.LastIndex()
	return first, last, err
}
