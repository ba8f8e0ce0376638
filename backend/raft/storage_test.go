package raft

import (
	"bytes"
	"fmt"
	"testing"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func frequentSnapshots(voters int) testcluster.Config {
	options := backend.Options{"snapshot_bytes": "65536"}
	return testcluster.Config{Quorum: voters, FailureTimeout: longTimeout, Options: options}
}

func TestFarBehindVoterCatchesUpFromASnapshot(t *testing.T) {
	c := start(t, frequentSnapshots(3))
	want := testcluster.Data{}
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
	c := start(t, frequentSnapshots(1))
	want := testcluster.Data{}
	l := testcluster.Elect(t, c.Controllers...)
	v := voterOf(l.Node)
	for i := range commits {
		commit(t, l, want, testcluster.Fill("same", 1, size))
		if i%recentEntries != 0 {
			continue
		}
		testcluster.Eventually(t, func() error {
			first, last, err := indexRange(v.db)
			if err != nil {
				return err
			}
			if last-first > 2*recentEntries {
				return fmt.Errorf("the log holds entries %d to %d", first, last)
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
	f := &fsm{
		state:       testcluster.NewState(),
		lifetime:    t.Context(),
		onCommit:    func(uint64) {},
		snapshots:   quorum.SnapshotSchedule{MinBytes: 1},
		snapshotDue: make(chan struct{}, 1),
	}
	apply := func(key string) {
		chunk := testcluster.NewBatch(testcluster.Fill(key, 1, size)).Chunks()[0]
		entry := chunkEntry(backend.Position{Epoch: 1, Seq: f.position().Seq + 1}, chunk)
		entry.Term = 1
		must(t, f.apply(&entry))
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

func TestEveryCutOrChangeOfASnapshotInTransitIsRefused(t *testing.T) {
	state := testcluster.NewState()
	chunk := testcluster.NewBatch(testcluster.Fill("key", 2, 10)).Chunks()[0]
	must(t, state.Apply(backend.Position{Epoch: 3, Seq: 1}, chunk))
	at, chunks := state.Snapshot()
	sink := &bufferSink{}
	taken := &snapshot{at: at, chunks: chunks}
	must(t, taken.Persist(sink))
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
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: longTimeout})
	n := c.Controllers[0]
	_, err := c.Store.Open(t.Context(), backend.Node{ID: n.ID, Dir: n.Dir, State: testcluster.NewState()})
	wantError(t, err, nil, "another process is using", n.Dir)
	commit(t, testcluster.Elect(t, n), testcluster.Data{}, testcluster.Fill("key", 1, 10))
}

func TestVoterWhoseTermCannotBeWrittenStopsWithoutAPanic(t *testing.T) {
	c := start(t, testcluster.Config{Quorum: 1, FailureTimeout: longTimeout})
	l := testcluster.Elect(t, c.Controllers...)
	must(t, l.Resign(testcluster.Context(t)))
	must(t, voterOf(l.Node).db.Close())
	_, err := l.Node.Campaign(testcluster.Context(t))
	wantError(t, err, backend.ErrUnusable, "cannot write the raft log")
}
