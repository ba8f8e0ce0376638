package kraft

import (
	"cmp"
	"fmt"
	"slices"
)

// A Point is a place between two records, which Kafka calls an OffsetAndEpoch. It has the offset of the next record
// and the epoch of the one before. Two logs that share a point are the same up to that point.
type Point struct {
	Epoch  int32
	Offset int64
}

// Compare orders the ends of logs as a vote does: by epoch, and then by length.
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
func (b Batch) End() Point { return Point{Epoch: b.Epoch, Offset: b.Offset + int64(b.Count)} }

// A Log is what the protocol needs to know of a replica's records: where each epoch ends, and how much is committed.
// The driver keeps the records themselves. The zero value is an empty log.
type Log struct {
	// Snapshot is the end of the latest snapshot, or zero if there is none.
	Snapshot Point
	// Base is the point before the first record that is kept. It is never after Snapshot.
	Base          Point
	HighWatermark int64

	epochEnds []Point // the end of each epoch that has records after Base
}

// End returns the point after the last record.
func (l *Log) End() Point {
	if len(l.epochEnds) == 0 {
		return l.Base
	}
	return l.epochEnds[len(l.epochEnds)-1]
}

// Append adds a batch, and refuses one that does not follow the last.
func (l *Log) Append(b Batch) error {
	end := l.End()
	if b.Offset != end.Offset || b.Epoch < end.Epoch || b.Count < 1 {
		return fmt.Errorf("a batch of %d records at offset %d in epoch %d cannot follow %v",
			b.Count, b.Offset, b.Epoch, end)
	}
	if len(l.epochEnds) > 0 && b.Epoch == end.Epoch {
		l.epochEnds[len(l.epochEnds)-1] = b.End()
	} else {
		l.epochEnds = append(l.epochEnds, b.End())
	}
	return nil
}

// Restore replaces the whole log with a snapshot.
func (l *Log) Restore(snapshot Point) {
	*l = Log{Snapshot: snapshot, Base: snapshot, HighWatermark: max(l.HighWatermark, snapshot.Offset)}
}

// Compact takes note of a snapshot, and forgets the records before base.
func (l *Log) Compact(snapshot, base Point) {
	l.Snapshot = snapshot
	l.Base = base
	l.epochEnds = slices.DeleteFunc(l.epochEnds, func(end Point) bool { return end.Offset <= base.Offset })
}

// endOfEpoch returns the end of the greatest epoch that is no greater than the one given.
func (l *Log) endOfEpoch(epoch int32) Point {
	for _, end := range slices.Backward(l.epochEnds) {
		if end.Epoch <= epoch {
			return end
		}
	}
	return l.Base
}

// needsSnapshot says that a fetcher is too far behind for this log's records, or is empty while there is a snapshot.
func (l *Log) needsSnapshot(fetcherEnd Point) bool {
	beforeBase := fetcherEnd.Offset < l.Base.Offset || fetcherEnd.Epoch < l.Base.Epoch
	return beforeBase || (fetcherEnd.Offset == 0 && l.Snapshot.Offset > 0)
}

// divergence says whether a fetcher has records that this log lacks,
// and returns the end of the last epoch that the two logs may share.
func (l *Log) divergence(fetcherEnd Point) (sharedEnd Point, diverges bool) {
	end := l.endOfEpoch(fetcherEnd.Epoch)
	return end, end.Epoch != fetcherEnd.Epoch || end.Offset < fetcherEnd.Offset
}

// Accept applies the reply to a Fetch, on a voter or an observer. The reply must not name a snapshot.
// The caller must then cut its records to the log's new end if the reply is Diverging, and else add its batches.
func (l *Log) Accept(r Reply) error {
	if r.Diverging != nil {
		return l.truncateTo(*r.Diverging)
	}
	for _, b := range r.Batches {
		if err := l.Append(b); err != nil {
			return err
		}
	}
	l.HighWatermark = max(l.HighWatermark, min(r.HighWatermark, l.End().Offset))
	return nil
}

// truncateTo cuts the log, given where an epoch ends in the leader's log. If this log has that epoch too,
// it is cut to the lesser of the two ends. Otherwise it is cut to the end of its own previous epoch.
func (l *Log) truncateTo(leaderEnd Point) error {
	newEnd := l.endOfEpoch(leaderEnd.Epoch)
	if newEnd.Epoch == leaderEnd.Epoch {
		newEnd.Offset = min(newEnd.Offset, leaderEnd.Offset)
	}
	if newEnd.Offset < l.HighWatermark || newEnd.Epoch > leaderEnd.Epoch {
		return fmt.Errorf("the leader's log diverges at %v, though this one is committed up to offset %d",
			leaderEnd, l.HighWatermark)
	}

	l.epochEnds = slices.DeleteFunc(l.epochEnds, func(end Point) bool { return end.Epoch >= newEnd.Epoch })
	if newEnd.Offset > l.End().Offset {
		l.epochEnds = append(l.epochEnds, newEnd)
	}
	return nil
}
