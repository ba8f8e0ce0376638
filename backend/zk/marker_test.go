package zk

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/local"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/testing/need"
)

// wantStopped expects every call that a running node makes to fail for good.
func wantStopped(t *testing.T, broker, controller *coordinator, why string) {
	t.Helper()
	ctx := testcluster.Context(t)
	zktest.WantUnusable(t, testcluster.ObserveToTheEnd(ctx, broker), why)
	_, err := broker.Join(ctx, backend.Member{ID: 7})
	zktest.WantUnusable(t, err, why)

	zktest.Await(t, controller.client.Context().Done(), "the controller to notice")
	_, err = controller.Campaign(ctx)
	zktest.WantUnusable(t, err, why)
}

// removedZnodes is a check of TestSessions.
func removedZnodes(t *testing.T, s *store) {
	broker := openBroker(t, s, 7)
	controller, _ := openController(t, s, 1)

	must(t, s.erase(testcluster.Context(t), admin(t, s).Data))

	wantStopped(t, broker, controller, "emptied or replaced")
}

func TestNodesStopWhenZooKeeperHasLostItsData(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	t.Parallel()

	t.Run("Emptied", func(t *testing.T) {
		t.Parallel()
		const why = "emptied or replaced"
		c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: time.Second})
		empty := t.TempDir()

		node := replaceDataUnderNodes(t, c, empty, why)

		_, err := c.Store.Open(testcluster.Context(t), node)
		zktest.WantUnusable(t, err, why)
	})

	t.Run("RestoredFromABackup", func(t *testing.T) {
		t.Parallel()
		c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: time.Second})
		backup := t.TempDir()
		must(t, os.CopyFS(backup, os.DirFS(local.DatabaseDir(c.Config.Members[0]))))

		node := replaceDataUnderNodes(t, c, backup, "has lost writes")

		// The marker is still the cluster's, so a restarted node accepts the backup.
		zktest.Open(t, c.Store, node)
	})
}

// replaceDataUnderNodes gives the only server the files of another directory while a broker and a controller run,
// and expects both to stop. It returns the controller's node, ready to be opened again.
func replaceDataUnderNodes(t *testing.T, c *testcluster.Cluster, replacement, why string) backend.Node {
	broker := openBroker(t, c.Store, 7)
	node, _ := zktest.NewController(t, 1)
	controller := zktest.Open(t, c.Store, node).(*coordinator)

	// Both see a zxid that the server will not reach again, so that it refuses their sessions.
	for i := range 100 {
		create(t, controller.client.Data, fmt.Sprint("/", i), "")
	}
	get(t, broker.client.Control, "/99")

	dir := local.DatabaseDir(c.Config.Members[0])
	c.KillMember(t, 0)
	must(t, os.RemoveAll(dir))
	must(t, os.CopyFS(dir, os.DirFS(replacement)))
	c.RestartMembers(t) // This calls Ready, which writes a new marker in an empty store.
	wantStopped(t, broker, controller, why)

	node.State = testcluster.NewState()
	return node
}
