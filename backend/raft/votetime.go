package raft

import (
	"sync"
	"time"
)

// writesPerElection counts the writes that an election waits for, one after another. The candidate stores its term
// and the two halves of its vote, and then the voter does the same.
const writesPerElection = 6

// A voteTimer keeps the election timeout longer than an election takes on this disk.
// The library's timeout is fixed, and on a slow disk every candidate would give up before its votes arrive.
type voteTimer struct {
	// shortest is the timeout on a fast disk.
	shortest time.Duration

	mu        sync.Mutex
	lastWrite time.Duration
}

// afterWrite takes the time that a write of the term or the vote has taken, and returns the election timeout.
func (v *voteTimer) afterWrite(took time.Duration) time.Duration {
	v.mu.Lock()
	defer v.mu.Unlock()
	// One slow write may be a stall that has ended. Two in a row are a slow disk.
	usual := min(took, v.lastWrite)
	v.lastWrite = took

	// The second half is for the round trip, and for a voter that is busy with another candidate.
	return max(v.shortest, 2*writesPerElection*usual)
}
