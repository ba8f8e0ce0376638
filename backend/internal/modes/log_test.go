package modes

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestLogStaysBoundedThoughEveryTermIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const (
			commits     = 200
			keys        = 10
			commitBytes = 4_000
			stateBytes  = keys * commitBytes
		)
		s := settings(LogMode)
		store := newFakeStore()
		snapshots := 0
		store.onWrite = func(_ context.Context, txn Txn, land func() error) error {
			if txn.Space == Heads {
				snapshots++
			}
			return land()
		}
		nodes := []*Replica{store.open(t, s, testcluster.NewState()), store.open(t, s, testcluster.NewState())}

		want := testcluster.Data{}
		for i := range commits {
			term := store.lead(t, nodes[i%2])
			group := testcluster.Fill(string(rune('a'+i%keys)), 1, commitBytes)
			must(t, term.commit(t.Context(), group))
			want.Apply(group)
			synctest.Wait()
			term.writer.Close()
			if size := store.storedBytes(); size > 4*stateBytes {
				t.Fatalf("after %d commits the store holds %d bytes", i, size)
			}
		}

		must(t, store.read(t, s).Diff(want))
		// SnapshotBytes alone would ask for 80 snapshots.
		const most = commits*commitBytes/stateBytes + 3
		if snapshots > most {
			t.Errorf("took %d snapshots, want at most %d", snapshots, most)
		}
	})
}

func TestCommitsDoNotWaitForASnapshotAndAbandonedOnesAreTrimmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// No manifest ever lands, so each term abandons a snapshot.
		s := settings(LogMode)
		store := newFakeStore()
		store.onWrite = func(ctx context.Context, txn Txn, land func() error) error {
			if txn.Space == Heads {
				<-ctx.Done()
				return ctx.Err()
			}
			return land()
		}
		node := store.open(t, s, testcluster.NewState())

		for range 5 {
			term := store.lead(t, node)
			for range 2 {
				must(t, term.commit(t.Context(), testcluster.Fill("k", 1, 20_000)))
				synctest.Wait()
			}
			term.writer.Close()

			chunks, err := store.List(t.Context(), Snapshots)
			must(t, err)
			if len(chunks) != 1 {
				t.Fatalf("the store holds the chunks %v, want those of one snapshot", chunks)
			}
		}

		if got := store.read(t, s); len(got) != 1 {
			t.Errorf("without a manifest, the log gives %d keys", len(got))
		}
	})
}

func TestHotStandbyLoadsWithOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := settings(LogMode)
		store := newFakeStore()
		state := testcluster.NewState()
		standby := store.open(t, s, state)
		term := store.leadNewNode(t, s)
		must(t, term.commit(t.Context(), testcluster.Fill("k", 30, 100_000)))
		synctest.Wait()
		term.writer.Close()
		synctest.Wait()

		store.reads = 0
		store.lead(t, standby)

		if store.reads != 1 || len(state.Data()) != 30 {
			t.Errorf("Load made %d reads, and left %d keys", store.reads, len(state.Data()))
		}
	})
}

// A failingState refuses every chunk, and counts them.
type failingState struct {
	*testcluster.State
	tries int
}

func (s *failingState) Apply(backend.Position, []byte) error {
	s.tries++
	return errors.New("bad record")
}

func TestStandbyThatCannotApplyNeverLeads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := settings(LogMode)
		store := newFakeStore()
		state := &failingState{State: testcluster.NewState()}
		standby := store.open(t, s, state)
		campaign, cancel := standby.WhileUsable(t.Context())
		defer cancel()

		term := store.leadNewNode(t, s)
		for range 2 {
			must(t, term.commit(t.Context(), testcluster.Fill("k", 1, 1)))
			synctest.Wait()
		}

		<-campaign.Done()
		if err := standby.Err(); !isUnusable(err, "at 1:1: bad record") || state.tries != 1 {
			t.Errorf("after %d tries, got %v", state.tries, err)
		}
	})
}

// A hookedStore calls beforeGet ahead of each Get.
type hookedStore struct {
	Store
	beforeGet func(Space)
}

func (s hookedStore) Get(ctx context.Context, space Space, name string) ([]byte, bool, error) {
	s.beforeGet(space)
	return s.Store.Get(ctx, space, name)
}

func TestSnapshotThatIsReplacedWhileItIsReadIsNotDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := settings(LogMode)
		store := newFakeStore()
		term := store.leadNewNode(t, s)
		want := testcluster.Data{}
		causeSnapshot := func() {
			group := testcluster.Fill("k", 1, 20_000)
			must(t, term.commit(t.Context(), group))
			want.Apply(group)
			synctest.Wait()
		}
		causeSnapshot()

		replaced := false
		replaceOnce := func(space Space) {
			if space == Snapshots && !replaced {
				replaced = true
				causeSnapshot()
			}
		}
		state := testcluster.NewState()
		must(t, Read(t.Context(), hookedStore{Store: store, beforeGet: replaceOnce}, s, state))

		must(t, state.Data().Diff(want))
		if !replaced {
			t.Error("no snapshot was read")
		}
	})
}

func TestEveryFlippedBitOfARecordIsDetected(t *testing.T) {
	sound := encodeValue(backend.Position{Epoch: 3, Seq: 9}, []byte("records"))
	for bit := range 8 * len(sound) {
		flipped := bytes.Clone(sound)
		flipped[bit/8] ^= 1 << (bit % 8)
		truncated := sound[:bit/8]

		for _, value := range [][]byte{flipped, truncated} {
			_, _, err := decodeValue[backend.Position](Log, backend.Entry{Key: "9", Value: value})
			if !isUnusable(err, "log/9") {
				t.Fatalf("bit %d: got %v", bit, err)
			}
		}
	}
}

func TestLargeAppendTakesTwoRoundTripsAndOneThatFailsIsWrittenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const (
			roundTrip  = time.Second
			valueBytes = backend.MaxChunkBytes * 2 / 3 // Each value takes a chunk of its own.
		)
		s := settings(LogMode)
		s.Limits.Ops = 1
		s.SnapshotBytes = 1 << 40
		store := newFakeStore()
		standby := testcluster.NewState()
		store.open(t, s, standby)
		term := store.leadNewNode(t, s)
		first := testcluster.Fill("first", 1, 10)
		must(t, term.commit(t.Context(), first))

		refuseTailMoves := true
		store.onWrite = func(_ context.Context, txn Txn, land func() error) error {
			time.Sleep(roundTrip)
			if refuseTailMoves && txn.Tail != nil {
				return errFull
			}
			return land()
		}
		if err := term.commit(t.Context(), testcluster.Fill("lost", 8, valueBytes)); err == nil {
			t.Fatal("the commit did not fail")
		}

		refuseTailMoves = false
		large := testcluster.Fill("large", 8, valueBytes)
		began := time.Now()
		must(t, term.commit(t.Context(), large))
		if took := time.Since(began); took != 2*roundTrip {
			t.Errorf("it took %v round trips", took.Seconds())
		}

		want := testcluster.Data{}
		want.Apply(first, large)
		synctest.Wait()
		must(t, store.read(t, s).Diff(want))
		must(t, standby.Data().Diff(want))
	})
}
