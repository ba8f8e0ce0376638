package harness

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/trace"
)

// CheckFenced finds a successful commit that began after a later epoch had committed, by more than the clocks' error.
func CheckFenced(events []trace.Event, blows []record.Injection, clockError time.Duration) error {
	commits := trace.Only(trace.Committed, events)
	var firsts []trace.Event // of each epoch
	for _, e := range commits {
		if !slices.ContainsFunc(firsts, func(first trace.Event) bool { return first.Epoch == e.Epoch }) {
			firsts = append(firsts, e)
		}
	}
	frozen := trace.Only(trace.Frozen, events)
	for _, e := range commits {
		began := commitBegan(e, frozen, blows)
		for _, first := range firsts {
			if first.Epoch > e.Epoch && began.Sub(first.At) > clockError {
				return fmt.Errorf("node %d committed in epoch %d, and began to %s after node %d had committed in epoch %d",
					e.Node, e.Epoch, began.Sub(first.At), first.Node, first.Epoch)
			}
		}
	}
	return nil
}

// FencingTested finds a write that the store heard of only after a later epoch had committed. Without one,
// a backend that fences nothing breaks no rule.
func FencingTested(events []trace.Event, blows []record.Injection) error {
	commits, frozen := trace.Only(trace.Committed, events), trace.Only(trace.Frozen, events)
	for _, e := range slices.Concat(trace.Only(trace.Refused, events), commits) {
		if began := commitBegan(e, frozen, blows); began > e.Decided &&
			slices.ContainsFunc(commits, func(later trace.Event) bool { return later.Epoch > e.Epoch && later.At < began }) {
			return nil
		}
	}
	return errors.New("no deposed controller tried to write, so the fencing is untested")
}

// commitBegan returns a moment before which the store cannot have heard of a commit: that of the
// decision, or, if the controller froze with it in hand, that at which it was resumed.
func commitBegan(commit trace.Event, frozen []trace.Event, blows []record.Injection) clock.Stamp {
	for _, f := range frozen {
		if f.Node != commit.Node || f.At < commit.Decided || f.At > commit.At {
			continue
		}
		for _, b := range blows {
			if b.Action == scenario.Resume && b.Process == Name(f.Node) && b.At > f.At {
				return b.At
			}
		}
	}
	return commit.Decided
}
