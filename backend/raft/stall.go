package raft

import (
	"sync/atomic"
	"time"
)

// A diskWatch notices a write that hangs.
//
// The library sends a leader's heartbeats apart from its disk, so a leader that cannot write would never be replaced.
// The transport therefore holds back all of its requests meanwhile, and the followers elect another.
type diskWatch struct {
	// limit is how long a write may take before it counts as hanging.
	limit time.Duration
	// hanging counts the writes that are past the limit.
	hanging atomic.Int32
}

// begin is called before a write, and the function that it returns afterwards.
func (d *diskWatch) begin() (end func()) {
	timer := time.AfterFunc(d.limit, func() { d.hanging.Add(1) })
	return func() {
		hadFired := !timer.Stop()
		if hadFired {
			d.hanging.Add(-1)
		}
	}
}

func (d *diskWatch) isStalled() bool { return d.hanging.Load() > 0 }
