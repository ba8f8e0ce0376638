package memstore

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/kctl/kctl/backend"
)

// Outcome is a way for a commit to fail.
type Outcome int

// The outcomes. Whatever lands, the committing node's State is left as it was.
const (
	NotApplied Outcome = iota // Nothing lands, and the error is ErrNotApplied.
	Partial                   // What the Fault says lands, and the error is ErrUnknownOutcome.
	ReplyLost                 // Everything lands, and the error is ErrUnknownOutcome.
)

// A Fault is how one commit fails.
type Fault struct {
	Outcome Outcome
	// Whole is how many chunks (in Log) or groups (in Keys) of a Partial commit land.
	Whole int
	// Subset picks the entries of the next group that land too: entry i does if bit i is set.
	// Past the 64th entry it seeds the choice, so a random number gives a random subset of any group.
	Subset uint64
}

// FailNext makes the next commit that is not fenced fail.
func (s *Store) FailNext(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = &f
}

// Cuts yields each distinct way in which a commit of b can fail, from NotApplied to ReplyLost.
// In Keys a group of n entries gives 2^n - 1 of them, so sample a large group with a random Subset.
func (s *Store) Cuts(b backend.Batch) iter.Seq[Fault] {
	sizes := s.unitSizes(b)
	return func(yield func(Fault) bool) {
		if !yield(Fault{Outcome: NotApplied}) {
			return
		}
		for whole, size := range sizes {
			// The subset of all entries is left out, since it is the empty subset of the next group.
			all := uint64(1)<<size - 1
			for subset := range all {
				if !yield(Fault{Outcome: Partial, Whole: whole, Subset: subset}) {
					return
				}
			}
		}
		yield(Fault{Outcome: ReplyLost})
	}
}

// unitSizes returns the size of each group of b. In Log it returns a 1 for each chunk, which lands whole or not at all.
func (s *Store) unitSizes(b backend.Batch) []int {
	if s.mode == Log {
		return slices.Repeat([]int{1}, len(b.Chunks()))
	}
	var sizes []int
	for group := range b.Groups() {
		sizes = append(sizes, len(slices.Collect(group)))
	}
	return sizes
}

// landPart stores what f lets through, and returns the commit's error.
func (s *Store) landPart(f Fault, w write) error {
	switch f.Outcome {
	case NotApplied:
		return fmt.Errorf("injected fault: %w", backend.ErrNotApplied)
	case Partial:
		s.land(f.cut(w))
	default:
		s.land(w)
	}
	return fmt.Errorf("injected fault %+v: %w", f, backend.ErrUnknownOutcome)
}

// cut returns the part of a write that lands.
func (f Fault) cut(w write) write {
	if f.Whole < len(w.chunks) {
		w.chunks = w.chunks[:f.Whole]
	}
	if f.Whole < len(w.groups) {
		last := f.pick(w.groups[f.Whole])
		w.groups = append(slices.Clone(w.groups[:f.Whole]), last)
	}
	return w
}

// pick returns the entries of a group that the fault's Subset chooses.
func (f Fault) pick(group []backend.Entry) []backend.Entry {
	if f.Subset == 0 {
		return nil
	}
	bits := f.Subset
	moreBits := rand.NewPCG(f.Subset, 0)

	var picked []backend.Entry
	for i, e := range group {
		if i > 0 && i%64 == 0 {
			bits = moreBits.Uint64()
		}
		if bits>>(i%64)&1 == 1 {
			picked = append(picked, e)
		}
	}
	return picked
}
