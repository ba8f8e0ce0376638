package clients

import (
	"cmp"
	"slices"

	"github.com/kctl/kctl/internal/clock"
)

// A log is all that the clients did and saw.
type log struct {
	probeWrites []write
	loadWrites  []write
	views       [][]view  // by the broker's index in the plan, oldest first
	lateStarts  []Stretch // from when a write was due until it was started
}

// A write is timed from when it was due, so that a late start counts against it.
type write struct {
	due  clock.Stamp
	done clock.Stamp // 0 while the write waits for its answer
	ok   bool
}

// A view is a broker's answer to one Metadata request.
type view struct {
	asked      clock.Stamp
	at         clock.Stamp   // when the answer arrived
	ledBy      map[int32]int // the number of partitions, by leader
	partitions int
}

func anySucceeded(writes []write) bool {
	return slices.ContainsFunc(writes, func(w write) bool { return w.ok })
}

func (l log) everyBrokerViewed() bool {
	for _, views := range l.views {
		if views == nil {
			return false
		}
	}
	return true
}

// countViewsUntil counts the views that had arrived by a moment.
func countViewsUntil(views []view, at clock.Stamp) int {
	compare := func(v view, at clock.Stamp) int { return cmp.Compare(v.at, at) }
	n, _ := slices.BinarySearchFunc(views, at+1, compare)
	return n
}
