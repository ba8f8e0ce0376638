package raft

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/bbolt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// stoppedVoter returns a lone voter that is closed, with a snapshot and a trimmed log on its disk, and its data.
func stoppedVoter(t *testing.T) (*testcluster.Cluster, *testcluster.Node, testcluster.Data) {
	c := start(t, frequentSnapshots(1))
	l := testcluster.Elect(t, c.Controllers...)
	want := testcluster.Data{}
	commitPastTheLog(t, l, want)
	commit(t, l, want, testcluster.Group{testcluster.Put("last", "the last value")})
	testcluster.Close(t, l.Node)
	return c, l.Node, want
}

func dataDirOf(n *testcluster.Node) dataDir { return dataDir(filepath.Join(n.Dir, "raft")) }

// readTree returns the content of every file under a directory, by path.
func readTree(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		files[path], err = os.ReadFile(path)
		return err
	})
	must(t, err)
	return files
}

func writeTree(t *testing.T, files map[string][]byte) {
	for path, content := range files {
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, content, 0o600))
	}
}

// A change makes a file's new content from its old. A result of nil removes the file.
type change func([]byte) []byte

func replace(old, with string) change {
	return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(with)) }
}

func keepFirst(n int) change {
	return func(b []byte) []byte { return b[:n] }
}

func halve(b []byte) []byte { return b[:len(b)/2] }

func remove([]byte) []byte { return nil }

