package sealed

import "os"

// A Cell is a sealed file whose value changes often, and always has the same length of a few bytes.
// It is overwritten in place. A disk writes one sector whole or not at all, so a crash leaves the old value or the new.
type Cell struct{ file *os.File }

// OpenCell opens a file that [Write] has made.
func OpenCell(path string) (*Cell, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return &Cell{file}, nil
}

// Set changes the value. The change survives the end of the process at once, and a power cut after [Cell.Sync].
func (c *Cell) Set(value []byte) error {
	_, err := c.file.WriteAt(seal(value), 0)
	return err
}

// Close closes the file without syncing it.
func (c *Cell) Close() error { return c.file.Close() }
