package modes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestGroupsLandInOrderWithinTheLimits(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		s := settings(Batched)
		s.Ops, s.Bytes, s.InFlight = rapid.IntRange(1, 6).Draw(rt, "ops"), rapid.IntRange(3, 20).Draw(rt, "bytes"), rapid.IntRange(1, 4).Draw(rt, "in flight")
		delays := rapid.SliceOfN(rapid.IntRange(0, 9), 7, 7).Draw(rt, "delays")
		// Each value is the number of its group.
		var groups []testcluster.Group
		var waiting []int
		for g, keys := range rapid.SliceOfN(rapid.SliceOfDistinct(rapid.IntRange(0, 9), rapid.ID), 0, 6).Draw(rt, "keys") {
			groups, waiting = append(groups, nil), append(waiting, len(keys))
			for _, key := range keys {
				groups[g] = append(groups[g], backend.Entry{Key: fmt.Sprint("k", key), Value: []byte{byte(g)}})
			}
		}
		var problems []error
		synctest.Test(t, func(t *testing.T) {
			f, want := newFake(), testcluster.Data{}
			var mu sync.Mutex
			var sent, inFlight int
			f.onWrite = func(_ context.Context, txn Txn, land func() error) error {
				mu.Lock()
				sent, inFlight = sent+1, inFlight+1
				keys, own := map[string]bool{}, make([]int, len(groups))
				for _, op := range txn.Ops {
					keys[op.Key] = true
					own[op.Value[0]]++
				}
				if n := len(txn.Ops); n > s.Ops || 3*n > s.Bytes || len(keys) != n || inFlight > s.InFlight {
					problems = append(problems, fmt.Errorf("%v breaks a limit, with %d in flight", txn.Ops, inFlight))
				}
				for g := range int(txn.Ops[len(txn.Ops)-1].Value[0]) {
					if waiting[g] > own[g] {
						problems = append(problems, fmt.Errorf("%v started before group %d had landed", txn.Ops, g))
					}
				}
				delay := time.Duration(delays[sent%len(delays)])
				mu.Unlock()
				time.Sleep(delay) // on the bubble's clock, to reorder replies
				mu.Lock()
				defer mu.Unlock()
				inFlight--
				for g, n := range own {
					waiting[g] -= n
				}
				return land()
			}
			want.Apply(groups...)
			err := f.lead(t, f.open(t, s, testcluster.NewState())).commit(t.Context(), groups...)
			problems = append(problems, err, f.read(t, s).Diff(want))
		})
		if err := errors.Join(problems...); err != nil {
			rt.Fatal(err)
		}
	})
}

func TestModesAndOptionsSetTheRequestsInFlight(t *testing.T) {
	for _, c := range []struct {
		config         backend.Config
		inFlight, txns int32
	}{
		{backend.Config{Mode: Classic}, 10, 40},
		{backend.Config{Mode: Batched}, 3, 10},
		{backend.Config{Mode: Classic, Options: backend.Options{InFlightKey: "1"}}, 1, 40},
		{backend.Config{Mode: Batched, Options: backend.Options{BatchSizeKey: "20"}}, 2, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, err := Configure(c.config, settings(Batched).Limits)
			must(t, err)
			f, release, done := newFake(), make(chan struct{}), make(chan error)
			var txns atomic.Int32
			f.onWrite = func(_ context.Context, _ Txn, land func() error) error {
				txns.Add(1)
				<-release
				return land()
			}
			term := f.lead(t, f.open(t, s, testcluster.NewState()))
			go func() { done <- term.commit(t.Context(), testcluster.Fill("k", 40, 1)) }()
			synctest.Wait()
			inFlight := txns.Load()
			close(release)
			must(t, <-done)
			if inFlight != c.inFlight || txns.Load() != c.txns {
				t.Errorf("%+v: got %d in flight and %d txns", c, inFlight, txns.Load())
			}
		})
	}
}

type rereader struct {
	backend.Batch
	untimed bool
}

func (rereader) Rereads() []string { return []string{"a", "b", "c"} }
func (r rereader) Untimed() bool   { return r.untimed }

