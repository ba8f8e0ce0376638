package clock

import (
	"testing"
	"time"
)

func TestAJumpOfTheWallClockIsNoticed(t *testing.T) {
	start := Both()
	aSecondLater := func(jump time.Duration) Instant {
		return Instant{Ours: start.Ours + Stamp(time.Second), Wall: start.Wall.Add(time.Second + jump)}
	}

	if err := start.CheckSteady(aSecondLater(0)); err != nil {
		t.Errorf("a steady clock gives %v", err)
	}
	for _, jump := range []time.Duration{5 * time.Millisecond, -time.Hour} {
		if err := start.CheckSteady(aSecondLater(jump)); err == nil {
			t.Errorf("a jump of %v went unnoticed", jump)
		}
	}
}
