// Package disk keeps a voter's log, snapshots and election state in Kafka's own files.
package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/sealed"
)

// A DamageError names a file that cannot be trusted.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Path, e.Cause) }

func damaged(path string, cause error) error { return &DamageError{Path: path, Cause: cause} }

// A Disk is one voter's directory. One goroutine at a time may change it, while any goroutine may read or sync.
type Disk struct {
	dir          string
	voters       []int32
	segmentBytes int64
	downloadPath string // the unfinished file of the snapshot that was last being fetched

	// syncMu is taken before mu. It keeps a sync from marking records that are being cut off.
	syncMu sync.Mutex
	mark   *sealed.Cell // see markFile
	synced kraft.Point  // what the mark says

	mu       sync.RWMutex
	segments []*segment  // never empty
	base     kraft.Point // the point before the first record that can be read
	snapshot kraft.Point // the end of the latest snapshot, or zero
	// cache has the entries that still hold their bytes, the oldest first.
	cache      []*entry
	cacheBytes int
}

// Stored is what a voter finds on its disk when it starts.
type Stored struct {
	Election kraft.ElectionState
	Log      kraft.Log
}

// Format makes a directory with an empty log. A file that is missing from it later counts as damage.
func Format(dir string, voters []int32) error {
	d := &Disk{dir: dir, voters: voters}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(d.segmentPath(0), nil, 0o600); err != nil {
		return err
	}
	if err := d.createMark(kraft.Point{}); err != nil {
		return err
	}
	return d.SaveElection(kraft.UnattachedIn(0))
}

// Open checks every file, and changes none unless all are sound.
// A new segment is begun once the last has segmentBytes.
func Open(dir string, voters []int32, segmentBytes int64) (*Disk, Stored, error) {
	d := &Disk{dir: dir, voters: voters, segmentBytes: segmentBytes}
	found, err := d.inspect()
	if err != nil {
		return nil, Stored{}, err
	}
	if err := d.checkMark(found); err != nil {
		return nil, Stored{}, err
	}
	election, err := d.readElection(found.log.End().Epoch, d.encodeElection)
	if err != nil {
		return nil, Stored{}, err
	}

	if err := d.repair(found); err != nil {
		return nil, Stored{}, errors.Join(err, d.Close())
	}
	return d, Stored{Election: election, Log: found.log}, nil
}

func (d *Disk) path(name string) string { return filepath.Join(d.dir, name) }

// Close does not sync. Records that are not synced were never acknowledged, so a clean stop is the same as a crash.
func (d *Disk) Close() error {
	var errs []error
	if d.mark != nil {
		errs = append(errs, d.mark.Close())
	}
	for _, s := range d.segments {
		if s.file != nil {
			errs = append(errs, s.file.Close())
		}
	}
	return errors.Join(errs...)
}
