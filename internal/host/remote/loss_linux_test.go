package remote_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kctl/kctl/internal/testing/need"
)

// emptyVoter deletes what the voter on a host has stored.
func (h testHosts) emptyVoter(hostName string) {
	h.Helper()
	dirs, err := filepath.Glob(h.path(hostName, ".cache", "kctl", "hosts", "clusters", "*", "data", "node-900?"))
	h.must(err)
	if len(dirs) != 1 {
		h.Fatalf("host %s has the voters %v, want one", hostName, dirs)
	}
	h.must(os.RemoveAll(dirs[0]))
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
