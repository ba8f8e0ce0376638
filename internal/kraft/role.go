package kraft

import "time"

// A Role is a voter's state.
//
//	Unattached, Follower -> Prospective     on a timeout
//	Prospective -> Candidate                with a majority of pre-votes
//	Prospective -> Follower or Unattached   without one
//	Candidate -> Leader                     with a majority of votes
//	Candidate -> Prospective                on a timeout
//	Leader -> Resigned                      when a majority has stopped fetching, or when it is told to
//	Resigned -> Unattached                  on a timeout, in the next epoch
//
// In any role, a voter that hears of a later epoch becomes Follower if it is told the leader, and else Unattached.
type Role string

// The roles.
const (
	Unattached  Role = "unattached"  // knows no leader of its epoch
	Follower    Role = "follower"    // fetches from the leader
	Prospective Role = "prospective" // asks whether it could win, without raising its epoch
	Candidate   Role = "candidate"   // has raised its epoch, and asks for votes
	Leader      Role = "leader"      // appends records, and answers fetches
	Resigned    Role = "resigned"    // has led its epoch, and tells the others to elect a successor
)

// transitionTo enters a role, forgets what was known of the peers, and starts the role's timer.
func (n *Node) transitionTo(role Role) {
	n.role = role
	n.follower.hasFetched = false
	for _, p := range n.peers {
		p.peerState = peerState{lastFetchAt: n.now}
	}
	// A node that no longer leads must refuse the fetches that it still holds.
	n.leader.recheckAt = n.now

	switch role {
	case Follower:
		n.resetFetchTimer()
	case Leader:
		n.resetCheckQuorumTimer()
	default:
		n.resetElectionTimer()
	}
}

func (n *Node) resetFetchTimer() {
	spread := n.cfg.FetchTimeout * 15 / 100
	jitter := time.Duration(n.cfg.Rand(int64(2*spread)+1)) - spread
	n.roleDeadline = n.now + n.cfg.FetchTimeout + jitter
}

// resetElectionTimer allows for twice the time that the last such answer took, even one that came too late.
// A vote takes four fsyncs, and with a fixed timeout, slow disks or links would let no election finish.
// To back off after any lost election would instead slow down the first one after a long cut.
func (n *Node) resetElectionTimer() {
	var answerTook time.Duration
	switch {
	case n.role == Prospective:
		answerTook = n.preVoteTook
	case n.election.Leader == Nobody && n.election.VotedFor != Nobody:
		answerTook = n.voteTook
	}
	timeout := max(n.cfg.ElectionTimeout, 2*min(answerTook, n.cfg.FetchTimeout))
	jitter := time.Duration(n.cfg.Rand(int64(timeout)))
	n.roleDeadline = n.now + timeout + jitter
}

// handleTimeout leaves a role whose timer has run out.
func (n *Node) handleTimeout() {
	switch n.role {
	case Unattached, Follower, Candidate:
		n.startPreVote()
	case Prospective:
		n.abandonPreVote()
	case Leader:
		n.Resign(nil)
	case Resigned:
		n.observeEpoch(n.election.Epoch+1, Nobody)
	}
}

// observeEpoch takes in what a message says of the epoch and its leader.
func (n *Node) observeEpoch(epoch, leader int32) {
	if epoch > n.election.Epoch {
		n.enterEpoch(UnattachedIn(epoch))
		n.transitionTo(Unattached)
	}
	if epoch == n.election.Epoch && n.election.Leader == Nobody && n.isPeer(leader) {
		n.election.Leader = leader
		n.transitionTo(Follower)
	}
}

func (n *Node) enterEpoch(election ElectionState) {
	n.election = election
	n.follower = followerState{}
}

func (n *Node) mayFollow() bool {
	return n.cfg.Admission == nil || n.cfg.Admission.MayFollow(n.election.Epoch)
}

func (n *Node) mayVote(epoch int32, candidateEnd Point) bool {
	return n.cfg.Admission == nil || n.cfg.Admission.MayVote(epoch, candidateEnd)
}

func (n *Node) mayBeCandidate() bool { return n.mayVote(n.election.Epoch+1, n.log.End()) }
