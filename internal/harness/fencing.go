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
func CheckFenced(events []trace.Event, injections []record.Injection, clockError time.Duration) error {
	commits := trace.Only(trace.Committed, events)
	frozen := trace.Only(trace.Frozen, events)
	firsts := firstOfEachEpoch(commits)

	for _, commit := range commits {
		began := commitBegan(commit, frozen, injections)
		for _, first := range firsts {
			if first.Epoch > commit.Epoch && began.Sub(first.At) > clockError {
				return fmt.Errorf("node %d committed in epoch %d, and began to %s after node %d had committed in epoch %d",
					commit.Node, commit.Epoch, began.Sub(first.At), first.Node, first.Epoch)
			}
		}
	}
	return nil
}

// FencingTested finds a write that the store heard of only after a later epoch had committed.
// Without one, a backend that fences nothing would break no rule.
func FencingTested(events []trace.Event, injections []record.Injection) error {
	commits := trace.Only(trace.Committed, events)
	frozen := trace.Only(trace.Frozen, events)
	firsts := firstOfEachEpoch(commits)

	for _, attempt := range slices.Concat(trace.Only(trace.Refused, events), commits) {
		began := commitBegan(attempt, frozen, injections)
		wasHeldBack := began > attempt.Decided
		for _, first := range firsts {
			if wasHeldBack && first.Epoch > attempt.Epoch && first.At < began {
				return nil
			}
		}
	}
	return errors.New("no deposed controller tried to write, so the fencing is untested")
}

func firstOfEachEpoch(commits []trace.Event) []trace.Event {
	var firsts []trace.Event
	seen := map[int64]bool{}
	for _, commit := range commits {
		if !seen[commit.Epoch] {
			seen[commit.Epoch] = true
			firsts = append(firsts, commit)
		}
	}
	return firsts
}

// commitBegan returns a moment before which the store cannot have heard of a commit.
// That is when it was decided or, if the controller froze with it in hand, when the controller was resumed.
func commitBegan(commit trace.Event, frozen []trace.Event, injections []record.Injection) clock.Stamp {
	for _, freeze := range frozen {
		if freeze.Node != commit.Node || freeze.At < commit.Decided || freeze.At > commit.At {
			continue
		}
		for _, injection := range injections {
			resumesIt := injection.Action == scenario.Resume && injection.Process == Name(freeze.Node)
			if resumesIt && injection.At > freeze.At {
				return injection.At
			}
		}
	}
	return commit.Decided
}
