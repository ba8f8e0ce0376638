// Package kraft is KRaft's quorum protocol (KIP-595, KIP-630 and KIP-996) for a fixed set of voters.
//
// A [Node] has no I/O, clock or goroutine. Its driver tells it the time and what has happened, and after each
// such call does what [Node.Ready] asks.
//
// node.go has the driver's calls, and role.go the states of a voter and the moves between them. The requests are
// handled in election.go (Vote, BeginQuorumEpoch, EndQuorumEpoch), and in leader.go and follower.go (Fetch,
// FetchSnapshot). docs/backends/kraft.md explains the protocol.
package kraft

import (
	"math"
	"time"
)

// never is a time that does not come.
const never = time.Duration(math.MaxInt64)

// Config is fixed for a node's life.
type Config struct {
	ID     int32
	Voters []int32
	// FetchTimeout is how long a follower goes without an answer before it starts a pre-vote. It varies by 15%,
	// so that two followers seldom start at once. A leader resigns after 1.5 FetchTimeouts without a majority.
	FetchTimeout time.Duration
	// ElectionTimeout is the least time that an election gets. The most is twice as long, unless votes are slow.
	ElectionTimeout time.Duration
	// FetchWait is how long a follower lets the leader hold its fetch.
	FetchWait time.Duration
	// RetryBackoff is the pause after a request has failed.
	RetryBackoff time.Duration
	// Rand returns a number from 0 to below n.
	Rand func(n int64) int64
	// LeaderChange returns the batch with which a leader begins its epoch.
	LeaderChange func(grantingVoters []int32) Batch
	// Admission is nil for a voter that is known to have lost nothing.
	Admission Admission
}

// An Admission holds back a voter that may have lost records or votes with its disk. Kafka's static voters have none.
type Admission interface {
	MayFollow(epoch int32) bool
	// MayVote is also asked before the voter votes for itself.
	MayVote(epoch int32, candidateEnd Point) bool
}

// An ElectionState is what a voter must remember through a crash, beside its log.
type ElectionState struct {
	Epoch    int32
	VotedFor int32 // in Epoch, or Nobody
	Leader   int32 // of Epoch, or Nobody
}

// UnattachedIn returns the state of a voter that has just entered an epoch: it has not voted, and knows no leader.
func UnattachedIn(epoch int32) ElectionState {
	return ElectionState{Epoch: epoch, VotedFor: Nobody, Leader: Nobody}
}

// A Node is one voter. It is not for concurrent use.
type Node struct {
	cfg   Config
	peers []*peer
	now   time.Duration
	ready Ready // what the driver will be asked to do next

	role          Role
	roleDeadline  time.Duration // when the role times out
	election      ElectionState
	savedElection ElectionState // the last that the driver was asked to save

	// These are the round trips of the last pre-vote that was answered, and of the last vote that was granted.
	preVoteTook, voteTook time.Duration

	log       Log
	syncedEnd int64 // the offset up to which the log is durable

	follower followerState
	leader   leaderState
}

// A peer is another voter.
type peer struct {
	id       int32
	inFlight bool // At most one request to a peer is in flight.
	sentAt   time.Duration
	peerState
}

// A peerState is what a node knows of a peer. It is reset whenever the node's role changes.
type peerState struct {
	retryAt time.Duration // the earliest time for the next request

	// answered says that the peer has answered this role's Vote or EndQuorumEpoch.
	answered    bool
	voteGranted bool

	// Only a leader uses the rest.
	lastFetchAt   time.Duration
	beginEpochAt  time.Duration // when to send BeginQuorumEpoch, unless the peer fetches first
	endOffset     int64
	highWatermark int64
}

// New returns a voter with what it had on disk, all of which is synced. Its time starts at 0.
func New(cfg Config, election ElectionState, log Log) *Node {
	n := &Node{cfg: cfg, election: election, savedElection: election, log: log, syncedEnd: log.End().Offset}
	for _, id := range cfg.Voters {
		if id != cfg.ID {
			n.peers = append(n.peers, &peer{id: id})
		}
	}

	switch {
	case len(n.peers) == 0 && n.mayBeCandidate():
		n.StartElection()
	case election.Leader == cfg.ID:
		// A leader may have sent records that it lost in the crash, and must write no others in their place.
		n.transitionTo(Resigned)
	case election.Leader != Nobody:
		n.transitionTo(Follower)
	case election.VotedFor == cfg.ID:
		n.transitionTo(Candidate)
	default:
		n.transitionTo(Unattached)
	}
	return n
}

// peer returns nil for an id that is not another voter's.
func (n *Node) peer(id int32) *peer {
	for _, p := range n.peers {
		if p.id == id {
			return p
		}
	}
	return nil
}

func (n *Node) isPeer(id int32) bool { return n.peer(id) != nil }

func (n *Node) isObserver(id int32) bool { return !n.isPeer(id) }

// Tick sets the time, which never falls. The driver calls it before each other call, and at the [Node.Deadline].
func (n *Node) Tick(now time.Duration) {
	n.now = now
	if now >= n.roleDeadline {
		n.handleTimeout()
	}
}

// Deadline returns when the node next has something to do by itself.
func (n *Node) Deadline() time.Duration {
	deadline := n.roleDeadline
	if len(n.leader.heldFetches) > 0 {
		deadline = min(deadline, n.leader.recheckAt)
	}
	for _, p := range n.peers {
		_, due := n.nextRequest(p)
		deadline = min(deadline, due)
	}
	return deadline
}

