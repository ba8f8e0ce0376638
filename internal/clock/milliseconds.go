package clock

import "time"

// Milliseconds returns a duration as results files hold it.
func Milliseconds(d time.Duration) float64 {
	return float64(d) / float64(time.Millisecond)
}