func TestClassicRereadsBeforeItWritesUnlessNobodyTimesIt(t *testing.T) {
	s, err := Configure(backend.Config{Mode: Classic}, settings(Batched).Limits)
	must(t, err)
	for untimed, want := range map[bool]struct{ reads, txns int }{false: {3, 40}, true: {0, 10}} {
		f := newFake()
		term := f.lead(t, f.open(t, s, testcluster.NewState()))
		var txns atomic.Int32
		f.reads, f.onWrite = 0, func(_ context.Context, _ Txn, land func() error) error {
			if txns.Add(1); f.reads != want.reads {
				t.Errorf("untimed %t: a write came after %d reads", untimed, f.reads)
			}
			return land()
		}
		_, err := term.Commit(t.Context(), rereader{testcluster.NewBatch(testcluster.Fill("k", 40, 1)), untimed})
		if must(t, err); int(txns.Load()) != want.txns {
			t.Errorf("untimed %t: got %d txns", untimed, txns.Load())
		}
	}
}

func TestFailedCommitIsOfExactlyOneKind(t *testing.T) {
	kinds := []error{backend.ErrFenced, backend.ErrNotApplied, backend.ErrUnknownOutcome}
	for name, c := range map[string]struct {
		landed     int // txns before the failure
		fail, want error
	}{
		"Fenced":              {0, backend.ErrFenced, backend.ErrFenced},
		"Refused":             {0, errFull, backend.ErrNotApplied},
		"Unexplained":         {0, errors.New("what"), backend.ErrUnknownOutcome},
		"FencedPartway":       {1, backend.ErrFenced, backend.ErrUnknownOutcome},
		"RefusedPartway":      {1, errFull, backend.ErrUnknownOutcome},
		"SilentUntilTheEnd":   {0, errLostReply, backend.ErrUnknownOutcome},
		"UnsentUntilTheEnd":   {0, errors.Join(ErrTransient, backend.ErrNotApplied), backend.ErrNotApplied},
		"CancelledAsIfFenced": {0, nil, backend.ErrUnknownOutcome},
	} {
		for _, mode := range []string{Batched, LogMode} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f, s, state := newFake(), settings(mode), testcluster.NewState()
					s.InFlight = 1
					ctx, cancel := context.WithCancelCause(t.Context())
					defer cancel(nil)
					landed := 0
					f.onWrite = func(ctx context.Context, _ Txn, land func() error) error {
						switch landed++; {
						case landed <= c.landed:
							return land()
						case c.fail == nil:
							cancel(backend.ErrFenced)
							return context.Cause(ctx)
						}
						return c.fail
					}
					term := f.lead(t, f.open(t, s, state))
					defer time.AfterFunc(time.Second, func() { close(term.done) }).Stop()
					err := term.commit(ctx, testcluster.Fill("k", 2, testcluster.MaxValueBytes))
					for _, kind := range kinds {
						if errors.Is(err, kind) != errors.Is(c.want, kind) {
							t.Fatalf("got %q, want only %q", err, c.want)
						}
					}
					// Only a log has a prefix that is safe to show.
					if applied := len(state.Data()); mode == LogMode && applied != c.landed || mode == Batched && applied != 0 {
						t.Errorf("the State has %d keys", applied)
					}
				})
			})
		}
	}
}

func TestLostReplyNeitherEndsTheTermNorLandsTwice(t *testing.T) {
	for _, mode := range []string{Batched, LogMode} {
		for _, early := range []bool{true, false} {
			t.Run(fmt.Sprint(mode, "/landed=", early), func(t *testing.T) {
				f, s := newFake(), settings(mode)
				var late func() error
				f.onWrite = func(_ context.Context, _ Txn, land func() error) error {
					if late != nil {
						return land()
					}
					if late = land; early {
						_ = land()
					}
					return errLostReply
				}
				term := f.lead(t, f.open(t, s, testcluster.NewState()))
				must(t, term.commit(t.Context(), testcluster.Group{testcluster.Put("k", "old")}))
				at, err := term.Commit(t.Context(), testcluster.NewBatch(testcluster.Group{testcluster.Put("k", "new")}))
				must(t, err)
				_ = late()
				must(t, f.read(t, s).Diff(testcluster.Data{"k": []byte("new")}))
				if at.Seq != 2 {
					t.Errorf("the second commit is at %v", at)
				}
			})
		}
	}
}
