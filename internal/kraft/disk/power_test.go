package disk

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

const (
	// pageSize is small, so that most batches span several pages.
	pageSize     = 64
	largeSegment = 1500
)

// A workload is a seeded run of what a voter does to its disk, up to the moment at which the power goes.
type workload struct {
	t      *testing.T
	disk   *Disk
	random *rand.Rand
	log    []kraft.Batch // from offset 0
	epoch  int32
	// acknowledged is how many records the voter may have told others of.
	acknowledged int
}

func runWorkload(t *testing.T, seed uint64) *workload {
	dir := filepath.Join(t.TempDir(), "log")
	must(t, Format(dir, voters))
	d, _, err := Open(dir, voters, largeSegment)
	must(t, err)
	must(t, d.SaveElection(kraft.ElectionState{Epoch: 1000, VotedFor: 2, Leader: 2}))

	w := &workload{t: t, disk: d, random: rand.New(rand.NewPCG(seed, 0))}
	w.changeLeader()
	w.sync()
	for range w.random.IntN(20) {
		switch w.random.IntN(12) {
		case 0, 1:
			w.sync()
		case 2:
			w.changeLeader()
		case 3:
			w.diverge()
		default:
			value := bytes.Repeat([]byte{'x'}, w.random.IntN(300))
			w.write(wire.NewBatch(nil, value))
		}
	}
	must(t, d.Close())
	return w
}

func (w *workload) write(b kraft.Batch) {
	b.Epoch = w.epoch
	b.Offset = int64(len(w.log))
	must(w.t, w.disk.Append([]kraft.Batch{b}))
	w.log = append(w.log, b)
}

func (w *workload) changeLeader() {
	w.epoch += 3
	w.write(wire.NewLeaderChange(2, voters, voters))
}

func (w *workload) sync() {
	end, err := w.disk.Sync()
	must(w.t, err)
	w.acknowledged = int(end.Offset)
}

// diverge cuts the log. A follower's next fetch acknowledges all that is left.
func (w *workload) diverge() {
	w.log = w.log[:1+w.random.IntN(len(w.log))]
	must(w.t, w.disk.Truncate(int64(len(w.log))))
	w.acknowledged = len(w.log)
	w.changeLeader()
}

// locate returns the file of a record, and where the record begins in it.
func (w *workload) locate(offset int) (path string, position int) {
	d := w.disk
	for _, s := range d.segments {
		if i := s.search(int64(offset)); i < len(s.entries) {
			return d.segmentPath(s.start), int(s.entries[i].position)
		}
	}
	return d.activePath(), int(d.active().size)
}

// cutPower loses a random choice of the pages that were not synced, and sometimes the end of the file.
// It says whether a lost page lies before one that was kept.
func (w *workload) cutPower() (hole bool) {
	path, synced := w.locate(max(w.acknowledged, int(w.disk.active().start)))
	data := readFile(w.t, path)
	if w.random.IntN(3) == 0 {
		data = data[:synced+w.random.IntN(len(data)-synced+1)]
	}
	lostAny := false
	for page := synced - synced%pageSize; page < len(data); page += pageSize {
		if w.random.IntN(3) == 0 {
			clear(data[max(page, synced):min(page+pageSize, len(data))])
			lostAny = true
		} else if lostAny {
			hole = true
		}
	}
	must(w.t, os.WriteFile(path, data, 0o600))
	return hole
}

func (w *workload) flipBit(path string, position int) {
	edit(w.t, path, func(data []byte) []byte {
		data[position] ^= 1 << w.random.IntN(8)
		return data
	})
}

// reopen returns the records that a restarted voter finds.
func (w *workload) reopen() ([]kraft.Batch, error) {
	d, _, err := Open(w.disk.dir, voters, largeSegment)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Read(0, math.MaxInt64, math.MaxInt)
}

func sameBatch(a, b kraft.Batch) bool { return bytes.Equal(a.Data, b.Data) }

func TestPowerCutNeverPassesForDamageAndLosesNothingAcknowledged(t *testing.T) {
	holes := 0
	for seed := range uint64(150) {
		w := runWorkload(t, seed)
		if hole := w.cutPower(); hole {
			holes++
		}
		kept, err := w.reopen()
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if len(kept) < w.acknowledged {
			t.Fatalf("seed %d: %d records are left of %d that were acknowledged", seed, len(kept), w.acknowledged)
		}
		if !slices.EqualFunc(kept, w.log[:len(kept)], sameBatch) {
			t.Fatalf("seed %d: the records that are left are not those that were written", seed)
		}
	}
	if holes < 20 {
		t.Errorf("only %d power cuts kept pages out of order", holes)
	}
}

func TestDamageToWhatWasAcknowledgedNeverPassesForAPowerCut(t *testing.T) {
	for seed := range uint64(150) {
		w := runWorkload(t, seed)
		w.cutPower()
		last := w.acknowledged - 1
		path, start := w.locate(last)
		within := start + w.random.IntN(len(w.log[last].Data))

		var harm string
		switch seed % 4 {
		case 0:
			harm = "cut short"
			must(t, os.Truncate(path, int64(within)))
		case 1:
			harm = "cut off"
			must(t, os.Truncate(path, int64(start)))
		case 2:
			harm = "changed in its epoch"
			w.flipBit(path, start+epochLowByte)
		case 3:
			harm = "changed in one bit"
			w.flipBit(path, within)
		}
		if _, err := w.reopen(); !isDamage(err) {
			t.Fatalf("seed %d: with record %d %s, got %v", seed, last, harm, err)
		}
	}
}
