package clock

import (
	"strings"
	"time"
)

// Roughly words a forecast with no more digits than it can be trusted for, as in "40s", "2m10s" or "1h25m".
func Roughly(d time.Duration) string {
	step := time.Second
	switch {
	case d >= 10*time.Minute:
		step = time.Minute
	case d >= time.Minute:
		step = 10 * time.Second
	}
	text := max(d.Round(step), time.Second).String()
	if withoutSeconds, isWhole := strings.CutSuffix(text, "m0s"); isWhole {
		return withoutSeconds + "m"
	}
	return text
}
