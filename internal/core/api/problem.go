package api

import "time"

// Roughly rounds a time for the text of a Problem.
func Roughly(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}
