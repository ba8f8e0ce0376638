package local

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
)

const purgeInterval = 5 * time.Second

// KeepPurging does what ZooKeeper's zkCleanup.sh does, which is safe beside a running server, until ctx ends.
// A server purges by itself once an hour at most, and a bench can fill a disk sooner.
func KeepPurging(ctx context.Context, members []backend.StoreMember, log *slog.Logger) {
	ticker := time.NewTicker(purgeInterval)
	defer ticker.Stop()
	for {
		for _, m := range members {
			if err := purge(DatabaseDir(m)); err != nil {
				log.Warn("cannot purge ZooKeeper's old snapshots and logs", "error", err)
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// purge keeps the newest whole snapshots, and every log that the oldest of them needs.
func purge(dir string) error {
	files, err := listFiles(dir)
	if err != nil {
		return err
	}
	for _, f := range files.obsolete() {
		// Other controllers may be purging too.
		if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// obsolete returns nothing until there are keptSnapshots whole snapshots.
func (f dataFiles) obsolete() []dataFile {
	whole := 0
	for i, snapshot := range f.snapshots {
		if isWholeSnapshot(snapshot.path) {
			whole++
		}
		if whole == keptSnapshots {
			_, olderLogs := f.splitLogs(snapshot.zxid)
			return slices.Concat(f.snapshots[i+1:], olderLogs)
		}
	}
	return nil
}
