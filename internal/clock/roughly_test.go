package clock

import (
	"testing"
	"time"
)

func TestAForecastHasFewDigitsAndIsNeverNothing(t *testing.T) {
	tests := map[time.Duration]string{
		-time.Minute:             "1s",
		41400 * time.Millisecond: "41s",
		127 * time.Second:        "2m10s",
		118 * time.Second:        "2m",
		5110 * time.Second:       "1h25m",
	}
	for d, want := range tests {
		if got := Roughly(d); got != want {
			t.Errorf("%v is %s, want %s", d, got, want)
		}
	}
}
