package disk

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

var voters = []int32{1, 2, 3}

const (
	// smallSegment holds four of the records that these tests write.
	smallSegment = 300
	// epochLowByte is the position in a batch of the last byte of its epoch, which no checksum covers.
	epochLowByte = 15
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) (*Disk, kraft.Log) {
	t.Helper()
	d, stored, err := Open(dir, voters, smallSegment)
	must(t, err)
	return d, stored.Log
}

// logEndAfterRestart opens and closes a directory.
func logEndAfterRestart(t *testing.T, dir string) kraft.Point {
	t.Helper()
	d, log := open(t, dir)
	must(t, d.Close())
	return log.End()
}

// partlySynced returns a disk with the records 0 to 9 of epoch 1, in segments that start at 0, 4 and 8.
// The last two records are not synced.
func partlySynced(t *testing.T) *Disk {
	dir := filepath.Join(t.TempDir(), "log")
	must(t, Format(dir, voters))
	d, _ := open(t, dir)
	must(t, d.SaveElection(kraft.ElectionState{Epoch: 3, VotedFor: 2, Leader: 2}))
	for offset := range int64(10) {
		b := wire.NewBatch(nil, fmt.Appendf(nil, "record %d", offset))
		b.Epoch = 1
		b.Offset = offset
		must(t, d.Append([]kraft.Batch{b}))
	}
	return d
}

// fullySynced returns the same disk as partlySynced, with all records synced.
func fullySynced(t *testing.T) *Disk {
	d := partlySynced(t)
	_, err := d.Sync()
	must(t, err)
	return d
}

