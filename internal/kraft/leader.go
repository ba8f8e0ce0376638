package kraft

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// ErrNotLeader refuses a proposal for an epoch that the node does not lead.
var ErrNotLeader = errors.New("this voter does not lead that epoch")

// A leaderState is what a node keeps as the leader, and while it winds up an epoch that it has led.
type leaderState struct {
	epochStart  int64 // the offset of the epoch's first record
	heldFetches []heldFetch
	recheckAt   time.Duration // No held fetch can be answered before this time.
	successors  []int32       // the voters that a resigned leader prefers, the best first
}

// A heldFetch waits at the leader until there is something new to say, or until its deadline.
type heldFetch struct {
	req      Request
	deadline time.Duration
}

// becomeLeader opens the epoch with a record of its own, without which no earlier record could be committed.
func (n *Node) becomeLeader(grantingVoters []int32) {
	n.election.Leader = n.cfg.ID
	n.leader.epochStart = n.log.End().Offset
	n.transitionTo(Leader)
	_, _ = n.Propose(n.election.Epoch, n.cfg.LeaderChange(grantingVoters)) // The node leads, so this cannot fail.
}

// Propose gives batches their epoch and their offsets, appends them, and returns the end of the log.
func (n *Node) Propose(epoch int32, batches ...Batch) (Point, error) {
	if n.role != Leader || n.election.Epoch != epoch {
		return Point{}, ErrNotLeader
	}
	for _, b := range batches {
		b.Epoch = epoch
		b.Offset = n.log.End().Offset
		if err := n.log.Append(b); err != nil {
			return Point{}, err
		}
		n.ready.Append = append(n.ready.Append, b)
	}
	n.leader.recheckAt = n.now
	return n.log.End(), nil
}

// Resign ends a leader's epoch. If successors is nil, the leader prefers the voters that have most of its log.
func (n *Node) Resign(successors []int32) {
	if n.role != Leader {
		return
	}
	if successors == nil {
		successors = n.peersByEndOffset()
	}
	n.leader.successors = successors
	n.transitionTo(Resigned)
}

// peersByEndOffset returns the other voters, starting with the one that has most of the log.
func (n *Node) peersByEndOffset() []int32 {
	peers := slices.Clone(n.peers)
	slices.SortStableFunc(peers, func(a, b *peer) int { return cmp.Compare(b.endOffset, a.endOffset) })
	var ids []int32
	for _, p := range peers {
		ids = append(ids, p.id)
	}
	return ids
}

// handleFetch takes a Fetch or a FetchSnapshot, from a voter or an observer.
func (n *Node) handleFetch(req Request) {
	if code := n.validateFetch(req); code != OK {
		n.answer(req, Reply{Code: code})
		return
	}
	voter := n.peer(req.From) // nil for an observer
	if voter != nil {
		voter.lastFetchAt = n.now
		voter.beginEpochAt = n.now + n.beginEpochInterval()
		n.resetCheckQuorumTimer()
	}
	if req.Kind == FetchSnapshot {
		n.answer(req, Reply{})
		return
	}

	if n.log.needsSnapshot(req.Last) {
		n.answer(req, Reply{Snapshot: new(n.log.Snapshot)})
		return
	}
	if sharedEnd, diverges := n.log.divergence(req.Last); diverges {
		n.answer(req, Reply{Diverging: new(sharedEnd)})
		return
	}

	// The fetcher's log is a prefix of the leader's, so a voter's fetch acknowledges everything before its offset.
	if voter != nil {
		voter.endOffset = req.Last.Offset
		voter.highWatermark = req.HighWatermark
		n.advanceHighWatermark()
	}

	fetch := heldFetch{req: req, deadline: n.now + req.Wait}
	if n.isAnswerable(fetch) {
		n.answer(req, Reply{})
		return
	}
	n.leader.heldFetches = append(n.leader.heldFetches, fetch)
	n.leader.recheckAt = min(n.leader.recheckAt, fetch.deadline)
}

