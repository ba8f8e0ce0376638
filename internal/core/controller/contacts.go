package controller

import (
	"maps"
	"sync"
	"time"
)

// A reach is the broker processes that a controller is in contact with, by incarnation.
type reach map[uint64]bool

// contacts holds when each broker process last pinged this node. Standbys keep it too.
type contacts struct {
	// window is how long a ping counts for.
	window time.Duration

	mu       sync.Mutex
	lastPing map[uint64]time.Time
}

func newContacts(window time.Duration) *contacts {
	return &contacts{window: window, lastPing: map[uint64]time.Time{}}
}

// note records a ping, and returns its time.
func (c *contacts) note(incarnation uint64) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.lastPing[incarnation]; !known {
		c.dropOld()
	}
	now := time.Now()
	c.lastPing[incarnation] = now
	return now
}

// hungUp takes back a ping whose sender did not wait for the answer, as one that has been killed does not.
func (c *contacts) hungUp(incarnation uint64, pinged time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastPing[incarnation].Equal(pinged) {
		delete(c.lastPing, incarnation)
	}
}

// reach returns the processes that have pinged within the window.
func (c *contacts) reach() reach {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropOld()
	recent := make(reach, len(c.lastPing))
	for incarnation := range c.lastPing {
		recent[incarnation] = true
	}
	return recent
}

// dropOld must be called with c.mu held.
func (c *contacts) dropOld() {
	maps.DeleteFunc(c.lastPing, func(_ uint64, pinged time.Time) bool { return time.Since(pinged) > c.window })
}
