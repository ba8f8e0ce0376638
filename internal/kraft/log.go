package kraft

import (
	"cmp"
	"fmt"
	"slices"
)

// A Point lies between two records: it has the offset of the next, and the epoch of the last.
// Two logs that share a point are the same up to it.
type Point struct {
	Epoch  int32
	Offset int64
}

// Compare is the vote rule's order: the epoch first, and then the length.
func (p Point) Compare(q Point) int {
	return cmp.Or(cmp.Compare(p.Epoch, q.Epoch), cmp.Compare(p.Offset, q.Offset))
}

func (p Point) String() string { return fmt.Sprintf("%d@%d", p.Offset, p.Epoch) }

// A Batch is some records of one epoch. The protocol never looks into Data.
type Batch struct {
	Epoch  int32
	Offset int64
	Count  int32
	Data   []byte
}

// End returns the point after the batch.
func (b Batch) End() Point { return Point{b.Epoch, b.Offset + int64(b.Count)} }

// A Log is the outline of a replica's records: where each epoch ends, and how much is committed.
// The zero value is an empty one.
type Log struct {
	// Snapshot is the latest, or zero. Base is before the first record that is kept, and never after the snapshot.
	Snapshot, Base Point
	HighWatermark  int64
	ends           []Point // of each epoch that has records after Base
}

// End returns the point after the last record.
func (l *Log) End() Point {
	if len(l.ends) == 0 {
		return l.Base
	}
	return l.ends[len(l.ends)-1]
}

// Append refuses a batch that does not follow the last.
func (l *Log) Append(b Batch) error {
	end := l.End()
	if b.Offset != end.Offset || b.Epoch < end.Epoch || b.Count < 1 {
		return fmt.Errorf("a batch of %d records at offset %d in epoch %d cannot follow %v", b.Count, b.Offset, b.Epoch, end)
	}
	if len(l.ends) > 0 && b.Epoch == end.Epoch {
		l.ends = l.ends[:len(l.ends)-1]
	}
	l.ends = append(l.ends, b.End())
	return nil
}

// Restore makes a snapshot all that there is.
func (l *Log) Restore(snapshot Point) {
	*l = Log{Snapshot: snapshot, Base: snapshot, HighWatermark: max(l.HighWatermark, snapshot.Offset)}
}

// Compact takes note of a snapshot, and forgets the records before a base.
func (l *Log) Compact(snapshot, base Point) {
	l.Snapshot, l.Base = snapshot, base
	l.ends = slices.DeleteFunc(l.ends, func(end Point) bool { return end.Offset <= base.Offset })
}

// endOf returns the end of the greatest epoch that is no greater than the one given.
func (l *Log) endOf(epoch int32) Point {
	for _, end := range slices.Backward(l.ends) {
		if end.Epoch <= epoch {
			return end
		}
	}
	return l.Base
}

// judge is the leader's side of a fetch. It names a snapshot or a divergence, unless the fetcher's log is a prefix of this one.
func (l *Log) judge(last Point) (snapshot, diverging *Point) {
	if last.Offset < l.Base.Offset || last.Epoch < l.Base.Epoch || last.Offset == 0 && l.Snapshot.Offset > 0 {
		return new(l.Snapshot), nil
	}
	if end := l.endOf(last.Epoch); end.Epoch != last.Epoch || end.Offset < last.Offset {
		return nil, &end
	}
	return nil, nil
}

// Accept is the other side, for voters and observers alike. It takes in a reply that names no snapshot.
// The caller's records must then be cut to the log's end, or gain the reply's batches.
func (l *Log) Accept(r Reply) error {
	if r.Diverging != nil {
		to := l.endOf(r.Diverging.Epoch)
		if to.Epoch == r.Diverging.Epoch {
			to.Offset = min(to.Offset, r.Diverging.Offset)
		}
		if to.Offset < l.HighWatermark || to.Epoch > r.Diverging.Epoch {
			return fmt.Errorf("the leader's log diverges at %v, though this one is committed up to offset %d", *r.Diverging, l.HighWatermark)
		}
		l.ends = slices.DeleteFunc(l.ends, func(end Point) bool { return end.Epoch >= to.Epoch })
		if to.Offset > l.End().Offset {
			l.ends = append(l.ends, to)
		}
		return nil
	}
	for _, b := range r.Batches {
		if err := l.Append(b); err != nil {
			return err
		}
	}
	l.HighWatermark = max(l.HighWatermark, min(r.HighWatermark, l.End().Offset))
	return nil
}
