package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/local"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

func fileNames(t *testing.T, dir string) []string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func TestServerRestartsWithEverythingAfterAControllerHasPurgedBesideIt(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	member := backend.StoreMember{Dir: filepath.Join(t.TempDir(), "a b"), Ports: []int{zktest.FreePort(t), 0, 0}}
	s := configure(t, member)
	_, err := s.Processes()
	must(t, err)
	config, err := os.ReadFile(local.ConfigFile(member))
	must(t, err)
	frequentSnapshots := string(config) + "snapCount=10\n"
	server := zktest.StartServer(t, frequentSnapshots)

	// The commits go on until the files are there, since a server skips a snapshot while it is busy with the last.
	node, state := zktest.NewController(t, 1)
	term := zktest.Lead(t, zktest.Open(t, s, node))
	dir := local.DatabaseDir(member)
	for i := 0; len(fileNames(t, dir)) < 6*local.KeptSnapshots; i++ {
		zktest.Commit(t, term, testcluster.Put(fmt.Sprint("key", i), "value"))
	}

	// A controller purges as soon as it opens.
	second, _ := zktest.NewController(t, 2)
	zktest.Open(t, s, second)
	testcluster.Eventually(t, func() error {
		names := fileNames(t, dir)
		if len(names) > 2*(local.KeptSnapshots+1) || slices.Contains(names, "log.1") {
			return fmt.Errorf("the server still has %v", names)
		}
		return nil
	})

	must(t, host.Kill(testcluster.Context(t), server))
	_, err = s.Processes()
	must(t, err)
	zktest.StartServer(t, frequentSnapshots)
	must(t, zktest.Stored(t, s).Diff(state.Data()))
}
