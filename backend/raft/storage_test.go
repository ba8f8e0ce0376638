package raft

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	hraft "github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func eagerSnapshots(voters int) testcluster.Config {
	return testcluster.Config{Quorum: voters, FailureTimeout: calm, Options: backend.Options{"snapshot_bytes": "65536"}}
}

func TestFarBehindVoterCatchesUpFromASnapshot(t *testing.T) {
	c, want := start(t, eagerSnapshots(3)), testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	behind := others(c, l.Node)[0]
	testcluster.Close(t, behind)
	commitPastTheLog(t, l, want)
	testcluster.Open(t, behind)
	awaitData(t, want, behind)
	at := commit(t, l, want, testcluster.Fill("after", 1, 10))
	awaitData(t, want, behind)

	// What it has on disk now is enough to restart from, and to lead.
	testcluster.Close(t, behind)
	testcluster.Open(t, behind)
	must(t, l.Resign(testcluster.Context(t)))
	next := testcluster.Elect(t, behind)
	must(t, behind.State.Data().Diff(want))
	if got := commit(t, next, want, testcluster.Fill("last", 1, 10)); got.Seq != at.Seq+1 {
		t.Fatalf("%v follows %v", got, at)
	}
}

func TestDiskUseStaysBounded(t *testing.T) {
	const commits, size = 1200, 8 << 10
	c, want := start(t, eagerSnapshots(1)), testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	v := voterOf(l.Node)
	for i := range commits {
		commit(t, l, want, testcluster.Fill("same", 1, size))
		if i%recentEntries != 0 {
			continue
		}
		testcluster.Eventually(t, func() error {
			if first, last, err := bounds(v.db); err != nil || last-first > 2*recentEntries {
				return errors.Join(fmt.Errorf("the log holds entries %d to %d", first, last), err)
			}
			return nil
		})
	}
	testcluster.Close(t, l.Node)
	total := 0
	for _, content := range readTree(t, l.Node.Dir) {
		total += len(content)
	}
	if total > commits*size/2 {
		t.Fatalf("%d bytes are on disk after committing %d", total, commits*size)
	}
}

