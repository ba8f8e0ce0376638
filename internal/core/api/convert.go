package api

import (
	"iter"

	"github.com/kctl/kctl/backend"
)

// NewPosition converts a position for the wire.
func NewPosition(p backend.Position) *Position { return &Position{Epoch: p.Epoch, Seq: p.Seq} }

// Value converts a position from the wire.
func (p *Position) Value() backend.Position {
	return backend.Position{Epoch: p.GetEpoch(), Seq: p.GetSeq()}
}

// Append adds one list of brokers to the assignment.
func (a *Assignment) Append(brokers ...int32) {
	a.Sizes = append(a.Sizes, int32(len(brokers)))
	a.Brokers = append(a.Brokers, brokers...)
}

// Len returns the number of lists.
func (a *Assignment) Len() int { return len(a.GetSizes()) }

// Valid says whether the sizes of the lists add up to the number of brokers.
func (a *Assignment) Valid() bool {
	total := 0
	for _, n := range a.GetSizes() {
		if n < 0 {
			return false
		}
		total += int(n)
	}
	return total == len(a.GetBrokers())
}

// All yields each list of a valid assignment, with its index.
func (a *Assignment) All() iter.Seq2[int, []int32] {
	return func(yield func(int, []int32) bool) {
		rest := a.GetBrokers()
		for i, n := range a.GetSizes() {
			if !yield(i, rest[:n:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
