package quorum

// entryOverhead is added to the size of each entry, so that a log of small entries stays short too.
const entryOverhead = 4 << 10

// A SnapshotSchedule says when a voter should take a snapshot: once the log has grown by MinBytes, or by the size of
// the last snapshot if that is more. A voter therefore never writes more bytes of snapshots than of log.
type SnapshotSchedule struct {
	MinBytes int

	logBytes      int // appended since the last snapshot
	snapshotBytes int // the size of the last snapshot
}

// AddEntry counts one entry of the log.
func (s *SnapshotSchedule) AddEntry(bytes int) {
	s.logBytes += bytes + entryOverhead
}

// Reset takes the size of a snapshot that has just been made or loaded.
func (s *SnapshotSchedule) Reset(snapshotBytes int) {
	s.logBytes = 0
	s.snapshotBytes = snapshotBytes
}

// Due says that the log has grown enough for a snapshot.
func (s *SnapshotSchedule) Due() bool { return s.logBytes >= s.threshold() }

// Overdue says that the log has grown by twice as much as makes a snapshot due.
func (s *SnapshotSchedule) Overdue() bool { return s.logBytes >= 2*s.threshold() }

func (s *SnapshotSchedule) threshold() int { return max(s.MinBytes, s.snapshotBytes) }

// TotalBytes adds up the sizes of the chunks.
func TotalBytes(chunks [][]byte) int {
	total := 0
	for _, chunk := range chunks {
		total += len(chunk)
	}
	return total
}