func TestSnapshotWaitsForAsMuchLogAsTheLastOneHeld(t *testing.T) {
	const size = 100 << 10
	f := &fsm{state: testcluster.NewState(), life: t.Context(), growth: seat.Growth{Least: 1}, snapshotDue: make(chan struct{}, 1)}
	f.committed = func(uint64) {}
	apply := func(key string) {
		entry := command(backend.Position{Epoch: 1, Seq: f.position().Seq + 1}, testcluster.NewBatch(testcluster.Fill(key, 1, size)).Chunks()[0])
		entry.Term = 1
		if err := f.Apply(&entry); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 10 {
		apply(fmt.Sprint("key", i))
	}
	_, err := f.Snapshot()
	must(t, err)
	for i := range 10 {
		if len(f.snapshotDue) > 0 {
			t.Fatalf("a snapshot of 10 chunks is due again after %d", i)
		}
		apply("key0")
	}
	if len(f.snapshotDue) == 0 {
		t.Fatal("no snapshot is due")
	}
}

// stopped returns a lone voter that is closed, with a snapshot and a trimmed log on its disk.
func stopped(t *testing.T) (*testcluster.Cluster, *testcluster.Node, testcluster.Data) {
	c, want := start(t, eagerSnapshots(1)), testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	commitPastTheLog(t, l, want)
	commit(t, l, want, testcluster.Group{testcluster.Put("last", "the last value")})
	testcluster.Close(t, l.Node)
	return c, l.Node, want
}

func readTree(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}

func TestDamagedOrForeignDataIsNamedAndLeftUntouched(t *testing.T) {
	c, n, want := stopped(t)
	replace := func(old, with string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(with)) }
	}
	halve := func(b []byte) []byte { return b[:len(b)/2] }
	remove := func([]byte) []byte { return nil }
	for _, tc := range []struct {
		name, file string
		change     func([]byte) []byte
		says       string
	}{
		{"corrupt entry", "log.db", replace("the last value", "the lost value"), "fails its checksum"},
		{"corrupt term", "log.db", replace("CurrentTerm\x00", "CurrentTerm\x01"), "CurrentTerm fails its checksum"},
		{"corrupt name of the vote", "log.db", replace(keyLastVoteTerm, "LastVoteTern"), "unknown key"},
		{"corrupt name of a bucket", "log.db", replace("logs", "lugs"), "bucket"},
		{"truncated log", "log.db", func(b []byte) []byte { return b[:4*os.Getpagesize()] }, "truncated"},
		{"log cut within its header", "log.db", func(b []byte) []byte { return b[:100] }, "log.db is damaged"},
		{"empty log", "log.db", func(b []byte) []byte { return b[:0] }, "empty"},
		{"missing log", "log.db", remove, "log.db"},
		{"truncated mark", "synced", halve, "synced is damaged"},
		{"missing mark", "synced", remove, "synced is damaged"},
		{"corrupt admission", "admission", replace("true", "TRUE"), "admission is damaged"},
		{"missing admission", "admission", remove, "admission is damaged"},
		{"corrupt snapshot", "snapshots/*/state.bin", replace("key1", "kex1"), "snapshots"},
		{"truncated snapshot", "snapshots/*/state.bin", halve, "snapshots"},
		{"missing snapshot", "snapshots/*/state.bin", remove, "snapshots"},
		{"truncated snapshot description", "snapshots/*/meta.json", halve, "snapshots"},
		{"wrong snapshot index", "snapshots/*/meta.json", replace(`"Index":`, `"Index":1`), "meta.json"},
		{"newer format", "identity.json", replace(`"format":2`, `"format":3`), "upgrade kctl"},
		{"another cluster", "identity.json", replace(`"test-`, `"other-`), "belongs to cluster"},
		{"another node", "identity.json", replace(`"node":1`, `"node":2`), "belongs to node 2"},
		{"another quorum", "identity.json", replace(`[1]`, `[1,2,3]`), "cannot change"},
		{"truncated identity", "identity.json", halve, "identity.json is damaged"},
		{"missing identity", "identity.json", remove, "identity.json is missing"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			paths, err := filepath.Glob(filepath.Join(n.Dir, "raft", tc.file))
			must(t, err)
			path := paths[0]
			sound := readTree(t, path)[path]
			defer func() { must(t, os.WriteFile(path, sound, 0o600)) }()
			if changed := tc.change(bytes.Clone(sound)); changed == nil {
				must(t, os.Remove(path))
			} else {
				must(t, os.WriteFile(path, changed, 0o600))
			}
			before := readTree(t, n.Dir)
			wantError(t, n.OpenOn(t.Context(), c.Store), backend.ErrUnusable, tc.says)
			must(t, n.State.Data().Diff(testcluster.Data{}))
			if !cmp.Equal(before, readTree(t, n.Dir), cmp.Comparer(bytes.Equal)) {
				t.Fatal("the files have changed")
			}
		})
	}
	testcluster.Open(t, n)
	must(t, testcluster.Elect(t, n).Node.State.Data().Diff(want))
}

func TestLogWithoutItsSnapshotIsRefused(t *testing.T) {
	c, n, _ := stopped(t)
	must(t, os.RemoveAll(filepath.Join(n.Dir, "raft", "snapshots")))
	wantError(t, n.OpenOn(t.Context(), c.Store), backend.ErrUnusable, "its log starts at")
}

func TestFlippedBitInTheLogIsRefusedOrHarmless(t *testing.T) {
	c, n, want := stopped(t)
	path := filepath.Join(n.Dir, "raft", "log.db")
	sound := readTree(t, n.Dir)
	pageSize, refusals := os.Getpagesize(), 0
	pages := len(bytes.TrimRight(sound[path], "\x00"))/pageSize + 1
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		must(t, os.RemoveAll(n.Dir))
		for name, content := range sound {
			must(t, os.MkdirAll(filepath.Dir(name), 0o700))
			must(t, os.WriteFile(name, content, 0o600))
		}
		// Bolt's own structure is at the start of each page.
		changed, at := bytes.Clone(sound[path]), random.IntN(pages)*pageSize+random.IntN(1<<(4+random.IntN(6)))
		changed[at] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(path, changed, 0o600))
		if err := n.OpenOn(t.Context(), c.Store); err != nil {
			wantError(t, err, backend.ErrUnusable)
			refusals++
			continue
		}
		if err := testcluster.Elect(t, n).Node.State.Data().Diff(want); err != nil {
			t.Fatalf("with byte %d changed: %v", at, err)
		}
		testcluster.Close(t, n)
	}
	if refusals == 0 {
		t.Fatal("no flip hit anything")
	}
}

