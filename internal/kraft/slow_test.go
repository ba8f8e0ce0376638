package kraft

import (
	"slices"
	"testing"
)

func TestLeaderIsElectedThoughEveryAnswerOutlastsTheElectionTimeout(t *testing.T) {
	s := &story{}
	s.startQuorum(3)
	isLeader := func(m *machine) bool { return m.node.role == Leader }

	// An election gets 50 to 100 ms at first, and an answer takes 120.
	for range 200 {
		for range 60 {
			s.now += ms
			for _, m := range s.machines {
				s.tick(m)
			}
		}
		s.round()
		if slices.ContainsFunc(s.machines, isLeader) {
			return
		}
	}
	s.show()
	t.Errorf("nobody leads after %v:\n%s", s.now, &s.out)
}

// newFollower returns voter 2, which follows voter 1 and has sent it the fetch that it returns.
func newFollower(t *testing.T) (*Node, Request) {
	cfg := Config{
		ID:              2,
		Voters:          []int32{1, 2, 3},
		FetchTimeout:    fetchTimeout,
		ElectionTimeout: 50 * ms,
		Rand:            func(int64) int64 { return 0 },
	}
	n := New(cfg, ElectionState{Epoch: 1, VotedFor: Nobody, Leader: 1}, Log{})
	return n, nextToLeader(t, n)
}

func nextToLeader(t *testing.T, n *Node) Request {
	t.Helper()
	requests := n.Ready().Requests
	i := slices.IndexFunc(requests, func(req Request) bool { return req.To == 1 })
	if i < 0 {
		t.Fatalf("as %s it sends the leader nothing", n.role)
	}
	return requests[i]
}

func TestPieceThatOutlastsTheFetchTimeoutDoesNotRestartTheSnapshot(t *testing.T) {
	n, fetch := newFollower(t)
	n.HandleReply(fetch, Reply{Epoch: 1, Leader: 1, Snapshot: &Point{Epoch: 1, Offset: 9}})
	firstPiece := nextToLeader(t, n)

	n.Tick(fetchTimeout)
	if n.role != Prospective {
		t.Fatalf("after the timeout it is %s", n.role)
	}
	n.HandleReply(firstPiece, Reply{Epoch: 1, Leader: 1, Bytes: make([]byte, 10), Size: 20})

	if next := nextToLeader(t, n); next.Kind != FetchSnapshot || next.Position != 10 {
		t.Errorf("it goes on with %+v", next)
	}
}

func TestLateMessagesOfALeaderThatHasResignedDoNotCallOffTheElection(t *testing.T) {
	n, fetch := newFollower(t)
	n.HandleRequest(Request{Kind: EndEpoch, From: 1, To: 2, Epoch: 1, Successors: []int32{2}})
	n.Tick(ms)

	n.HandleReply(fetch, Reply{Epoch: 1, Leader: 1})
	n.HandleRequest(Request{Kind: BeginEpoch, From: 1, To: 2, Epoch: 1})
	if n.role != Prospective {
		t.Errorf("the successor is %s", n.role)
	}
}
