package local_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/local"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/testing/need"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configure(t *testing.T, members ...backend.StoreMember) backend.Store {
	t.Helper()
	s, err := zk.Driver().Configure(backend.Config{ClusterID: "a", FailureTimeout: zktest.LongTimeout, Members: members})
	must(t, err)
	return s
}

func TestDamagedMemberIsRefusedAndMended(t *testing.T) {
	need.ZooKeeper(t)
	t.Parallel()
	c := testcluster.Start(t, zk.Driver(), testcluster.Config{Quorum: 3, FailureTimeout: zktest.LongTimeout})
	members := c.Config.Members

	// Every member gets two logs, of two epochs.
	commitAndKillAll(t, c, "first")
	want := commitAndKillAll(t, c, "second")
	victim := makeOneMemberNeedBothLogs(t, members)
	dir := local.DatabaseDir(members[victim])
	logs := glob(t, dir, "log.*")
	older := logs[0]
	newest := logs[len(logs)-1]

	faults := []fileFault{
		{file: older, damage: cutInValue, want: older + " is cut short"},
		{file: newest, damage: cutInValue, want: newest + " is cut short"},
		{file: older, damage: zeroFromValue, want: "which another member has"},
		{file: older, damage: func([]byte) []byte { return nil }, want: "which another member has"},
		{file: older, damage: func(b []byte) []byte { return b[:7] }, want: older + " has no header"},
		{file: older, damage: changeValue, want: older + " fails its checksum"},
		{file: filepath.Join(dir, "snapshot.0"), damage: changeMiddle, want: "no whole snapshot"},
	}
	for _, fault := range faults {
		fault.check(t, c, victim)
	}

	// Two empty members would be a quorum.
	other := local.DatabaseDir(members[(victim+1)%3])
	must(t, os.RemoveAll(dir))
	must(t, os.Rename(other, other+".away"))
	_, err := c.Store.Processes()
	zktest.WantUnusable(t, err, "with copies of "+local.DatabaseDir(members[(victim+2)%3]))
	must(t, os.Rename(other+".away", other))

	// One empty member copies the data of the others.
	restart(t, c)
	victimOnly := c.Config
	victimOnly.Options = backend.Options{client.ConnectKey: members[victim].Addr(local.ClientPort)}
	s, err := zk.Driver().Configure(victimOnly)
	must(t, err)
	must(t, zktest.Stored(t, s).Diff(want))
}

// restart starts the members that are down, and waits until all serve.
func restart(t *testing.T, c *testcluster.Cluster) {
	c.RestartMembers(t)
	_, err := c.Store.Leader(testcluster.Context(t))
	must(t, err)
}

// commitAndKillAll commits some keys, and kills the members once all have logged those. It returns all the data.
func commitAndKillAll(t *testing.T, c *testcluster.Cluster, keyPrefix string) testcluster.Data {
	restart(t, c)
	node, state := zktest.NewController(t, 1)
	controller := zktest.Open(t, c.Store, node)
	term := zktest.Lead(t, controller)
	for i := range 10 {
		zktest.Commit(t, term, testcluster.Put(fmt.Sprint(keyPrefix, i), "value"))
	}
	must(t, term.Resign(testcluster.Context(t)))
	must(t, controller.Close())

	testcluster.Eventually(t, func() error { return checkAllAtOneZxid(c.Config.Members) })
	for i := range c.Config.Members {
		c.KillMember(t, i)
	}
	return state.Data()
}

func checkAllAtOneZxid(members []backend.StoreMember) error {
	want, _ := local.LastZxid(local.DatabaseDir(members[0]))
	for i, m := range members {
		zxid, damage := local.LastZxid(local.DatabaseDir(m))
		if zxid != want || damage != nil {
			return fmt.Errorf("member %d is at %#x and the first at %#x; damage: %w", i+1, zxid, want, damage)
		}
	}
	return nil
}

// makeOneMemberNeedBothLogs removes the later snapshots of each member that has logged everything,
// and returns one such member.
func makeOneMemberNeedBothLogs(t *testing.T, members []backend.StoreMember) (victim int) {
	for i, m := range members {
		dir := local.DatabaseDir(m)
		firstLog := glob(t, dir, "log.*")[0]
		if !strings.HasSuffix(firstLog, "00000001") {
			continue
		}
		victim = i
		for _, snapshot := range glob(t, dir, "snapshot.*")[1:] {
			must(t, os.Remove(snapshot))
		}
	}
	return victim
}

func glob(t *testing.T, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	return paths
}

// A fileFault is damage to one file of a stopped member.
type fileFault struct {
	file   string
	damage func(content []byte) []byte
	want   string // in the refusal
}

// check expects that only the victim is refused, and only until the file is put back.
func (f fileFault) check(t *testing.T, c *testcluster.Cluster, victim int) {
	t.Helper()
	sound, err := os.ReadFile(f.file)
	must(t, err)
	sound = sound[:min(len(sound), 1<<20)] // The rest is preallocated zeros.
	must(t, os.WriteFile(f.file, f.damage(bytes.Clone(sound)), 0o600))

	processes, err := c.Store.Processes()
	must(t, err)
	must(t, processes[(victim+1)%3].Err)
	must(t, processes[(victim+2)%3].Err)
	refusal := processes[victim].Err
	zktest.WantUnusable(t, refusal, f.want)
	zktest.WantUnusable(t, refusal, fmt.Sprint("member ", victim+1))
	zktest.WantUnusable(t, refusal, "move "+local.DatabaseDir(c.Config.Members[victim])+" away")

	must(t, os.WriteFile(f.file, sound, 0o600))
	processes, err = c.Store.Processes()
	must(t, err)
	must(t, processes[victim].Err)
}

// valueAt returns the offset of a committed value, which lies in the middle of a record.
func valueAt(log []byte) int { return bytes.Index(log, []byte("value")) }

func cutInValue(log []byte) []byte { return log[:valueAt(log)] }

func zeroFromValue(log []byte) []byte {
	clear(log[valueAt(log):])
	return log
}

func changeValue(log []byte) []byte {
	log[valueAt(log)]++
	return log
}

func changeMiddle(content []byte) []byte {
	content[len(content)/2]++
	return content
}
