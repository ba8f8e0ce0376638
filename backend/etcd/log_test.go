package etcd

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestTrimmedLog(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Mode: modes.LogMode, FailureTimeout: calm, Options: backend.Options{modes.SnapshotBytesKey: "100000"}})
	testcluster.Open(t, c.Controllers[:2]...)
	etcd, behind := admin(t, c), c.Controllers[1]
	l, want := testcluster.Elect(t, c.Controllers[0]), testcluster.Data{}
	commit(t, l, want, testcluster.Fill("first", 1, 10))
	testcluster.Eventually(t, func() error { return behind.State.Data().Diff(want) })
	const abandoned = "/kctl/snap/0_1_0"
	_, err := etcd.Put(testcluster.Context(t), abandoned, "from a term that died")
	must(t, err)

	// A state of 600 kB, in two chunks, is rewritten many times.
	behind.Link.Cut()
	rewrite := func() { commit(t, l, want, testcluster.Fill("k", 6, 100_000)) }
	for range 12 {
		rewrite()
	}
	// A snapshot that finishes last may be an old one, and only a commit starts the next.
	testcluster.Eventually(t, func() error {
		commit(t, l, want, testcluster.Fill("tiny", 1, 1))
		log, snap := keysUnder(t, etcd, "/kctl/log/"), keysUnder(t, etcd, "/kctl/snap/")
		if log[0] < "/kctl/log/0000000000000010" || len(snap) != 2 || snap[0] == abandoned {
			rewrite()
			return fmt.Errorf("etcd still holds %v and %v", log, snap)
		}
		return nil
	})
	behind.Link.Drop()
	behind.Link.Heal()

	t.Run("StandbyThatWasTrimmedPastResetsFromASnapshot", func(t *testing.T) {
		testcluster.Eventually(t, func() error { return behind.State.Data().Diff(want) })
	})

	// The last entry must be one that no snapshot covers, so the next term takes none.
	must(t, l.Resign(testcluster.Context(t)))
	testcluster.Close(t, c.Controllers...)
	c.Config.Options[modes.SnapshotBytesKey] = "1000000000"
	c.Store, err = Driver().Configure(c.Config)
	must(t, err)
	testcluster.Open(t, l.Node)
	commit(t, testcluster.Elect(t, l.Node), want, testcluster.Fill("last", 1, 10))
	testcluster.Close(t, l.Node)
	must(t, stored(t, c.Store).Diff(want))

	log := keysUnder(t, etcd, "/kctl/log/")
	var chunk string
	for _, key := range keysUnder(t, etcd, "/kctl/snap/") {
		if chunk == "" && strings.HasSuffix(key, "_1") && isNeeded(t, c, key) {
			chunk = key
		}
	}
	for name, key := range map[string]string{"Entry": log[len(log)-1], "SnapshotChunk": chunk, "Tail": "/kctl/head/tail"} {
		for _, harm := range []string{"missing", "damaged"} {
			t.Run("HarmIsNamed/"+name+"/"+harm, func(t *testing.T) {
				ctx := testcluster.Context(t)
				before, err := etcd.Get(ctx, key)
				must(t, err)
				value := string(before.Kvs[0].Value)
				if harm == "missing" {
					_, err = etcd.Delete(ctx, key)
				} else {
					_, err = etcd.Put(ctx, key, value[:len(value)-1])
				}
				must(t, err)
				state := testcluster.NewState()
				wantError(t, c.Store.Read(ctx, state), backend.ErrUnusable, path.Base(key)+" is "+harm)
				if name == "SnapshotChunk" && len(state.Data()) > 0 {
					t.Error("half a snapshot was loaded")
				}

				testcluster.Open(t, l.Node)
				won, err := l.Node.Campaign(ctx)
				if err == nil {
					err = won.Load(ctx)
				}
				wantError(t, err, backend.ErrUnusable, path.Base(key)+" is "+harm)
				testcluster.Close(t, l.Node)
				_, err = etcd.Put(ctx, key, value)
				must(t, err)
			})
		}
	}
}

// isNeeded tells a chunk of the newest snapshot from one that a resignation left behind.
func isNeeded(t *testing.T, c *testcluster.Cluster, key string) bool {
	etcd, ctx := admin(t, c), testcluster.Context(t)
	before, err := etcd.Get(ctx, key)
	must(t, err)
	_, err = etcd.Delete(ctx, key)
	must(t, err)
	needed := c.Store.Read(ctx, testcluster.NewState()) != nil
	_, err = etcd.Put(ctx, key, string(before.Kvs[0].Value))
	must(t, err)
	return needed
}
