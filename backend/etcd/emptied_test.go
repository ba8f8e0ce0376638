package etcd

import (
	"os"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

func TestNodesStopOnAStoreThatWasEmptiedOrReplaced(t *testing.T) {
	t.Parallel()
	deletePrefix := func(t *testing.T, c *testcluster.Cluster) {
		_, err := admin(t, c).Delete(testcluster.Context(t), "/kctl/", clientv3.WithPrefix())
		must(t, err)
	}
	loseDisk := func(t *testing.T, c *testcluster.Cluster) {
		c.KillMember(t, 0)
		must(t, os.RemoveAll(c.Config.Members[0].Dir))
		c.RestartMembers(t) // which claims it afresh
	}
	for name, test := range map[string]struct {
		mode string
		harm func(*testing.T, *testcluster.Cluster)
		left []string
	}{
		"PrefixIsDeleted":          {modes.Batched, deletePrefix, nil},
		"PrefixOfALogIsDeleted":    {modes.LogMode, deletePrefix, nil},
		"DiskIsLostAndClaimedAnew": {modes.Batched, loseDisk, []string{"/kctl/cluster"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, Driver(), testcluster.Config{Mode: test.mode, FailureTimeout: calm})
			testcluster.Open(t, c.Controllers[:2]...)
			l, broker, ctx := testcluster.Elect(t, c.Controllers[0]), c.Broker(t, 7), testcluster.Context(t)
			commit(t, l, testcluster.Data{}, testcluster.Fill("k", 3, 10))
			session, err := broker.Join(ctx, backend.Member{ID: 7})
			must(t, err)
			stops := make(chan error, 2)
			go func() {
				_, err := c.Controllers[1].Campaign(ctx)
				stops <- err
			}()
			go func() { stops <- testcluster.ObserveToTheEnd(ctx, broker) }()

			test.harm(t, c)
			wantStop := func(err error) {
				t.Helper()
				wantError(t, err, backend.ErrUnusable, "/kctl/ was emptied or replaced", "--purge")
			}
			wantStop(<-stops)
			wantStop(<-stops)
			await(t, session.Done(), "the session to end")
			_, err = broker.Join(ctx, backend.Member{ID: 7})
			wantStop(err)
			await(t, l.Done(), "the term to end")
			must(t, l.Resign(ctx))
			_, err = l.Node.Campaign(ctx)
			wantStop(err)

			for _, n := range []*testcluster.Node{l.Node, broker} {
				testcluster.Close(t, n)
				wantStop(n.OpenOn(ctx, c.Store))
			}
			if left := keysUnder(t, admin(t, c), ""); !slices.Equal(left, test.left) {
				t.Errorf("etcd holds %v, want %v", left, test.left)
			}
		})
	}
}

func TestNodeThatHasNotHeardOfAnEmptiedStoreWritesNothingInIt(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	ctx, etcd := testcluster.Context(t), admin(t, c)
	marker, err := etcd.Delete(ctx, "/kctl/cluster", clientv3.WithPrevKV())
	must(t, err)
	// Unlike one from Open, this node does not watch the marker.
	unaware := func() *coordinator {
		s := c.Store.(*store)
		client, err := newClient(s.target, host.Dial, 0)
		must(t, err)
		t.Cleanup(client.close)
		witness, err := modes.NewWitness(t.TempDir(), s.config, "here")
		must(t, err)
		must(t, witness.Meet(marker.PrevKvs[0].Value))
		return &coordinator{data: data{client, s.keys}, witness: witness, marker: marker.PrevKvs[0].Value}
	}
	_, err = unaware().Join(ctx, backend.Member{ID: 7})
	wantError(t, err, backend.ErrUnusable)
	node := unaware()
	l, err := node.client.grant(ctx)
	must(t, err)
	_, err = (&candidacy{coordinator: node, lease: l}).claim(ctx)
	wantError(t, err, backend.ErrUnusable)
	if left := keysUnder(t, etcd, ""); len(left) > 0 {
		t.Errorf("the node wrote %v", left)
	}
}
