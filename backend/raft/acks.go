package raft

import (
	"sync"
	"time"

	hraft "github.com/hashicorp/raft"
)

// followerAcks keeps, for each follower, the latest request in which it has accepted this voter as its leader.
type followerAcks struct {
	mu     sync.Mutex
	latest map[hraft.ServerID]ack
}

// An ack stands for a request that a follower has accepted.
type ack struct {
	term   uint64
	sentAt time.Time
}

func (a ack) isLaterThan(other ack) bool {
	if a.term != other.term {
		return a.term > other.term
	}
	return a.sentAt.After(other.sentAt)
}

func (f *followerAcks) record(follower hraft.ServerID, a ack) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a.isLaterThan(f.latest[follower]) {
		f.latest[follower] = a
	}
}

// countSince counts the followers that have accepted a request of a term that was sent no earlier than since.
func (f *followerAcks) countSince(term uint64, since time.Time) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	count := 0
	for _, a := range f.latest {
		if a.term == term && !a.sentAt.Before(since) {
			count++
		}
	}
	return count
}
