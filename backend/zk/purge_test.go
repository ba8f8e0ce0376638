package zk

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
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

func TestPurgeCountsOnlyWholeSnapshotsAndKeepsTheLogsThatTheyNeed(t *testing.T) {
	const whole, torn = "tree\x00\x00\x00\x01/", "tr"
	dir := t.TempDir()
	for name, content := range map[string]string{
		"snapshot.0": whole, "snapshot.9": whole, "snapshot.20": whole, "snapshot.a0": whole, "snapshot.100": whole, "snapshot.110": torn,
		"log.1": "", "log.b": "", "log.22": "", "log.102": "", "currentEpoch": "",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	must(t, purge(dir))
	want := []string{"currentEpoch", "log.102", "log.22", "log.b", "snapshot.100", "snapshot.110", "snapshot.20", "snapshot.a0"}
	if got := fileNames(t, dir); !slices.Equal(got, want) {
		t.Fatalf("kept %v, want %v", got, want)
	}
}

func TestServerRestartsWithEverythingAfterAControllerHasPurgedBesideIt(t *testing.T) {
	need.Slow(t)
	need.ZooKeeper(t)
	member := backend.StoreMember{Dir: filepath.Join(t.TempDir(), "a b"), Ports: []int{freePort(t), 0, 0}}
	s := configure(t, backend.Config{ClusterID: "purged", FailureTimeout: calm, Members: []backend.StoreMember{member}})
	_, err := s.Processes()
	must(t, err)
	config, err := os.ReadFile(configFile(member))
	must(t, err)
	eager := string(config) + "snapCount=10\n"
	server := startServer(t, eager)

	node, state := open(t, s, 1, host.Dial)
	term, dir := lead(t, node), historyDir(member)
	// A server skips a snapshot while it is busy with the last.
	for i := 0; len(fileNames(t, dir)) < 6*keptSnapshots; i++ {
		commit(t, term, testcluster.Put(fmt.Sprint("key", i), "value"))
	}
	open(t, s, 2, host.Dial) // which purges at once
	testcluster.Eventually(t, func() error {
		if names := fileNames(t, dir); len(names) > 2*(keptSnapshots+1) || slices.Contains(names, "log.1") {
			return fmt.Errorf("the server still has %v", names)
		}
		return nil
	})

	must(t, host.Kill(testcluster.Context(t), server))
	_, err = s.Processes()
	must(t, err)
	startServer(t, eager)
	must(t, stored(t, s).Diff(state.Data()))
}
