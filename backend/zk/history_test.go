package zk

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestDamagedMemberIsRefusedAndMended(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3, FailureTimeout: calm})
	// Every member gets two logs, of two epochs.
	want := testcluster.Data{}
	for epoch := range 2 {
		c.RestartMembers(t)
		_, err := c.Store.Leader(testcluster.Context(t))
		must(t, err)
		node, state := open(t, c.Store, 1, host.Dial)
		term := lead(t, node)
		for i := range 10 {
			commit(t, term, testcluster.Put(fmt.Sprint("key", epoch, i), "value"))
		}
		must(t, term.Resign(testcluster.Context(t)))
		must(t, node.Close())
		want = state.Data()
		testcluster.Eventually(t, func() error { return sameHistories(c.Config.Members) })
		for i := range 3 {
			c.KillMember(t, i)
		}
	}

	// The victim has logged everything. Without its later snapshots it needs both logs.
	var victim int
	for i, m := range c.Config.Members {
		snapshots, _ := filepath.Glob(filepath.Join(historyDir(m), "snapshot.*"))
		if logs, _ := filepath.Glob(filepath.Join(historyDir(m), "log.*")); strings.HasSuffix(logs[0], "00000001") {
			victim = i
			for _, path := range snapshots[1:] {
				must(t, os.Remove(path))
			}
		}
	}
	dir := historyDir(c.Config.Members[victim])
	logs, _ := filepath.Glob(filepath.Join(dir, "log.*"))
	older, newest := logs[0], logs[len(logs)-1]
	// inValue is the place of a committed value, in the middle of a record.
	inValue := func(log []byte) int { return bytes.Index(log, []byte("value")) }
	for _, tc := range []struct {
		file, want string
		damage     func([]byte) []byte
	}{
		{older, older + " is cut short", func(b []byte) []byte { return b[:inValue(b)] }},
		{newest, newest + " is cut short", func(b []byte) []byte { return b[:inValue(b)] }},
		{older, "which another member has", func(b []byte) []byte { clear(b[inValue(b):]); return b }},
		{older, "which another member has", func([]byte) []byte { return nil }},
		{older, older + " has no header", func(b []byte) []byte { return b[:7] }},
		{older, older + " fails its checksum", func(b []byte) []byte { b[inValue(b)]++; return b }},
		{filepath.Join(dir, "snapshot.0"), "no whole snapshot", func(b []byte) []byte { b[len(b)/2]++; return b }},
	} {
		sound, err := os.ReadFile(tc.file)
		must(t, err)
		sound = sound[:min(len(sound), mib)] // less of the padding
		must(t, os.WriteFile(tc.file, tc.damage(bytes.Clone(sound)), 0o600))
		processes, err := c.Store.Processes()
		must(t, errors.Join(err, processes[(victim+1)%3].Err, processes[(victim+2)%3].Err))
		for _, text := range []string{tc.want, fmt.Sprint("member ", victim+1), "move " + dir + " away"} {
			wantUnusable(t, processes[victim].Err, text)
		}
		must(t, os.WriteFile(tc.file, sound, 0o600))
		processes, err = c.Store.Processes()
		must(t, errors.Join(err, processes[victim].Err))
	}

	// Two empty members would be a quorum.
	other := historyDir(c.Config.Members[(victim+1)%3])
	must(t, os.RemoveAll(dir))
	must(t, os.Rename(other, other+".away"))
	_, err := c.Store.Processes()
	wantUnusable(t, err, "copy "+historyDir(c.Config.Members[(victim+2)%3]))
	must(t, os.Rename(other+".away", other))

	c.RestartMembers(t)
	_, err = c.Store.Leader(testcluster.Context(t))
	must(t, err)
	mended := c.Config
	mended.Options = backend.Options{connectKey: c.Store.(*store).ensemble.servers[victim]}
	must(t, stored(t, configure(t, mended)).Diff(want))
}

func sameHistories(members []backend.StoreMember) error {
	want := readHistory(historyDir(members[0])).last
	for i, m := range members {
		if h := readHistory(historyDir(m)); h.last != want || h.damage != nil {
			return fmt.Errorf("member %d is at %#x and the first at %#x; damage: %w", i+1, h.last, want, h.damage)
		}
	}
	return nil
}

func TestExitOfAMemberIsExplained(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	var members []backend.StoreMember
	for range 3 {
		members = append(members, backend.StoreMember{Dir: t.TempDir(), Ports: []int{freePort(t), freePort(t), freePort(t)}})
	}
	s := configure(t, backend.Config{ClusterID: "explained", FailureTimeout: calm, Members: members})
	processes, err := s.Processes()
	must(t, err)
	// All runs share a log, as those of one member do.
	log := filepath.Join(t.TempDir(), "log")
	exit := func(flags ...string) error {
		p := spawn(t, host.Spec{Path: processes[0].Path, Args: append(flags, processes[0].Args...), Log: log})
		must(t, host.Await(testcluster.Context(t), p, host.Gone))
		output, err := os.ReadFile(log)
		must(t, err)
		return s.Explain(0, string(output[max(0, len(output)-16<<10):]))
	}

	for _, port := range []int{members[0].Ports[clientPort], members[0].Ports[electionPort]} {
		squatter, err := net.Listen("tcp", testcluster.Addr(port))
		must(t, err)
		wantText(t, exit("-Dzookeeper.electionPortBindRetry=1"), fmt.Sprintf("member 1 cannot listen on port %d,", port))
		must(t, squatter.Close())
	}
	must(t, os.Truncate(filepath.Join(historyDir(members[0]), "snapshot.0"), 100))
	must(t, ensureFile(filepath.Join(historyDir(members[0]), "log.1"), "not a log at all, though long enough"))
	wantText(t, exit(), "no whole snapshot; move "+historyDir(members[0]))

	wantText(t, s.Explain(1, "Terminating due to java.lang.OutOfMemoryError: Java heap space\n"), "member 2 ran out of heap")
	if err := s.Explain(0, "INFO QuorumPeer - FOLLOWING\n"); err != nil {
		t.Errorf("harmless output was explained as %q", err)
	}
}
