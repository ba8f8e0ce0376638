package zk

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

// wantStopped expects every call that a running node makes to fail for good.
func wantStopped(t *testing.T, broker, controller *coordinator, why string) {
	t.Helper()
	ctx := testcluster.Context(t)
	wantUnusable(t, testcluster.ObserveToTheEnd(ctx, broker), why)
	_, err := broker.Join(ctx, backend.Member{ID: 7})
	wantUnusable(t, err, why)
	await(t, controller.life.Done(), "the controller to notice")
	_, err = controller.Campaign(ctx)
	wantUnusable(t, err, why)
}

func removedZnodes(t *testing.T, s *store) {
	broker := openNode(t, s, newNode(t, 7, nil))
	controller, _ := open(t, s, 1, host.Dial)
	must(t, s.erase(testcluster.Context(t), visitor(t, s.ensemble)))
	wantStopped(t, broker, controller, "emptied or replaced")
}

func TestNodesStopWhenZooKeeperHasLostItsData(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	t.Parallel()
	for why, backedUp := range map[string]bool{"emptied or replaced": false, "has lost writes": true} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: time.Second})
			dir, backup := historyDir(c.Config.Members[0]), t.TempDir()
			if backedUp {
				must(t, os.CopyFS(backup, os.DirFS(dir)))
			}
			node := newNode(t, 1, testcluster.NewState())
			broker, controller := openNode(t, c.Store, newNode(t, 7, nil)), openNode(t, c.Store, node)
			// Both see a zxid that the server will not reach again, so that it refuses their sessions.
			for i := range 100 {
				plant(t, &controller.bulk, fmt.Sprint("/", i), "")
			}
			get(t, &broker.live, "/99", data)

			c.KillMember(t, 0)
			must(t, os.RemoveAll(dir))
			must(t, os.CopyFS(dir, os.DirFS(backup)))
			c.RestartMembers(t) // which claims an empty store afresh
			wantStopped(t, broker, controller, why)
			node.State = testcluster.NewState()
			if backedUp {
				openNode(t, c.Store, node)
			} else {
				_, err := c.Store.Open(testcluster.Context(t), node)
				wantUnusable(t, err, why)
			}
		})
	}
}
