package etcd

import (
	"os"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

func deletePrefix(t *testing.T, c *testcluster.Cluster) {
	_, err := admin(t, c).Delete(testcluster.Context(t), "/kctl/", clientv3.WithPrefix())
	must(t, err)
}

func loseDiskAndMarkAnew(t *testing.T, c *testcluster.Cluster) {
	c.KillMember(t, 0)
	must(t, os.RemoveAll(c.Config.Members[0].Dir))
	c.RestartMembers(t) // This calls Ready, which writes a new marker.
}

func wantEmptiedError(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, backend.ErrUnusable, "/kctl/ was emptied or replaced", "--purge")
}

func TestNodesStopOnAStoreThatWasEmptiedOrReplaced(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		mode     string
		fault    func(*testing.T, *testcluster.Cluster)
		keysLeft []string
	}{
		"PrefixIsDeleted":         {mode: modes.Batched, fault: deletePrefix},
		"PrefixOfALogIsDeleted":   {mode: modes.LogMode, fault: deletePrefix},
		"DiskIsLostAndMarkedAnew": {mode: modes.Batched, fault: loseDiskAndMarkAnew, keysLeft: []string{"/kctl/cluster"}},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, testcluster.Config{Mode: test.mode})
			testcluster.Open(t, c.Controllers[:2]...)
			controller := testcluster.Elect(t, c.Controllers[0])
			commit(t, controller, testcluster.Data{}, testcluster.Fill("k", 3, 10))
			broker := c.Broker(t, 7)
			ctx := testcluster.Context(t)
			session, err := broker.Join(ctx, backend.Member{ID: 7})
			must(t, err)
			waiting := make(chan error, 2)
			go func() {
				_, err := c.Controllers[1].Campaign(ctx)
				waiting <- err
			}()
			go func() { waiting <- testcluster.ObserveToTheEnd(ctx, broker) }()

			test.fault(t, c)

			// The calls that were waiting fail.
			wantEmptiedError(t, <-waiting)
			wantEmptiedError(t, <-waiting)

			// The session and the term end, and no new ones begin.
			await(t, session.Done(), "the session to end")
			_, err = broker.Join(ctx, backend.Member{ID: 7})
			wantEmptiedError(t, err)
			await(t, controller.Done(), "the term to end")
			must(t, controller.Resign(ctx))
			_, err = controller.Node.Campaign(ctx)
			wantEmptiedError(t, err)

			// A restart does not help, and nobody has written anything.
			for _, n := range []*testcluster.Node{controller.Node, broker} {
				testcluster.Close(t, n)
				wantEmptiedError(t, n.OpenOn(ctx, c.Store))
			}
			wantKeys(t, admin(t, c), "", test.keysLeft...)
		})
	}
}

// unawareNode returns a node that knows a marker and, unlike a node from Open, does not watch it.
func unawareNode(t *testing.T, s *store, marker []byte) *coordinator {
	etcd, err := client.New(s.servers, host.Dial, 0)
	must(t, err)
	t.Cleanup(etcd.Close)
	known, err := modes.LoadKnownMarker(t.TempDir(), s.config, "here")
	must(t, err)
	must(t, known.Verify(marker))
	return &coordinator{client: etcd, layout: s.layout, knownMarker: known, marker: marker}
}

func TestNodeThatHasNotHeardOfAnEmptiedStoreWritesNothingInIt(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{})
	ctx := testcluster.Context(t)
	etcd := admin(t, c)
	deleted, err := etcd.Delete(ctx, "/kctl/cluster", clientv3.WithPrevKV())
	must(t, err)
	marker := deleted.PrevKvs[0].Value

	broker := unawareNode(t, c.Store.(*store), marker)
	_, err = broker.Join(ctx, backend.Member{ID: 7})
	wantError(t, err, backend.ErrUnusable)

	standby := unawareNode(t, c.Store.(*store), marker)
	lease, err := standby.client.Grant(ctx)
	must(t, err)
	attempt := candidacy{node: standby, lease: lease}
	_, err = attempt.tryToWin(ctx)
	wantError(t, err, backend.ErrUnusable)

	wantEmpty(t, etcd)
}
