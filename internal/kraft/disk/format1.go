package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// closedFile, in format 1, holds the log's end offset. It exists only after a clean stop.
const closedFile = "kctl-closed-at"

// Upgrade gives a directory of format 1 a sync mark, and its election state a checksum.
// It changes nothing unless all files are sound, and can be repeated after a crash.
func Upgrade(dir string, voters []int32) error {
	d := &Disk{dir: dir, voters: voters}
	found, err := d.inspect()
	if err != nil {
		return err
	}
	if err := d.checkFormat1End(found); err != nil {
		return err
	}
	end := found.log.End()
	election, err := d.readElection(end.Epoch, d.encodeFormat1Election)
	if err != nil {
		// An upgrade that was cut short may have rewritten the file already.
		election, err = d.readElection(end.Epoch, d.encodeElection)
	}
	if err != nil {
		return err
	}

	if err := atomicfile.Sync(d.activePath()); err != nil {
		return err
	}
	if err := d.createMark(end); err != nil {
		return err
	}
	if err := d.SaveElection(election); err != nil {
		return err
	}
	return os.RemoveAll(d.path(closedFile))
}

func (d *Disk) encodeFormat1Election(e kraft.ElectionState) []byte { return d.quorumState(e).encode() }

// checkFormat1End checks the end of the log as well as that can be done without a sync mark.
func (d *Disk) checkFormat1End(found *findings) error {
	end := d.active().end()
	closedAt, err := os.ReadFile(d.path(closedFile))
	if errors.Is(err, fs.ErrNotExist) {
		// The voter crashed. Unreadable bytes count as a torn write, unless a sound batch follows them.
		if found.tailErr != nil && containsBatch(found.tail, end) {
			return damaged(d.activePath(), found.tailErr)
		}
		return nil
	}

	switch {
	case err != nil:
		return err
	case found.tailErr != nil:
		return damaged(d.activePath(), found.tailErr)
	case string(closedAt) != strconv.FormatInt(end, 10):
		cause := fmt.Errorf("the log ends at offset %d, and %s says %.20q", end, closedFile, closedAt)
		return damaged(d.activePath(), cause)
	}
	return nil
}

// containsBatch says whether there is a sound batch anywhere in the bytes that follow the log's end offset.
func containsBatch(tail []byte, end int64) bool {
	for at := 0; at+8 <= len(tail); at++ {
		// A batch starts with its offset. Each record takes a few bytes, so only a near offset is worth a checksum.
		offset := int64(binary.BigEndian.Uint64(tail[at:]))
		plausible := offset > end && offset <= end+int64(at)
		if at > 0 && !plausible {
			continue
		}
		if _, err := wire.FirstBatch(tail[at:]); err == nil {
			return true
		}
	}
	return false
}