// HandleRequest takes a request. Its answer is in the next Ready, or in a later one if it is a fetch that is held.
func (n *Node) HandleRequest(req Request) {
	switch {
	case req.Epoch < n.election.Epoch:
		n.answer(req, Reply{Code: FencedEpoch})
	case req.Kind == Fetch || req.Kind == FetchSnapshot:
		n.handleFetch(req)
	case !n.isPeer(req.From):
		// An observer may only fetch.
		n.answer(req, Reply{Code: InvalidRequest})
	case req.Kind == Vote:
		n.answer(req, n.handleVote(req))
	case req.Kind == BeginEpoch:
		n.answer(req, n.handleBeginEpoch(req))
	case req.Kind == EndEpoch:
		n.answer(req, n.handleEndEpoch(req))
	default:
		n.answer(req, Reply{Code: InvalidRequest})
	}
}

// answer adds what every reply says, and queues the reply.
func (n *Node) answer(req Request, reply Reply) {
	reply.Epoch = n.election.Epoch
	reply.Leader = n.election.Leader
	reply.HighWatermark = n.leaderHighWatermark()
	if n.role == Resigned {
		// If a resigned leader named itself, the sender would wait a whole fetch timeout for it.
		reply.Leader = Nobody
	}
	n.ready.Answers = append(n.ready.Answers, Answer{Request: req, Reply: reply})
}

// HandleReply takes the reply to a request that this node has sent.
func (n *Node) HandleReply(req Request, reply Reply) {
	p := n.peer(req.To)
	p.inFlight = false
	if reply.Code != OK {
		n.backOff(p)
	}
	if req.PreVote {
		n.preVoteTook = n.now - p.sentAt
	} else if reply.Granted {
		n.voteTook = n.now - p.sentAt
	}

	n.observeEpoch(reply.Epoch, reply.Leader)
	if req.Epoch != n.election.Epoch {
		return
	}
	if reply.Code == SnapshotNotFound {
		// The leader has a later snapshot by now, which the next Fetch will name.
		n.follower.download = nil
	}
	if reply.Code != OK {
		return
	}

	switch req.Kind {
	case Vote:
		n.handleVoteReply(p, req, reply)
	case EndEpoch:
		p.answered = true
	case Fetch, FetchSnapshot:
		n.handleLeaderReply(req, reply)
	case BeginEpoch:
		// Only a fetch shows that the peer follows, so the leader repeats the request until one comes.
	}
}

// HandleFailure says that a request that this node has sent will get no reply.
func (n *Node) HandleFailure(req Request) {
	p := n.peer(req.To)
	p.inFlight = false
	n.backOff(p)
}

// backOff has the next request to a peer go out after the retry back-off, even if it is a BeginQuorumEpoch.
func (n *Node) backOff(p *peer) {
	p.retryAt = n.now + n.cfg.RetryBackoff
	p.beginEpochAt = 0
}

// Synced says that the log is durable up to an offset. The node acknowledges no record beyond that.
func (n *Node) Synced(offset int64) {
	n.syncedEnd = max(n.syncedEnd, offset)
	if n.role == Leader {
		n.advanceHighWatermark()
	}
}

// Compact takes note of a snapshot that the driver has made, and that it has dropped the records before base.
func (n *Node) Compact(snapshot, base Point) { n.log.Compact(snapshot, base) }

// Ready returns what the driver has to do.
func (n *Node) Ready() Ready {
	n.answerHeldFetches()
	for _, p := range n.peers {
		req, due := n.nextRequest(p)
		if due <= n.now {
			p.inFlight = true
			p.sentAt = n.now
			p.beginEpochAt = n.now + n.beginEpochInterval()
			n.ready.Requests = append(n.ready.Requests, req)
		}
	}
	if n.election != n.savedElection {
		n.savedElection = n.election
		n.ready.Election = new(n.election)
	}

	ready := n.ready
	n.ready = Ready{}
	return ready
}

// nextRequest returns the request that the node's role has for a peer, and when it is due, which may be never.
func (n *Node) nextRequest(p *peer) (req Request, due time.Duration) {
	if p.inFlight || p.answered {
		return Request{}, never
	}
	req = Request{From: n.cfg.ID, To: p.id, Epoch: n.election.Epoch, Last: n.log.End()}
	// Vote and Fetch report the log's end, and a voter must not report what it could still lose.
	synced := n.syncedEnd >= req.Last.Offset

	switch {
	case n.role == Leader:
		req.Kind = BeginEpoch
		return req, max(p.retryAt, p.beginEpochAt)
	case n.role == Resigned:
		req.Kind = EndEpoch
		req.Successors = n.leader.successors
		return req, p.retryAt
	case synced && (n.role == Prospective || n.role == Candidate):
		req.Kind = Vote
		req.PreVote = n.role == Prospective
		return req, p.retryAt
	case synced && n.role == Follower && p.id == n.election.Leader && n.mayFollow():
		return n.asFetch(req), p.retryAt
	}
	return Request{}, never
}

// Status describes a node.
type Status struct {
	Role Role
	ElectionState
	End           Point
	HighWatermark int64
}

// Status describes the node as it is now.
func (n *Node) Status() Status {
	return Status{Role: n.role, ElectionState: n.election, End: n.log.End(), HighWatermark: n.log.HighWatermark}
}
