package kraft

import (
	"slices"
	"time"
)

// startPreVote asks the other voters whether this one could win an election (KIP-996).
func (n *Node) startPreVote() {
	if !n.mayBeCandidate() {
		n.abandonPreVote()
		return
	}
	n.transitionTo(Prospective)
	n.countVotes() // A lone voter has won already.
}

// abandonPreVote goes back to waiting for a leader.
//
// Unlike in Kafka, a follower that then gets no answer tries again after an election timeout, not a fetch timeout.
// It may be the only voter whose log can win, and may only have asked too early.
func (n *Node) abandonPreVote() {
	if n.election.Leader == Nobody {
		n.transitionTo(Unattached)
		return
	}
	n.transitionTo(Follower)
	n.resetElectionTimer()
}

// StartElection makes the node a candidate in the next epoch. Unlike a pre-vote, that deposes even a healthy leader.
func (n *Node) StartElection() {
	if !n.mayBeCandidate() {
		return
	}
	n.enterEpoch(ElectionState{Epoch: n.election.Epoch + 1, VotedFor: n.cfg.ID, Leader: Nobody})
	n.transitionTo(Candidate)
	n.countVotes() // A lone voter has won already.
}

func (n *Node) handleVote(req Request) Reply {
	// A candidate has raised its epoch past every record that it has. A pre-vote comes before that.
	latestPossible := req.Epoch - 1
	if req.PreVote {
		latestPossible = req.Epoch
	}
	if req.Last.Epoch > latestPossible {
		return Reply{Code: InvalidRequest}
	}

	n.observeEpoch(req.Epoch, Nobody)
	if req.PreVote {
		return Reply{Granted: n.grantsPreVote(req)}
	}
	return Reply{Granted: n.castVote(req)}
}

// grantsPreVote binds the voter to nothing. A voter that knows the leader to be alive refuses,
// so that one cut link deposes nobody.
func (n *Node) grantsPreVote(req Request) bool {
	leaderIsAlive := n.role == Leader || n.follower.hasFetched
	return !leaderIsAlive && n.isUpToDate(req.Last) && n.mayVote(req.Epoch+1, req.Last)
}

// castVote gives the epoch's one vote to the first candidate that is up to date, and says whether this one has it.
func (n *Node) castVote(req Request) bool {
	if n.election.Leader != Nobody {
		return false
	}
	if n.election.VotedFor == Nobody && n.isUpToDate(req.Last) && n.mayVote(req.Epoch, req.Last) {
		n.election.VotedFor = req.From
		n.transitionTo(Unattached)
	}
	return n.election.VotedFor == req.From
}

// isUpToDate says that a candidate's log ends no earlier than this voter's.
func (n *Node) isUpToDate(candidateEnd Point) bool { return candidateEnd.Compare(n.log.End()) >= 0 }

func (n *Node) handleVoteReply(p *peer, req Request, reply Reply) {
	askedAs := Candidate
	if req.PreVote {
		askedAs = Prospective
	}
	if n.role != askedAs {
		return
	}
	p.answered = true
	p.voteGranted = reply.Granted
	n.countVotes()
}

// countVotes ends a pre-vote or an election once a majority has decided it.
// A candidate that has lost waits for its timer, or for news of the winner.
func (n *Node) countVotes() {
	granting := []int32{n.cfg.ID}
	refusals := 0
	for _, p := range n.peers {
		switch {
		case p.voteGranted:
			granting = append(granting, p.id)
		case p.answered:
			refusals++
		}
	}

	majority := len(n.cfg.Voters)/2 + 1
	won := len(granting) >= majority
	lost := refusals >= majority
	switch {
	case n.role == Prospective && won:
		n.StartElection()
	case n.role == Prospective && lost:
		n.abandonPreVote()
	case n.role == Candidate && won:
		n.becomeLeader(granting)
	}
}

// handleBeginEpoch takes a new leader's announcement, from which a voter learns whom to fetch from.
func (n *Node) handleBeginEpoch(req Request) Reply {
	n.observeEpoch(req.Epoch, req.From)
	if n.election.Leader != req.From {
		return Reply{Code: InvalidRequest}
	}
	if n.role == Prospective && !n.follower.leaderResigned {
		n.transitionTo(Follower)
	}
	return Reply{}
}

// handleEndEpoch takes a leader's resignation. The first of the leader's preferred successors starts a pre-vote
// at once, and each of the others one election timeout after the one before it.
func (n *Node) handleEndEpoch(req Request) Reply {
	n.observeEpoch(req.Epoch, req.From)
	if n.election.Leader != req.From {
		return Reply{Code: InvalidRequest}
	}
	n.follower.leaderResigned = true
	if n.role != Follower {
		return Reply{}
	}

	rank := slices.Index(req.Successors, n.cfg.ID)
	if rank < 0 {
		rank = len(req.Successors) + 1
	}
	n.roleDeadline = min(n.roleDeadline, n.now+time.Duration(rank)*n.cfg.ElectionTimeout)
	n.follower.hasFetched = false
	return Reply{}
}