func (n *Node) validateFetch(req Request) Code {
	switch {
	case req.Epoch > n.election.Epoch:
		return UnknownEpoch
	case n.role != Leader:
		return NotLeader
	case req.Last.Epoch > req.Epoch || req.Last.Offset < 0 || req.Position < 0:
		return InvalidRequest
	case req.Kind == FetchSnapshot && (req.Last != n.log.Snapshot || req.Last.Offset == 0):
		return SnapshotNotFound
	}
	return OK
}

// isAnswerable says that the leader has records or a higher watermark for a fetch, or that the fetch has waited enough.
func (n *Node) isAnswerable(fetch heldFetch) bool {
	return fetch.req.Last != n.log.End() ||
		fetch.req.HighWatermark < n.leaderHighWatermark() ||
		fetch.deadline <= n.now
}

// answerHeldFetches answers the voters before the observers, since a commit waits for the voters.
func (n *Node) answerHeldFetches() {
	if n.now < n.leader.recheckAt {
		return
	}
	n.leader.recheckAt = never
	n.answerHeldFetchesOf(n.isPeer)
	n.answerHeldFetchesOf(n.isObserver)
}

func (n *Node) answerHeldFetchesOf(selected func(id int32) bool) {
	n.leader.heldFetches = slices.DeleteFunc(n.leader.heldFetches, func(fetch heldFetch) bool {
		if !selected(fetch.req.From) {
			return false
		}
		return n.tryAnswer(fetch)
	})
}

// tryAnswer answers a held fetch, or returns false if the fetch must go on waiting.
func (n *Node) tryAnswer(fetch heldFetch) bool {
	switch {
	case fetch.req.Epoch != n.election.Epoch:
		n.answer(fetch.req, Reply{Code: FencedEpoch})
	case n.role != Leader:
		n.answer(fetch.req, Reply{Code: NotLeader})
	case n.isAnswerable(fetch):
		n.answer(fetch.req, Reply{})
	default:
		n.leader.recheckAt = min(n.leader.recheckAt, fetch.deadline)
		return false
	}
	return true
}

// advanceHighWatermark moves the high watermark to the offset that a majority has synced, but only once that covers
// a record of this epoch. A record of an older epoch can still be overwritten although a majority has it,
// by a voter whose log ends in a later epoch.
func (n *Node) advanceHighWatermark() {
	replicated := reachedByMajority(n.syncedEnd, n.peers, func(p *peer) int64 { return p.endOffset })
	if replicated > n.leader.epochStart && replicated > n.log.HighWatermark {
		n.log.HighWatermark = replicated
		n.leader.recheckAt = n.now
	}
}

// leaderHighWatermark is the high watermark that replies carry.
// It is -1 unless the node leads and has committed a record of its own epoch.
func (n *Node) leaderHighWatermark() int64 {
	if n.role != Leader || n.log.HighWatermark <= n.leader.epochStart {
		return -1
	}
	return n.log.HighWatermark
}

// resetCheckQuorumTimer has the leader resign once no majority has fetched for 1.5 fetch timeouts.
// The leader counts as fetching all the time, so a lone voter never resigns.
func (n *Node) resetCheckQuorumTimer() {
	timeout := n.cfg.FetchTimeout * 3 / 2
	n.roleDeadline = reachedByMajority(never, n.peers, func(p *peer) time.Duration { return p.lastFetchAt + timeout })
}

// beginEpochInterval is how often the leader repeats BeginQuorumEpoch to a voter that does not fetch.
func (n *Node) beginEpochInterval() time.Duration { return n.cfg.FetchTimeout / 2 }

// reachedByMajority returns the greatest value that a majority of the voters has reached.
func reachedByMajority[T cmp.Ordered](own T, peers []*peer, valueOf func(*peer) T) T {
	values := []T{own}
	for _, p := range peers {
		values = append(values, valueOf(p))
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// Progress is what a voter has told its leader.
type Progress struct {
	ID            int32
	End           int64
	HighWatermark int64
}

// Progress lists all voters if this node leads, and otherwise returns nil.
func (n *Node) Progress() []Progress {
	if n.role != Leader {
		return nil
	}
	all := []Progress{{ID: n.cfg.ID, End: n.syncedEnd, HighWatermark: n.leaderHighWatermark()}}
	for _, p := range n.peers {
		all = append(all, Progress{ID: p.id, End: p.endOffset, HighWatermark: p.highWatermark})
	}
	return all
}
