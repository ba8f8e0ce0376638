package local_test

import (
	"fmt"
	"net"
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

func TestExitOfAMemberIsExplained(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	members := make([]backend.StoreMember, 3)
	for i := range members {
		members[i].Dir = t.TempDir()
		for range local.PortsPerMember {
			members[i].Ports = append(members[i].Ports, zktest.FreePort(t))
		}
	}
	s := configure(t, members...)
	explainer := s.(backend.Explainer)
	processes, err := s.Processes()
	must(t, err)

	// All runs of the first member share a log, as they do in a cluster.
	log := filepath.Join(t.TempDir(), "log")
	runAndExplain := func(jvmFlags ...string) error {
		args := slices.Concat(jvmFlags, processes[0].Args)
		p := zktest.Spawn(t, host.Spec{Path: processes[0].Path, Args: args, Log: log})
		must(t, host.Await(testcluster.Context(t), p, host.Gone))
		output, err := os.ReadFile(log)
		must(t, err)
		return explainer.Explain(0, string(output[max(0, len(output)-16<<10):]))
	}

	for _, port := range []int{members[0].Ports[local.ClientPort], members[0].Ports[local.ElectionPort]} {
		taken, err := net.Listen("tcp", testcluster.Addr(port))
		must(t, err)
		explanation := runAndExplain("-Dzookeeper.electionPortBindRetry=1")
		zktest.WantText(t, explanation, fmt.Sprintf("member 1 cannot listen on port %d,", port))
		must(t, taken.Close())
	}

	dir := local.DatabaseDir(members[0])
	must(t, os.Truncate(filepath.Join(dir, "snapshot.0"), 100))
	must(t, os.WriteFile(filepath.Join(dir, "log.1"), []byte("not a log at all, though long enough"), 0o600))
	zktest.WantText(t, runAndExplain(), "no whole snapshot; move "+dir)

	const outOfHeap = "Terminating due to java.lang.OutOfMemoryError: Java heap space\n"
	zktest.WantText(t, explainer.Explain(1, outOfHeap), "member 2 ran out of heap")

	if err := explainer.Explain(0, "INFO QuorumPeer - FOLLOWING\n"); err != nil {
		t.Errorf("harmless output was explained as %q", err)
	}
}
