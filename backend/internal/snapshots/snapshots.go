// Package snapshots says when a log is due for a snapshot. Every log mode follows it, so that a comparison of
// stores is not one of policies.
//
// A snapshot is due once the log has grown by a set number of bytes, or by the size of the last snapshot if that is
// more. No more bytes of snapshots are therefore written than of log.
package snapshots

import (
	"strconv"

	"github.com/kctl/kctl/backend"
)

const (
	// Key is that of [Option].
	Key = "snapshot_bytes"
	// DefaultBytes is the default of KRaft's metadata.log.max.record.bytes.between.snapshots.
	DefaultBytes = 20 << 20
	// leastEntryBytes keeps a log of tiny entries short too: each still costs a key or a page, and a cold reader a read.
	leastEntryBytes = 4 << 10
)

// Option describes the setting of the number of bytes.
func Option() backend.Option {
	return backend.Option{
		Key:     Key,
		Kind:    backend.Int,
		Default: strconv.Itoa(DefaultBytes),
		Help:    "a log takes a snapshot once it has grown by this many bytes, or by the last one's size if that is more",
	}
}

// Growth returns how much an entry of so many bytes counts towards the next snapshot.
func Growth(entryBytes int) int64 { return int64(max(entryBytes, leastEntryBytes)) }

// Threshold returns the growth at which the next snapshot is due.
func Threshold(setBytes, lastSnapshotBytes int64) int64 { return max(setBytes, lastSnapshotBytes) }
