package remote_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kctl/kctl/internal/testing/need"
)

// dataDir returns the one directory of data on a host whose name matches a pattern.
func (h testHosts) dataDir(hostName, pattern string) string {
	h.Helper()
	dirs, err := filepath.Glob(h.path(hostName, ".cache", "kctl", "hosts", "clusters", "*", "data", pattern))
	h.must(err)
	if len(dirs) != 1 {
		h.Fatalf("host %s has the directories %v, want one", hostName, dirs)
	}
	return dirs[0]
}

// emptyVoter deletes what the voter on a host has stored.
func (h testHosts) emptyVoter(hostName string) {
	h.Helper()
	h.must(os.RemoveAll(h.dataDir(hostName, "node-900?")))
}

func TestVotersOnHostsAreRefilledAndRecovered(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	h := startHosts(t)
	h.clusterUp("--backend kraft HOSTS")
	h.kctl(0, "topic create orders --partitions 3 --replicas 3")

	h.kctl(0, "cluster down")
	h.emptyVoter("a")
	h.kctl(0, "cluster up")

	// The voter that was refilled is now the only one with data.
	h.kctl(0, "cluster down")
	h.emptyVoter("b")
	h.emptyVoter("c")
	h.kctl(1, "cluster up", "kctl cluster recover")
	h.kctl(0, "cluster recover")
	h.kctl(0, "topic list", "orders")
}

func TestAStoreOnHostsIsNotStartedAfterMostMembersHaveLostTheirData(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	for _, backend := range []string{"nats", "etcd", "zk"} {
		t.Run(backend, func(t *testing.T) {
			need.Backend(t, backend)
			t.Parallel()
			h := startHosts(t)
			h.clusterUp("HOSTS --backend " + backend)
			h.kctl(0, "topic create orders")
			h.kctl(0, "cluster down")

			onA := h.dataDir("a", "store-1")
			onB := h.dataDir("b", "store-2")
			h.must(os.Rename(onA, h.path("backup")))
			h.must(os.RemoveAll(onB))
			h.kctl(1, "cluster up", "have lost their data", "a:"+onA, "b:"+onB)
			h.kctl(1, "cluster start store-2", "have lost their data")

			// ZooKeeper's refusal advises a copy of the survivor. With one member mended, the other is refilled.
			if backend == "zk" {
				h.must(os.CopyFS(onA, os.DirFS(h.dataDir("c", "store-3"))))
			} else {
				h.must(os.Rename(h.path("backup"), onA))
			}
			h.kctl(0, "cluster up")
			h.kctl(0, "topic list", "orders")
		})
	}
}
