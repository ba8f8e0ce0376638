package quorum

import "github.com/kctl/kctl/backend/internal/snapshots"

// A SnapshotSchedule counts a voter's log towards its next snapshot, by the policy of package snapshots.
type SnapshotSchedule struct {
	MinBytes int

	logBytes      int64 // appended since the last snapshot
	snapshotBytes int64 // the size of the last snapshot
}

// AddEntry counts one entry of the log.
func (s *SnapshotSchedule) AddEntry(bytes int) {
	s.logBytes += snapshots.Growth(bytes)
}

// Reset takes the size of a snapshot that has just been made or loaded.
func (s *SnapshotSchedule) Reset(snapshotBytes int) {
	s.logBytes = 0
	s.snapshotBytes = int64(snapshotBytes)
}

// Due says that the log has grown enough for a snapshot.
func (s *SnapshotSchedule) Due() bool { return s.logBytes >= s.threshold() }

// Overdue says that the log has grown by twice as much as makes a snapshot due.
func (s *SnapshotSchedule) Overdue() bool { return s.logBytes >= 2*s.threshold() }

func (s *SnapshotSchedule) threshold() int64 {
	return snapshots.Threshold(int64(s.MinBytes), s.snapshotBytes)
}

// TotalBytes adds up the sizes of the chunks.
func TotalBytes(chunks [][]byte) int {
	total := 0
	for _, chunk := range chunks {
		total += len(chunk)
	}
	return total
}
