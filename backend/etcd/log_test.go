package etcd

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/snapshots"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestTrimmedLog(t *testing.T) {
	t.Parallel()
	c := start(t, testcluster.Config{Mode: modes.LogMode, Options: backend.Options{snapshots.Key: "100000"}})
	testcluster.Open(t, c.Controllers[:2]...)
	etcd := admin(t, c)
	controller := testcluster.Elect(t, c.Controllers[0])
	standby := c.Controllers[1]
	want := testcluster.Data{}
	standbyHasCaughtUp := func() error { return standby.State.Data().Diff(want) }
	commit(t, controller, want, testcluster.Fill("first", 1, 10))
	testcluster.Eventually(t, standbyHasCaughtUp)

	standby.Link.Cut()
	commitUntilTrimmed(t, etcd, controller, want)
	standby.Link.Drop()
	standby.Link.Heal()

	t.Run("StandbyThatWasTrimmedPastResetsFromASnapshot", func(t *testing.T) {
		testcluster.Eventually(t, standbyHasCaughtUp)
	})

	// The last entry must be one that no snapshot covers, so the next term takes none.
	must(t, controller.Resign(testcluster.Context(t)))
	testcluster.Close(t, c.Controllers...)
	c.Config.Options[snapshots.Key] = "1000000000"
	reconfigure(t, c)
	commit(t, electFirst(t, c), want, testcluster.Fill("last", 1, 10))
	testcluster.Close(t, c.Controllers[0])
	must(t, stored(t, c.Store).Diff(want))

	log := keysUnder(t, etcd, "/kctl/log/")
	keys := map[string]string{
		"Entry":         log[len(log)-1],
		"SnapshotChunk": secondChunkOfNewestSnapshot(t, c, etcd),
		"Tail":          "/kctl/head/tail",
	}
	faults := map[string]keyFault{"missing": deleteKey, "damaged": truncateValue}
	for name, key := range keys {
		for problem, fault := range faults {
			t.Run("HarmIsNamed/"+name+"/"+problem, func(t *testing.T) {
				undo := fault(t, etcd, key)
				defer undo()
				message := filepath.Base(key) + " is " + problem

				state := testcluster.NewState()
				wantError(t, c.Store.Read(testcluster.Context(t), state), backend.ErrUnusable, message)
				if name == "SnapshotChunk" && len(state.Data()) > 0 {
					t.Error("half a snapshot was loaded")
				}
				wantError(t, campaignAndLoad(t, c.Controllers[0]), backend.ErrUnusable, message)
			})
		}
	}
}

// commitUntilTrimmed rewrites a state of two chunks until the start of the log is gone,
// and so is every snapshot but the newest, an abandoned one included.
func commitUntilTrimmed(t *testing.T, etcd *clientv3.Client, term backend.Term, want testcluster.Data) {
	const abandoned = "/kctl/snap/0_1_0"
	put(t, etcd, abandoned, "from a term that died")
	rewrite := func() { commit(t, term, want, testcluster.Fill("k", 6, 100_000)) }
	for range 12 {
		rewrite()
	}

	// The snapshot that finishes last may be an old one, and only a commit starts the next.
	testcluster.Eventually(t, func() error {
		commit(t, term, want, testcluster.Fill("tiny", 1, 1))
		log := keysUnder(t, etcd, "/kctl/log/")
		chunks := keysUnder(t, etcd, "/kctl/snap/")
		if log[0] < "/kctl/log/0000000000000010" || len(chunks) != 2 || chunks[0] == abandoned {
			rewrite()
			return fmt.Errorf("etcd still holds %v and %v", log, chunks)
		}
		return nil
	})
}

// campaignAndLoad opens a node for one try at leading, and returns the first error.
func campaignAndLoad(t *testing.T, n *testcluster.Node) error {
	testcluster.Open(t, n)
	defer testcluster.Close(t, n)
	ctx := testcluster.Context(t)
	won, err := n.Campaign(ctx)
	if err != nil {
		return err
	}
	return won.Load(ctx)
}

// secondChunkOfNewestSnapshot tells that chunk from one that a resignation left behind by whether a read needs it.
func secondChunkOfNewestSnapshot(t *testing.T, c *testcluster.Cluster, etcd *clientv3.Client) string {
	for _, key := range keysUnder(t, etcd, "/kctl/snap/") {
		if !strings.HasSuffix(key, "_1") {
			continue
		}
		undo := deleteKey(t, etcd, key)
		err := c.Store.Read(testcluster.Context(t), testcluster.NewState())
		undo()
		if err != nil {
			return key
		}
	}
	t.Fatal("no snapshot has a second chunk that a read needs")
	return ""
}

// A keyFault harms a key behind kctl's back.
type keyFault func(t *testing.T, etcd *clientv3.Client, key string) (undo func())

func deleteKey(t *testing.T, etcd *clientv3.Client, key string) (undo func()) {
	deleted, err := etcd.Delete(testcluster.Context(t), key, clientv3.WithPrevKV())
	must(t, err)
	return func() { put(t, etcd, key, string(deleted.PrevKvs[0].Value)) }
}

func truncateValue(t *testing.T, etcd *clientv3.Client, key string) (undo func()) {
	reply, err := etcd.Get(testcluster.Context(t), key)
	must(t, err)
	value := string(reply.Kvs[0].Value)
	put(t, etcd, key, value[:len(value)-1])
	return func() { put(t, etcd, key, value) }
}
