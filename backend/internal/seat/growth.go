package seat

// entryOverhead is what each entry counts beside its bytes, so that a log of small entries stays short too.
const entryOverhead = 4 << 10

// Growth says when a snapshot is due. It never has a voter write more in snapshots than it writes in log.
type Growth struct {
	Least       int
	grown, last int
}

// Add counts an entry.
func (g *Growth) Add(bytes int) { g.grown += bytes + entryOverhead }

// Reset takes the size of a snapshot that has been made or loaded.
func (g *Growth) Reset(size int) { g.grown, g.last = 0, size }

// Due says that the log has grown enough.
func (g *Growth) Due() bool { return g.grown >= max(g.Least, g.last) }

// Overdue says that it has grown twice that.
func (g *Growth) Overdue() bool { return g.grown >= 2*max(g.Least, g.last) }

// Size adds up some chunks.
func Size(chunks [][]byte) (bytes int) {
	for _, chunk := range chunks {
		bytes += len(chunk)
	}
	return bytes
}
