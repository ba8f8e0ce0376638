package config

import (
	"math"
	"slices"
	"strings"
	"time"
)

// A Timeout is a failure timeout as a bench is asked for it: a duration, or [Stock].
type Timeout time.Duration

// Stock leaves real Kafka its own timers: its defaults, or those of the user's properties.
const Stock Timeout = math.MaxInt64

func (t Timeout) String() string {
	if t == Stock {
		return "stock"
	}
	return time.Duration(t).String()
}

func parseTimeout(text string) (Timeout, error) {
	if strings.EqualFold(strings.TrimSpace(text), Stock.String()) {
		return Stock, nil
	}
	duration, err := ParseDuration(text)
	return Timeout(duration), err
}

// FailureTimeouts returns those that a bench runs at, in rising order, with [Stock] last.
// The key failure_timeout beats the list if it comes from a higher layer, as a variable is higher than a file.
func (c *Config) FailureTimeouts() []Timeout {
	single := c.origin.of("failure_timeout")
	list := c.origin.of("bench.failure_timeouts")
	if len(c.Bench.FailureTimeouts) == 0 || single.kind > list.kind {
		return []Timeout{Timeout(c.FailureTimeout)}
	}
	return slices.Compact(slices.Sorted(slices.Values(c.Bench.FailureTimeouts)))
}

// NamesTimeout is false if each target of a bench is left to its default.
func (c *Config) NamesTimeout() bool {
	return len(c.Bench.FailureTimeouts) > 0 || c.IsSet("failure_timeout")
}

// At returns the same settings with another failure timeout.
func (c *Config) At(failureTimeout time.Duration) *Config {
	changed := *c
	changed.FailureTimeout = failureTimeout
	return &changed
}

// WithOwnTimers returns the same settings for a real Kafka that keeps its own timers.
func (c *Config) WithOwnTimers() *Config {
	changed := *c
	changed.Kafka.OwnTimers = true
	return &changed
}
