package client

import (
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestMemberAnswersAReadAloneOnlyIfItHasAllThatTheClientHasSeen(t *testing.T) {
	t.Parallel()
	root, _ := etcdtest.Start(t, etcdtest.StockQuota)
	ctx := testcluster.Context(t)
	_, err := root.Put(ctx, "k", "v")
	must(t, err)
	member := &etcdtest.OlderRelease{Root: root}
	c := connect(t, member.Serve(t))

	read := func(when string, wantLinearizable int32) {
		t.Helper()
		kv, err := c.GetMonotonic(ctx, Key("k"))
		must(t, err)
		linearizable := member.LinearizableReads.Swap(0)
		if string(kv.GetValue()) != "v" || linearizable != wantLinearizable {
			t.Errorf("%s: read %q, with %d linearizable reads", when, kv.GetValue(), linearizable)
		}
	}
	read("when the client has seen nothing", 1)
	read("when the member has all that the client has seen", 0)
	c.noteRevision(1 << 40)
	read("when the member is behind", 1)
}

func TestOlderServersAreReadInPagesAtOneRevision(t *testing.T) {
	t.Parallel()
	root, _ := etcdtest.Start(t, etcdtest.StockQuota)
	ctx := testcluster.Context(t)
	want := []string{"/k-0", "/k-1", "/k-2", "/k-3", "/k-4"}
	for _, key := range want {
		_, err := root.Put(ctx, key, "v")
		must(t, err)
	}

	var got []string
	changeKeysAfterEachPage := func(page []*mvccpb.KeyValue) bool {
		for _, kv := range page {
			got = append(got, string(kv.Key))
		}
		_, err := root.Txn(ctx).Then(clientv3.OpDelete("/k-4"), clientv3.OpPut("/late", "v")).Commit()
		must(t, err)
		return true
	}
	request := Prefix("/").Request()
	request.Limit = 2
	must(t, scanByLimit(ctx, pb.NewKVClient(root.ActiveConnection()), request, changeKeysAfterEachPage))

	if !slices.Equal(got, want) {
		t.Errorf("read %v, want %v", got, want)
	}
}