func TestDamagedOrForeignDataIsNamedAndLeftUntouched(t *testing.T) {
	c, n, want := stoppedVoter(t)
	corruptTerm := replace("CurrentTerm\x00", "CurrentTerm\x01")
	for name, tc := range map[string]struct {
		file   string
		change change
		says   string
	}{
		"corrupt entry":                  {"log.db", replace("the last value", "the lost value"), "fails its checksum"},
		"corrupt term":                   {"log.db", corruptTerm, "CurrentTerm fails its checksum"},
		"corrupt name of the vote":       {"log.db", replace(keyLastVoteTerm, "LastVoteTern"), "unknown key"},
		"corrupt name of a bucket":       {"log.db", replace("logs", "lugs"), "bucket"},
		"truncated log":                  {"log.db", keepFirst(4 * os.Getpagesize()), "truncated"},
		"log cut within its header":      {"log.db", keepFirst(100), "log.db is damaged"},
		"empty log":                      {"log.db", keepFirst(0), "empty"},
		"missing log":                    {"log.db", remove, "log.db"},
		"truncated mark":                 {"synced", halve, "synced is damaged"},
		"missing mark":                   {"synced", remove, "synced is damaged"},
		"corrupt admission":              {"admission", replace("true", "TRUE"), "admission is damaged"},
		"missing admission":              {"admission", remove, "admission is damaged"},
		"corrupt snapshot":               {"snapshots/*/state.bin", replace("key1", "kex1"), "snapshots"},
		"truncated snapshot":             {"snapshots/*/state.bin", halve, "snapshots"},
		"missing snapshot":               {"snapshots/*/state.bin", remove, "snapshots"},
		"truncated snapshot description": {"snapshots/*/meta.json", halve, "snapshots"},
		"wrong snapshot index":           {"snapshots/*/meta.json", replace(`"Index":`, `"Index":1`), "meta.json"},
		"newer format":                   {"identity.json", replace(`"format":2`, `"format":3`), "upgrade kctl"},
		"another cluster":                {"identity.json", replace(`"test-`, `"other-`), "belongs to cluster"},
		"another node":                   {"identity.json", replace(`"node":1`, `"node":2`), "belongs to node 2"},
		"another quorum":                 {"identity.json", replace(`[1]`, `[1,2,3]`), "cannot change"},
		"truncated identity":             {"identity.json", halve, "identity.json is damaged"},
		"missing identity":               {"identity.json", remove, "identity.json is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			paths, err := filepath.Glob(filepath.Join(n.Dir, "raft", tc.file))
			must(t, err)
			path := paths[0]
			sound, err := os.ReadFile(path)
			must(t, err)
			defer writeTree(t, map[string][]byte{path: sound})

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

	// With every file put back, the voter has all its data.
	testcluster.Open(t, n)
	testcluster.Elect(t, n)
	must(t, n.State.Data().Diff(want))
}

func TestLogWithoutItsSnapshotIsRefused(t *testing.T) {
	c, n, _ := stoppedVoter(t)
	must(t, os.RemoveAll(dataDirOf(n).snapshotsPath()))
	wantError(t, n.OpenOn(t.Context(), c.Store), backend.ErrUnusable, "its log starts at")
}

func TestFlippedBitInTheLogIsRefusedOrHarmless(t *testing.T) {
	c, n, want := stoppedVoter(t)
	path := dataDirOf(n).logPath()
	sound := readTree(t, n.Dir)
	pageSize := os.Getpagesize()
	pages := len(bytes.TrimRight(sound[path], "\x00"))/pageSize + 1
	random := rand.New(rand.NewPCG(1, 2))

	refusals := 0
	for range 150 {
		must(t, os.RemoveAll(n.Dir))
		writeTree(t, sound)

		// Bolt's own structure is at the start of each page, so the flips are within its first 16 to 512 bytes.
		page := random.IntN(pages)
		span := 16 << random.IntN(6)
		at := page*pageSize + random.IntN(span)
		changed := bytes.Clone(sound[path])
		changed[at] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(path, changed, 0o600))

		if err := n.OpenOn(t.Context(), c.Store); err != nil {
			wantError(t, err, backend.ErrUnusable)
			refusals++
			continue
		}
		testcluster.Elect(t, n)
		if err := n.State.Data().Diff(want); err != nil {
			t.Fatalf("with byte %d changed: %v", at, err)
		}
		testcluster.Close(t, n)
	}
	if refusals == 0 {
		t.Fatal("no flip hit anything")
	}
}

// rootPageOffset returns where in a log's file its root page begins.
func rootPageOffset(t *testing.T, dir dataDir) int {
	db, err := bbolt.Open(dir.logPath(), 0, readOnlyOptions())
	must(t, err)
	defer db.Close()
	var offset int
	must(t, db.View(func(tx *bbolt.Tx) error {
		offset = int(tx.Cursor().Bucket().Root()) * db.Info().PageSize
		return nil
	}))
	return offset
}

// describeLog returns a log's values and its last index, as text.
func describeLog(t *testing.T, dir dataDir) string {
	db, err := openBolt(dir.logPath(), readOnlyOptions())
	must(t, err)
	defer db.Close()
	var text string
	for _, key := range valueKeys() {
		text += fmt.Sprintln(readValue(db, []byte(key)))
	}
	return text + fmt.Sprintln(db.LastIndex())
}

// The root page holds the inline bucket of values, and the number of the log's first page.
func TestNoFlippedBitInTheRootPageLosesAnEntryOrAValue(t *testing.T) {
	_, n, _ := stoppedVoter(t)
	dir := dataDirOf(n)
	want := describeLog(t, dir)
	sound, err := os.ReadFile(dir.logPath())
	must(t, err)
	// The part of the page that is in use ends with the header of the bucket "logs".
	root := rootPageOffset(t, dir)
	end := root + bytes.Index(sound[root:], []byte("logs")) + len("logs") + bucketHeaderSize

	file, err := os.OpenFile(dir.logPath(), os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	setByte := func(at int, b byte) {
		_, err := file.WriteAt([]byte{b}, int64(at))
		must(t, err)
	}

	for at := root; at < end; at++ {
		for bit := range 8 {
			setByte(at, sound[at]^(1<<bit))
			if _, err := dir.verifyLog(); err != nil {
				wantError(t, err, backend.ErrUnusable)
				continue
			}
			if got := describeLog(t, dir); got != want {
				t.Fatalf("with bit %d of byte %d flipped the log holds\n%swant\n%s", bit, at-root, got, want)
			}
		}
		setByte(at, sound[at])
	}
}

func TestLogThatLostItsEndIsRefusedAlsoAfterACrash(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: longTimeout})
	n := c.Controllers[0]
	commit(t, testcluster.Elect(t, n), testcluster.Data{}, testcluster.Fill("key", 1, 10))

	// The files of a running voter are what a crash would leave.
	crashed := readTree(t, n.Dir)
	testcluster.Close(t, n)
	writeTree(t, crashed)

	db, err := openBolt(dataDirOf(n).logPath(), readWriteOptions())
	must(t, err)
	last, err := db.LastIndex()
	must(t, err)
	must(t, db.DeleteRange(last, last))
	must(t, db.Close())

	wantError(t, n.OpenOn(t.Context(), c.Store), backend.ErrUnusable, "though it was synced up to", "--purge")
}
