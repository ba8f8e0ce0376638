package remote_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kctl/kctl/internal/testing/need"
)

func TestEachZooKeeperMembersOldFilesArePurgedOnItsOwnHost(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	t.Parallel()
	h := startHosts(t)
	h.clusterUp("--backend zk HOSTS")
	// No controller is left that could do it.
	h.kctl(0, "cluster kill 9001 9002 9003")

	databases := h.path("?", ".cache", "kctl", "hosts", "clusters", "*", "data", "store-?", "*", "version-2")
	dirs, err := filepath.Glob(databases)
	h.must(err)
	if len(dirs) != 3 {
		t.Fatalf("the members' directories are %v", dirs)
	}
	const wholeSnapshot = "tree\x00\x00\x00\x01/"
	for _, dir := range dirs {
		for zxid := 1; zxid <= 4; zxid++ {
			h.must(os.WriteFile(filepath.Join(dir, fmt.Sprint("snapshot.", zxid)), []byte(wholeSnapshot), 0o600))
		}
	}
	h.eventually(func() error {
		if left, _ := filepath.Glob(filepath.Join(databases, "snapshot.1")); len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})

	// What purges ends with its member.
	h.kctl(0, "cluster down --purge")
	h.eventually(h.checkNothingLeft)
}
