package etcd

import (
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestLateRequestOfAnAbandonedJoinDoesNotTakeOverTheMember(t *testing.T) {
	t.Parallel()
	node := coordinatorOf(start(t, testcluster.Config{}).Broker(t, 7))
	ctx := testcluster.Context(t)
	member := backend.Member{ID: 7}
	abandoned, err := node.client.Grant(ctx)
	must(t, err)
	session, err := node.Join(ctx, member)
	must(t, err)

	key := node.layout.member(member)
	_, err = node.attach(ctx, key, abandoned)
	must(t, err)

	kv, err := node.client.Get(ctx, key)
	must(t, err)
	if kv.GetLease() != session.(membership).lease.ID {
		t.Errorf("the member is on lease %d, not that of its session", kv.GetLease())
	}
}
