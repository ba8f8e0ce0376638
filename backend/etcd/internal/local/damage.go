package local

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

const restoreRemedy = "restore the cluster's directory from a backup, " +
	"or delete the cluster with `kctl cluster down --purge`"

// damageRemedy says what to do about damage in the directory of one of so many members.
func damageRemedy(dir string, members int) string {
	if members == 1 {
		return restoreRemedy
	}
	return "move " + dir + " away, and the member copies the others' data when it starts"
}

// diagnose says what to do about a member that cannot start from the files at path.
// It gives the remedy only if the cause is damage.
func diagnose(path string, err error, remedy string) error {
	if listen, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("etcd cannot listen on %v: %w; stop the program that has the port", listen.Addr, listen.Err)
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is in use by another etcd; stop that one first", path)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.ENOENT {
		return fmt.Errorf("etcd cannot use %s: %w", path, err)
	}
	return fmt.Errorf("%s is damaged or incomplete (%w); %s", path, err, remedy)
}

// checkFiles refuses the files on which etcd would crash, or hang without a message.
// It reads little of sound files, because the time that a restart takes is measured.
func checkFiles(dir, remedy string) error {
	database := datadir.ToBackendFileName(dir)
	var applied uint64
	err := withoutCrashing(func() (err error) {
		applied, err = appliedIndex(database)
		return err
	})
	if err != nil {
		return diagnose(database, err, remedy)
	}

	walDir := datadir.ToWALDir(dir)
	err = withoutCrashing(func() error { return checkWAL(walDir, applied) })
	if err != nil {
		return diagnose(walDir, err, remedy)
	}
	return nil
}

// withoutCrashing turns a panic of read into an error, and so too a fault in a mapped file.
func withoutCrashing(read func() error) (err error) {
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.New("it cannot be parsed")
		}
	}()
	return read()
}

// appliedIndex returns the last raft entry that a database has applied, or 0 if there is no database yet.
func appliedIndex(path string) (uint64, error) {
	file, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return 0, nil
	case err != nil:
		return 0, err
	case file.Size() == 0:
		return 0, nil
	}

	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return 0, err
	}
	defer db.Close()

	var index uint64
	err = db.View(func(tx *bolt.Tx) error {
		if file.Size() < tx.Size() {
			return fmt.Errorf("it has %d of %d bytes", file.Size(), tx.Size())
		}
		index = consistentIndex(tx)
		return nil
	})
	return index, err
}

func consistentIndex(tx *bolt.Tx) uint64 {
	meta := tx.Bucket(schema.Meta.Name())
	if meta == nil {
		return 0
	}
	value := meta.Get(schema.MetaConsistentIndexKeyName)
	if value == nil {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

// checkWAL refuses a WAL that ends before the database does. etcd would take that for a torn write,
// and then skip new entries as already applied.
func checkWAL(dir string, applied uint64) error {
	if applied == 0 {
		return nil
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(files, isWholeLastSegment) {
		return nil
	}

	last, err := lastWALIndex(dir)
	if err != nil {
		return err
	}
	if last < applied {
		return fmt.Errorf("it ends at entry %d, and the database has applied %d", last, applied)
	}
	return nil
}

// isWholeLastSegment says whether f is the segment that etcd was writing, and has not been truncated.
// That segment has its full size from the start, and the earlier ones are longer.
func isWholeLastSegment(f fs.DirEntry) bool {
	info, err := f.Info()
	return err == nil && filepath.Ext(f.Name()) == ".wal" && info.Size() == wal.SegmentSizeBytes
}

func lastWALIndex(dir string) (uint64, error) {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return 0, err
	}
	if len(snapshots) == 0 {
		return 0, wal.ErrSnapshotNotFound
	}
	newest := snapshots[len(snapshots)-1]

	log, err := wal.OpenForRead(zap.NewNop(), dir, newest)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	_, _, entries, err := log.ReadAll()
	if err != nil {
		return 0, err
	}
	return newest.GetIndex() + uint64(len(entries)), nil
}
