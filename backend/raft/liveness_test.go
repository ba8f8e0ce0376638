package raft

import (
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestThousandSessionsSurviveBulkCommitsDroppedConnectionsAndAFailover(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: longTimeout / 2})
	l := testcluster.Elect(t, c.Controllers...)
	brokers, members := joinThousandMembers(t, c)
	// Nothing announces that nobody has expired. So the test expects a member that never joins,
	// whose expiry shows that a whole timeout has passed.
	absent := backend.Member{ID: 99}
	awaitAlive(t, l.Members(members), len(members), absent)

	must(t, l.Resign(testcluster.Context(t)))
	l = testcluster.Elect(t, others(c, l.Node)...)
	events := l.Members(append(members, absent))
	absentExpired := awaitAlive(t, events, len(members), absent)

	for _, b := range brokers {
		b.Link.Drop()
	}
	commit(t, l, testcluster.Data{}, testcluster.Fill("bulk", 60, 100<<10))

	if !absentExpired {
		if e := receive(t, events, "the absent member to expire"); e.Member != absent {
			t.Fatalf("got %v", e)
		}
	}
	select {
	case e := <-events:
		t.Fatalf("got %v", e)
	case <-time.After(c.Timeout() / 5):
	}
}

// joinThousandMembers spreads the members over four brokers' Coordinators.
func joinThousandMembers(t *testing.T, c *testcluster.Cluster) (brokers []*testcluster.Node, members []backend.Member) {
	const perBroker = 250
	for i := range int32(4) {
		firstID := 100 + i*perBroker
		broker := c.Broker(t, firstID)
		brokers = append(brokers, broker)
		for id := firstID; id < firstID+perBroker; id++ {
			m := backend.Member{ID: id, Incarnation: 7}
			members = append(members, m)
			_, err := broker.Join(t.Context(), m)
			must(t, err)
		}
	}
	return brokers, members
}

// awaitAlive reads events until count members are reported alive. Only absent may be reported dead meanwhile.
func awaitAlive(t *testing.T, events <-chan backend.MemberEvent, count int, absent backend.Member) (absentDied bool) {
	t.Helper()
	alive := 0
	for alive < count {
		e := receive(t, events, "a member")
		switch {
		case e.Alive:
			alive++
		case e.Member == absent:
			absentDied = true
		default:
			t.Fatalf("%v is reported dead", e.Member)
		}
	}
	return absentDied
}
