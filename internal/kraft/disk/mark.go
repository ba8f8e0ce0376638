package disk

import (
	"encoding/binary"
	"fmt"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/sealed"
)

// markFile holds the sync mark, which says how far the log is synced.
//
// The log alone cannot say that: a last batch that was synced and then damaged looks just like one that a power cut
// has torn. The damaged batch may have been acknowledged, and the torn one has not. So the mark is synced after the
// records and before they are acknowledged. Unreadable bytes before the mark are damage, and whatever lies after
// the mark may be dropped.
const markFile = "kctl-synced"

func encodeMark(p kraft.Point) []byte {
	value, _ := binary.Append(nil, binary.BigEndian, p) // A value of fixed size always encodes.
	return value
}

func (d *Disk) createMark(p kraft.Point) error { return sealed.Write(d.path(markFile), encodeMark(p)) }

// checkMark reads the mark, and refuses a log that lacks anything that was synced.
func (d *Disk) checkMark(found *findings) error {
	value, err := sealed.Read(d.path(markFile))
	if err != nil {
		return damaged(d.path(markFile), err)
	}
	if _, err := binary.Decode(value, binary.BigEndian, &d.synced); err != nil {
		return damaged(d.path(markFile), err)
	}

	if end := found.log.End(); end.Offset < d.synced.Offset {
		cause := fmt.Errorf("the log ends at offset %d, though it was synced up to %d", end.Offset, d.synced.Offset)
		if found.tailErr != nil {
			cause = fmt.Errorf("%w: %w", cause, found.tailErr)
		}
		return damaged(d.activePath(), cause)
	}

	// No checksum covers a batch's epoch, and the epoch of the last batch decides elections.
	last := d.endBefore(d.synced.Offset)
	if last.Offset == d.synced.Offset && last.Epoch != d.synced.Epoch {
		cause := fmt.Errorf("offset %d has epoch %d, though it was synced in epoch %d",
			last.Offset-1, last.Epoch, d.synced.Epoch)
		return damaged(d.activePath(), cause)
	}
	return nil
}

// moveMark returns once the mark is durable. The caller holds syncMu.
func (d *Disk) moveMark(to kraft.Point) error {
	if to == d.synced {
		return nil
	}
	if err := d.mark.Set(encodeMark(to)); err != nil {
		return err
	}
	if err := d.mark.Sync(); err != nil {
		return fmt.Errorf("sync %s: %w", d.path(markFile), err)
	}
	d.synced = to
	return nil
}
