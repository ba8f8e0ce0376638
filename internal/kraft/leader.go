package kraft

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// ErrNotLeader refuses a proposal for an epoch that the node does not lead.
var ErrNotLeader = errors.New("this voter does not lead that epoch")

type heldFetch struct {
	Request
	until time.Duration
}

func (n *Node) lead(granting []int32) {
	n.ballot.Leader, n.epochStart = n.cfg.ID, n.log.End().Offset
	n.become(Leader)
	_, _ = n.Propose(n.ballot.Epoch, n.cfg.Opening(granting))
}

// Propose gives batches their epoch and their offsets, and returns the end of the last.
func (n *Node) Propose(epoch int32, batches ...Batch) (Point, error) {
	if n.role != Leader || n.ballot.Epoch != epoch {
		return Point{}, ErrNotLeader
	}
	for _, b := range batches {
		b.Epoch, b.Offset = epoch, n.log.End().Offset
		if err := n.log.Append(b); err != nil {
			return Point{}, err
		}
		n.ready.Append = append(n.ready.Append, b)
	}
	n.recheck = n.now
	return n.log.End(), nil
}

// Resign ends a leader's epoch. Without successors, it prefers the voters that have most of its log.
func (n *Node) Resign(successors []int32) {
	if n.role != Leader {
		return
	}
	if n.successors = successors; successors == nil {
		for _, p := range slices.SortedStableFunc(slices.Values(n.peers), func(a, b *peer) int { return cmp.Compare(b.end, a.end) }) {
			n.successors = append(n.successors, p.id)
		}
	}
	n.become(Resigned)
}

// serve takes a fetch of either kind, from a voter or an observer.
func (n *Node) serve(req Request) {
	var reply Reply
	switch {
	case req.Epoch > n.ballot.Epoch:
		reply.Code = UnknownEpoch
	case n.role != Leader:
		reply.Code = NotLeader
	case req.Last.Epoch > req.Epoch || req.Last.Offset < 0 || req.Position < 0:
		reply.Code = InvalidRequest
	case req.Kind == Fetch:
		reply.Snapshot, reply.Diverging = n.log.judge(req.Last)
	case req.Last != n.log.Snapshot || req.Last.Offset == 0:
		reply.Code = SnapshotNotFound
	}
	matches := Answer{req, reply}.WantsBatches()
	if p := n.peer(req.From); p != nil && reply.Code == OK {
		p.heard, p.remind = n.now, n.now+n.cfg.FetchTimeout/2
		if n.timeout = n.quorumDeadline(); matches {
			p.end, p.highWatermark = req.Last.Offset, req.HighWatermark
			n.advance()
		}
	}
	if h := (heldFetch{req, n.now + req.Wait}); matches && !n.hasNews(h) {
		n.held, n.recheck = append(n.held, h), min(n.recheck, h.until)
		return
	}
	n.answer(req, reply)
}

func (n *Node) hasNews(h heldFetch) bool {
	return h.Last != n.log.End() || h.HighWatermark < n.shownWatermark() || h.until <= n.now
}

// release answers the held fetches that have news or have waited long enough; the voters' first, since a commit waits for those.
func (n *Node) release() {
	if n.now < n.recheck {
		return
	}
	n.recheck = never
	for _, voters := range []bool{true, false} {
		n.held = slices.DeleteFunc(n.held, func(h heldFetch) bool {
			switch {
			case voters != (n.peer(h.From) != nil):
				return false
			case h.Epoch != n.ballot.Epoch:
				n.answer(h.Request, Reply{Code: FencedEpoch})
			case n.role != Leader:
				n.answer(h.Request, Reply{Code: NotLeader})
			case n.hasNews(h):
				n.answer(h.Request, Reply{})
			default:
				n.recheck = min(n.recheck, h.until)
				return false
			}
			return true
		})
	}
}

// majority returns the most that a majority of the voters has reached.
func majority[T cmp.Ordered](own T, peers []*peer, of func(*peer) T) T {
	all := []T{own}
	for _, p := range peers {
		all = append(all, of(p))
	}
	slices.Sort(all)
	return all[(len(all)-1)/2]
}

// advance moves the high watermark, but only over a record of this epoch. One of an older epoch
// can still be overwritten although a majority has it, by a voter whose log ends in a later one.
func (n *Node) advance() {
	if end := majority(n.synced, n.peers, func(p *peer) int64 { return p.end }); end > max(n.epochStart, n.log.HighWatermark) {
		n.log.HighWatermark, n.recheck = end, n.now
	}
}

func (n *Node) shownWatermark() int64 {
	if n.role != Leader || n.log.HighWatermark <= n.epochStart {
		return -1
	}
	return n.log.HighWatermark
}

// quorumDeadline is when a leader must take itself for cut off. A lone voter is its own majority.
func (n *Node) quorumDeadline() time.Duration {
	return majority(never, n.peers, func(p *peer) time.Duration { return p.heard + n.cfg.FetchTimeout*3/2 })
}

// Progress is what a voter has told its leader.
type Progress struct {
	ID                 int32
	End, HighWatermark int64
}

// Progress lists all voters, if this node leads.
func (n *Node) Progress() (all []Progress) {
	if n.role != Leader {
		return nil
	}
	all = []Progress{{n.cfg.ID, n.synced, n.shownWatermark()}}
	for _, p := range n.peers {
		all = append(all, Progress{p.id, p.end, p.highWatermark})
	}
	return all
}