func takeSnapshot(t *testing.T, d *Disk, id kraft.Point) (base kraft.Point) {
	state := []kraft.Batch{wire.NewBatch(nil, []byte("state"))}
	must(t, d.WriteSnapshot(id, slices.Values(state)))
	_, base, err := d.AdoptSnapshot(id)
	must(t, err)
	return base
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// wantNoStrayFiles checks that there is just one segment, one snapshot, the sync mark and the election state.
func wantNoStrayFiles(t *testing.T, dir string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	if len(files) != 4 {
		t.Errorf("the directory has the files %v", files)
	}
}

func isDamage(err error) bool {
	_, ok := errors.AsType[*DamageError](err)
	return ok
}

// A change makes a file's new content from its old.
type change func([]byte) []byte

func edit(t *testing.T, path string, c change) {
	must(t, os.WriteFile(path, c(readFile(t, path)), 0o600))
}

func replace(old, with string) change {
	return func(b []byte) []byte { return bytes.Replace(b, []byte(old), []byte(with), 1) }
}

func cutOff(n int) change {
	return func(b []byte) []byte { return b[:len(b)-n] }
}

func eraseAll([]byte) []byte { return nil }

func TestTornTailIsCutOff(t *testing.T) {
	for name, tear := range map[string]change{
		"short":  cutOff(3),
		"zeroed": func(b []byte) []byte { return append(b[:len(b)-20], make([]byte, 500)...) },
	} {
		d := partlySynced(t)
		must(t, d.Close())
		edit(t, d.segmentPath(8), tear)

		first := logEndAfterRestart(t, d.dir)
		second := logEndAfterRestart(t, d.dir)
		if first.Offset != 9 || second != first {
			t.Errorf("%s: the log ends at %v, and then at %v", name, first, second)
		}
	}
}

func TestDamageIsRefusedByNameAndLeftAlone(t *testing.T) {
	const (
		middleSegment = "00000000000000000004.log"
		lastSegment   = "00000000000000000008.log"
		checkpoint    = "00000000000000000002-0000000001.checkpoint"
		footerBytes   = 75
	)
	lengthenFirstBatch := func(b []byte) []byte {
		b[9] = 1
		return b
	}
	raiseSecondEpoch := func(b []byte) []byte {
		b[len(b)/2+epochLowByte] = 3
		return b
	}
	lowerMark := func(b []byte) []byte {
		b[11]--
		return b
	}
	for _, c := range []struct {
		name, file string
		change     change
	}{
		{"a record before the last", lastSegment, replace("record 8", "record !")},
		{"a length before the last", lastSegment, lengthenFirstBatch},
		{"an epoch", lastSegment, raiseSecondEpoch},
		{"the last record", lastSegment, replace("record 9", "record !")},
		{"whole records", lastSegment, eraseAll},
		{"the tail of an earlier segment", middleSegment, cutOff(3)},
		{"a snapshot", checkpoint, replace("state", "stale")},
		{"a snapshot's footer", checkpoint, cutOff(footerBytes)},
		{"the mark", markFile, lowerMark},
		{"a vote", "quorum-state", replace(`"votedId":2`, `"votedId":3`)},
		{"a name in the election state", "quorum-state", replace("votedId", "votedI_")},
		{"an epoch that has gone back", "quorum-state", replace(`"leaderEpoch":3`, `"leaderEpoch":0`)},
	} {
		d := fullySynced(t)
		takeSnapshot(t, d, kraft.Point{Epoch: 1, Offset: 2})
		must(t, d.Close())
		path := d.path(c.file)
		edit(t, path, c.change)
		before := readFile(t, path)

		_, _, err := Open(d.dir, voters, smallSegment)
		if !isDamage(err) || !strings.Contains(err.Error(), c.file) {
			t.Errorf("%s: got %v", c.name, err)
		}
		if !bytes.Equal(before, readFile(t, path)) {
			t.Errorf("%s: the file has changed", c.name)
		}
	}
}

func TestMissingSegmentIsRefused(t *testing.T) {
	for _, start := range []int64{0, 4, 8} {
		d := fullySynced(t)
		must(t, d.Close())
		must(t, os.Remove(d.segmentPath(start)))
		if _, _, err := Open(d.dir, voters, smallSegment); err == nil {
			t.Errorf("the loss of segment %d went unnoticed", start)
		}
	}
}

// KAFKA-14238
func TestNoSegmentPastTheSnapshotIsDropped(t *testing.T) {
	d := fullySynced(t)
	base := takeSnapshot(t, d, kraft.Point{Epoch: 1, Offset: 7})
	if base.Offset != 0 {
		t.Errorf("the log starts at %v", base)
	}
	base = takeSnapshot(t, d, kraft.Point{Epoch: 1, Offset: 9})
	if _, err := d.Read(3, 10, 0); base.Offset != 4 || !errors.Is(err, ErrCompacted) {
		t.Errorf("the log starts at %v, and a read before that gives %v", base, err)
	}
	must(t, d.Close())

	d, log := open(t, d.dir)
	defer d.Close()
	batches, err := d.Read(9, math.MaxInt64, math.MaxInt)
	must(t, err)
	if len(batches) != 1 || !bytes.Contains(batches[0].Data, []byte("record 9")) || log.HighWatermark != 9 {
		t.Errorf("got %v, with the high watermark at %d", batches, log.HighWatermark)
	}
	wantNoStrayFiles(t, d.dir)
}

func TestTruncationSpansSegments(t *testing.T) {
	d := fullySynced(t)
	must(t, d.Truncate(3))
	must(t, d.Close())
	if end := logEndAfterRestart(t, d.dir); end.Offset != 3 {
		t.Errorf("the log ends at %v", end)
	}
}

func TestFetchedSnapshotReplacesTheLogAlsoThroughACrash(t *testing.T) {
	id := kraft.Point{Epoch: 2, Offset: 6}
	leader := fullySynced(t)
	takeSnapshot(t, leader, id)
	data, _, err := leader.ReadPiece(0, math.MaxInt)
	must(t, err)
	must(t, leader.Close())

	for name, finish := range map[string]func(*testing.T, *Disk){
		"the last piece arrives": func(t *testing.T, d *Disk) {
			must(t, d.WritePiece(kraft.SnapshotPiece{Snapshot: id, Position: 50, Bytes: data[50:], Last: true}))
		},
		"a crash comes before the new log is begun": func(t *testing.T, d *Disk) {
			must(t, d.Truncate(5))
			must(t, os.WriteFile(d.snapshotPath(id), data, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := fullySynced(t)
			must(t, d.WritePiece(kraft.SnapshotPiece{Snapshot: id, Bytes: data[:50]}))
			finish(t, d)
			must(t, d.Close())

			d, log := open(t, d.dir)
			if log.End() != id || d.active().start != id.Offset {
				t.Errorf("the log ends at %v, in a segment that starts at %d", log.End(), d.active().start)
			}
			wantNoStrayFiles(t, d.dir)
			must(t, d.Close())
		})
	}
}
