package raft

import (
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestThousandSessionsSurviveBulkCommitsDroppedConnectionsAndAFailover(t *testing.T) {
	c := start(t, testcluster.Config{FailureTimeout: calm / 2})
	l := testcluster.Elect(t, c.Controllers...)
	var brokers []*testcluster.Node
	var members []backend.Member
	for id := range int32(1000) {
		if id%250 == 0 {
			brokers = append(brokers, c.Broker(t, 100+id))
		}
		members = append(members, backend.Member{ID: 100 + id, Incarnation: 7})
		_, err := brokers[len(brokers)-1].Join(t.Context(), members[id])
		must(t, err)
	}
	// Nothing announces that nobody has expired, so a member that never joins marks a whole timeout.
	absent, expired := backend.Member{ID: 99}, false
	awaitAll := func(events <-chan backend.MemberEvent) {
		for alive := 0; alive < len(members); {
			switch e := receive(t, events, "a member"); {
			case e.Alive:
				alive++
			case e.Member == absent:
				expired = true
			default:
				t.Fatalf("%v is reported dead", e.Member)
			}
		}
	}
	awaitAll(l.Members(members))
	must(t, l.Resign(testcluster.Context(t)))
	l = testcluster.Elect(t, others(c, l.Node)...)
	events := l.Members(append(members, absent))
	awaitAll(events)
	for _, b := range brokers {
		b.Link.Drop()
	}
	commit(t, l, testcluster.Data{}, testcluster.Fill("bulk", 60, 100<<10))
	if !expired {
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