// The root page holds the inline bucket of values, and the number of the log's first page.
func TestNoFlippedBitInTheRootPageLosesAnEntryOrAValue(t *testing.T) {
	_, n, _ := stopped(t)
	dir := dataDir(filepath.Join(n.Dir, "raft"))
	contents := func() (all string) {
		db, err := openBolt(dir.logPath(), true)
		must(t, err)
		defer db.Close()
		for _, key := range valueKeys() {
			all += fmt.Sprintln(readValue(db, []byte(key)))
		}
		return all + fmt.Sprintln(db.LastIndex())
	}
	db, err := bbolt.Open(dir.logPath(), 0, boltOptions(true))
	must(t, err)
	var root int
	must(t, db.View(func(tx *bbolt.Tx) error {
		root = int(tx.Cursor().Bucket().Root()) * db.Info().PageSize
		return nil
	}))
	must(t, db.Close())
	file, err := os.OpenFile(dir.logPath(), os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	put := func(at int, b byte) {
		_, err := file.WriteAt([]byte{b}, int64(at))
		must(t, err)
	}
	sound, want := readTree(t, n.Dir)[dir.logPath()], contents()
	for at := root; at < root+bytes.Index(sound[root:], []byte("logs"))+len("logs")+bucketHeaderSize; at++ {
		for bit := range 8 {
			put(at, sound[at]^1<<bit)
			if _, err := dir.verifyLog(); err != nil {
				wantError(t, err, backend.ErrUnusable)
			} else if got := contents(); got != want {
				t.Fatalf("with bit %d of byte %d flipped the log holds\n%swant\n%s", bit, at-root, got, want)
			}
		}
		put(at, sound[at])
	}
}

func TestLogThatLostItsEndIsRefusedAlsoAfterACrash(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: calm})
	n := testcluster.Elect(t, c.Controllers...)
	commit(t, n, testcluster.Data{}, testcluster.Fill("key", 1, 10))
	crashed := readTree(t, n.Node.Dir)
	testcluster.Close(t, n.Node)
	for name, content := range crashed {
		must(t, os.WriteFile(name, content, 0o600))
	}
	db, err := openBolt(dataDir(filepath.Join(n.Node.Dir, "raft")).logPath(), false)
	must(t, err)
	_, last, err := bounds(db)
	must(t, errors.Join(err, db.DeleteRange(last, last), db.Close()))
	wantError(t, n.Node.OpenOn(t.Context(), c.Store), backend.ErrUnusable, "though it was synced up to", "--purge")
}

func TestEveryCutOrChangeOfASnapshotInTransitIsRefused(t *testing.T) {
	state := testcluster.NewState()
	must(t, state.Apply(backend.Position{Epoch: 3, Seq: 1}, testcluster.NewBatch(testcluster.Fill("key", 2, 10)).Chunks()[0]))
	at, chunks := state.Snapshot()
	sink := &bufferSink{}
	must(t, (&snapshot{at, chunks}).Persist(sink))
	sound := sink.buffer.Bytes()

	f := &fsm{state: testcluster.NewState()}
	for i := range sound {
		changed := bytes.Clone(sound)
		changed[i] ^= 1
		wantError(t, f.load(bytes.NewReader(changed)), nil)
		wantError(t, f.load(bytes.NewReader(sound[:i])), nil, "truncated")
	}
	if got := f.state.Position(); got != (backend.Position{}) {
		t.Fatalf("a bad snapshot moved the State to %v", got)
	}
	must(t, f.load(bytes.NewReader(sound)))
	if got := f.position(); got != at {
		t.Fatalf("restored %v, want %v", got, at)
	}
}

type bufferSink struct {
	hraft.SnapshotSink
	buffer bytes.Buffer
}

func (s *bufferSink) Write(b []byte) (int, error) { return s.buffer.Write(b) }

func TestSecondUserOfADirectoryIsTurnedAway(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: calm})
	n := c.Controllers[0]
	_, err := c.Store.Open(t.Context(), backend.Node{ID: n.ID, Dir: n.Dir, State: testcluster.NewState()})
	wantError(t, err, nil, "another process is using", n.Dir)
	commit(t, testcluster.Elect(t, n), testcluster.Data{}, testcluster.Fill("key", 1, 10))
}

func TestVoterWhoseTermCannotBeWrittenStopsWithoutAPanic(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: calm})
	l := testcluster.Elect(t, c.Controllers...)
	must(t, l.Resign(testcluster.Context(t)))
	must(t, voterOf(l.Node).db.Close())
	_, err := l.Node.Campaign(testcluster.Context(t))
	wantError(t, err, backend.ErrUnusable, "cannot write the raft log")
}
