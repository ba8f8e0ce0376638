package controller

import (
	"context"
	"slices"
	"time"
)

// These are in failure timeouts.
const (
	shortestHoldback = 5
	longestHoldback  = 40
	// holdbackMemory is how long after one holdback the next is twice as long.
	holdbackMemory = 60
	// successorWait is how long a node holds back while no other is known to lead.
	successorWait = 2
)

// A holdback is the time after a handover in which a node does not campaign.
// Without it, the node could win again at once, and a link that flaps would move the title each time.
type holdback struct {
	until  time.Time
	length time.Duration
}

func (h holdback) isOver() bool { return !time.Now().Before(h.until) }

// next returns the holdback that begins now.
func (h holdback) next(now time.Time, timeout time.Duration) holdback {
	length := shortestHoldback * timeout
	if now.Sub(h.until) < holdbackMemory*timeout {
		length = min(2*h.length, longestHoldback*timeout)
	}
	return holdback{until: now.Add(length), length: length}
}

// holdBack waits after a handover. It ends early if nobody else leads, since a poorly placed controller beats none.
func (c *Controller) holdBack(ctx context.Context) {
	last, _ := c.holdback.Get()
	this := last.next(time.Now(), c.opts.SessionTimeout)
	c.holdback.Set(this)
	c.opts.Log.Warn("has handed over, and holds back from campaigning", "reason", errLostBrokers, "for", this.length)

	leaderSeen := time.Now()
	for time.Since(leaderSeen) < successorWait*c.opts.SessionTimeout {
		pause, cancel := context.WithTimeout(ctx, c.checkInterval())
		_, err := c.holdback.Await(pause, holdback.isOver)
		cancel()
		if err == nil || ctx.Err() != nil {
			return
		}
		if slices.ContainsFunc(c.askPeers(ctx), func(peer peerReport) bool { return peer.leads }) {
			leaderSeen = time.Now()
		}
	}
	c.opts.Log.Warn("campaigns again, since no other controller is known to lead")
}

// mayHandOver is false for a node that has taken the title back during its holdback.
func (c *Controller) mayHandOver() bool {
	h, _ := c.holdback.Get()
	return h.isOver()
}

// ForgetHandovers ends any holdback, and has the next be the shortest. A bench calls it between trials.
func (c *Controller) ForgetHandovers() { c.holdback.Set(holdback{}) }
