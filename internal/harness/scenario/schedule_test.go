package scenario

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestSeedFixesTheSchedule(t *testing.T) {
	short := Schedule(7, 10*time.Second, time.Second, ProcessFaults)
	long := Schedule(7, 10*time.Minute, time.Second, ProcessFaults)
	if diff := cmp.Diff(short, long[:len(short)]); diff != "" {
		t.Errorf("a longer run begins differently:\n%s", diff)
	}
	if cmp.Equal(short, Schedule(8, 10*time.Second, time.Second, ProcessFaults)) {
		t.Error("two seeds give one schedule")
	}
}

func TestLongScheduleHasEveryFaultOfAProcess(t *testing.T) {
	actions := map[Action]bool{}
	selectors := map[Selector]bool{}
	for _, e := range Schedule(7, 10*time.Minute, time.Second, ProcessFaults) {
		for _, fault := range e.Faults {
			actions[fault.Do] = true
			selectors[fault.Who[0]] = true
		}
	}
	if len(actions) != 4 || len(selectors) != 7 {
		t.Errorf("it has only %v and %v", actions, selectors)
	}
}

func TestEmulatedScheduleHasEveryFaultOfTheNetwork(t *testing.T) {
	type kind struct {
		do     Action
		oneWay bool
	}
	seen := map[kind]bool{}
	for _, e := range Schedule(7, 10*time.Minute, time.Second, AllFaults) {
		for _, fault := range e.Faults {
			seen[kind{fault.Do, fault.OneWay}] = true
		}
	}

	kinds := []kind{{do: Isolate}, {do: Cut}, {do: Cut, oneWay: true}, {do: Lose}, {do: Slow}, {do: Stall}, {do: Kill}}
	for _, want := range kinds {
		if !seen[want] {
			t.Errorf("there is no %+v among %+v", want, seen)
		}
	}
}
