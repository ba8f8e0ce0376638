package kraft

import (
	"strings"
	"testing"
)

// A plantedBug is a mistake that the simulation makes on purpose, to show that the invariants would catch it.
type plantedBug string

const (
	noBug                   plantedBug = ""
	bugVoteForgotten        plantedBug = "a vote is forgotten in a restart"
	bugVoteComparesLengths  plantedBug = "a vote compares only the lengths of the logs"
	bugAckBeforeSync        plantedBug = "records are acknowledged before they are synced"
	bugOlderEpochCommitted  plantedBug = "an older epoch's record is committed by counting"
	bugDamageAsTornWrite    plantedBug = "damage passes for a torn write"
	bugEmptiedVoterVotes    plantedBug = "an emptied voter votes at once"
	bugVoteBeforeRefill     plantedBug = "an emptied voter votes before it is refilled"
	bugRestartedLeaderLeads plantedBug = "a restarted leader goes on leading"
	bugNoDivergenceCheck    plantedBug = "a fetch is not checked for divergence"
)

// plantRequestBug plants the bugs that lie in how a node handles a request, by changing what the node sees.
func (c *cluster) plantRequestBug(n *Node, req Request) Request {
	end := n.log.End()
	switch {
	case c.bug == bugVoteComparesLengths && req.Kind == Vote && req.Last.Offset >= end.Offset:
		req.Last.Epoch = max(req.Last.Epoch, min(end.Epoch, req.Epoch-1))
	case c.bug == bugNoDivergenceCheck && req.Kind == Fetch && req.Last.Offset <= end.Offset:
		req.Last = c.machine(req.To).end(int(req.Last.Offset))
	case c.bug == bugOlderEpochCommitted:
		n.leader.epochStart = 0
	}
	return req
}

func TestEachPlantedBugIsCaught(t *testing.T) {
	for bug, invariant := range map[plantedBug]string{
		bugVoteForgotten:        "one leader an epoch",
		bugVoteComparesLengths:  "no committed record",
		bugAckBeforeSync:        "no committed record",
		bugOlderEpochCommitted:  "no committed record",
		bugDamageAsTornWrite:    "no committed record",
		bugEmptiedVoterVotes:    "no committed record",
		bugVoteBeforeRefill:     "no committed record",
		bugRestartedLeaderLeads: "logs match",
		bugNoDivergenceCheck:    "logs match",
	} {
		t.Run(string(bug), func(t *testing.T) {
			for seed := range uint64(20_000) {
				_, failure := simulate(seed, bug)
				if strings.HasPrefix(string(failure), invariant) {
					t.Logf("seed %d: %s", seed, failure)
					return
				}
			}
			t.Errorf("nothing broke %q", invariant)
		})
	}
}
