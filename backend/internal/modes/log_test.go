package modes

import (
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
		const stateBytes, commitBytes = 40_000, 4_000
		f, s, want := newFake(), settings(LogMode), testcluster.Data{}
		snapshots := 0
		f.onWrite = func(_ context.Context, txn Txn, land func() error) error {
			if txn.Space == Heads {
				snapshots++
			}
			return land()
		}
		nodes := []*Replica{f.open(t, s, testcluster.NewState()), f.open(t, s, testcluster.NewState())}
		for i := range 200 {
			term, group := f.lead(t, nodes[i%2]), testcluster.Fill(string(rune('a'+i%10)), 1, commitBytes)
			must(t, term.commit(t.Context(), group))
			want.Apply(group)
			synctest.Wait()
			term.Close()
			if size := f.bytes(); size > 4*stateBytes {
				t.Fatalf("after %d commits the store holds %d bytes", i, size)
			}
		}
		must(t, f.read(t, s).Diff(want))
		// The setting alone would ask for 80.
		if most := 200*commitBytes/stateBytes + 3; snapshots > most {
			t.Errorf("took %d snapshots, want at most %d", snapshots, most)
		}
	})
}

func TestCommitsDoNotWaitForASnapshotAndAbandonedOnesAreSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s := newFake(), settings(LogMode)
		f.onWrite = func(ctx context.Context, txn Txn, land func() error) error {
			if txn.Space == Heads {
				<-ctx.Done()
				return ctx.Err()
			}
			return land()
		}
		r := f.open(t, s, testcluster.NewState())
		for range 5 {
			term := f.lead(t, r)
			for range 2 {
				must(t, term.commit(t.Context(), testcluster.Fill("k", 1, 20_000)))
				synctest.Wait()
			}
			term.Close()
			if chunks, _ := f.List(t.Context(), Snapshots); len(chunks) != 1 {
				t.Fatalf("the store holds the chunks %v, want those of one try", chunks)
			}
		}
		if got := f.read(t, s); len(got) != 1 {
			t.Errorf("without a manifest, the log gives %d keys", len(got))
		}
	})
}

func TestHotStandbyLoadsWithOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s, state := newFake(), settings(LogMode), testcluster.NewState()
		standby, term := f.open(t, s, state), f.lead(t, f.open(t, s, testcluster.NewState()))
		must(t, term.commit(t.Context(), testcluster.Fill("k", 30, 100_000)))
		synctest.Wait()
		term.Close()
		synctest.Wait()
		f.reads = 0
		f.lead(t, standby)
		if f.reads != 1 || len(state.Data()) != 30 {
			t.Errorf("Load made %d reads, and left %d keys", f.reads, len(state.Data()))
		}
	})
}

// hookedState calls before ahead of each Apply.
type hookedState struct {
	*testcluster.State
	before func() error
}

func (s hookedState) Apply(at backend.Position, chunk []byte) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.State.Apply(at, chunk)
}

func TestStandbyThatCannotApplyNeverLeads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s, tries := newFake(), settings(LogMode), 0
		standby := f.open(t, s, hookedState{testcluster.NewState(), func() error { tries++; return errors.New("bad record") }})
		campaign, cancel := standby.Guard(t.Context())
		defer cancel()
		term := f.lead(t, f.open(t, s, testcluster.NewState()))
		for range 2 {
			must(t, term.commit(t.Context(), testcluster.Fill("k", 1, 1)))
			synctest.Wait()
		}
		<-campaign.Done()
		if err := standby.Err(); !errors.Is(err, backend.ErrUnusable) || !says(err, "at 1:1: bad record") || tries != 1 {
			t.Errorf("after %d tries, got %v", tries, err)
		}
	})
}

// hookedStore calls before ahead of each Get.
type hookedStore struct {
	*fake
	before func(Space)
}

func (s hookedStore) Get(ctx context.Context, space Space, name string) ([]byte, bool, error) {
	s.before(space)
	return s.fake.Get(ctx, space, name)
}

func TestSnapshotThatIsReplacedWhileItIsReadIsNotDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s, want := newFake(), settings(LogMode), testcluster.Data{}
		term := f.lead(t, f.open(t, s, testcluster.NewState()))
		rewrite := func() {
			group := testcluster.Fill("k", 1, 20_000)
			must(t, term.commit(t.Context(), group))
			want.Apply(group)
			synctest.Wait()
		}
		rewrite()
		replaced, state := false, testcluster.NewState()
		must(t, Read(t.Context(), hookedStore{f, func(space Space) {
			if space == Snapshots && !replaced {
				replaced = true
				rewrite()
			}
		}}, s, state))
		must(t, state.Data().Diff(want))
		if !replaced {
			t.Error("no snapshot was read")
		}
	})
}

func TestEveryFlippedBitOfARecordIsDetected(t *testing.T) {
	value := seal(backend.Position{Epoch: 3, Seq: 9}, []byte("records"))
	for bit := range 8 * len(value) {
		value[bit/8] ^= 1 << (bit % 8)
		for _, harmed := range [][]byte{value, value[:bit/8]} {
			if _, _, err := unseal[backend.Position](Log, backend.Entry{Key: "9", Value: harmed}); !errors.Is(err, backend.ErrUnusable) || !says(err, "log/9") {
				t.Fatalf("bit %d: got %v", bit, err)
			}
		}
		value[bit/8] ^= 1 << (bit % 8)
	}
}

func TestLargeAppendTakesTwoRoundTripsAndOneThatFailsIsWrittenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, s := newFake(), settings(LogMode)
		s.Ops, s.SnapshotBytes = 1, 1<<40
		standby, want := testcluster.NewState(), testcluster.Data{}
		f.open(t, s, standby)
		term := f.lead(t, f.open(t, s, testcluster.NewState()))
		first, large := testcluster.Fill("first", 1, 10), testcluster.Fill("large", 8, backend.MaxChunkBytes*2/3)
		must(t, term.commit(t.Context(), first))

		full := true
		f.onWrite = func(_ context.Context, txn Txn, land func() error) error {
			if time.Sleep(time.Second); full && txn.Tail != nil {
				return errFull
			}
			return land()
		}
		if term.commit(t.Context(), testcluster.Fill("lost", 8, backend.MaxChunkBytes*2/3)) == nil {
			t.Fatal("the commit did not fail")
		}
		full = false
		began := time.Now()
		if must(t, term.commit(t.Context(), large)); time.Since(began) != 2*time.Second {
			t.Errorf("it took %v round trips", time.Since(began).Seconds())
		}
		want.Apply(append(first, large...))
		synctest.Wait()
		must(t, errors.Join(f.read(t, s).Diff(want), standby.Data().Diff(want)))
	})
}
