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
		s.Limits.Ops = rapid.IntRange(1, 6).Draw(rt, "ops")
		s.Limits.Bytes = rapid.IntRange(3, 20).Draw(rt, "bytes")
		s.Limits.InFlight = rapid.IntRange(1, 4).Draw(rt, "in flight")
		groups := drawGroups(rt)
		checker := &orderChecker{
			limits: s.Limits,
			delays: rapid.SliceOfN(rapid.IntRange(0, 9), 7, 7).Draw(rt, "delays"),
		}
		for _, group := range groups {
			checker.unlanded = append(checker.unlanded, len(group))
		}
		want := testcluster.Data{}
		want.Apply(groups...)

		var commitErr, difference error
		synctest.Test(t, func(t *testing.T) {
			store := newFakeStore()
			store.onWrite = checker.onWrite
			commitErr = store.leadNewNode(t, s).commit(t.Context(), groups...)
			difference = store.read(t, s).Diff(want)
		})

		if err := errors.Join(append(checker.problems, commitErr, difference)...); err != nil {
			rt.Fatal(err)
		}
	})
}

// drawGroups returns groups of entries of three bytes. Each value is the number of its group.
func drawGroups(rt *rapid.T) []testcluster.Group {
	keysOfAGroup := rapid.SliceOfDistinct(rapid.IntRange(0, 9), rapid.ID)
	var groups []testcluster.Group
	for number, keys := range rapid.SliceOfN(keysOfAGroup, 0, 6).Draw(rt, "keys") {
		var group testcluster.Group
		for _, key := range keys {
			group = append(group, backend.Entry{Key: fmt.Sprint("k", key), Value: []byte{byte(number)}})
		}
		groups = append(groups, group)
	}
	return groups
}

// An orderChecker delays the Txns of groups from drawGroups, so that their replies are reordered.
// It notes each Txn that breaks a limit or overtakes an earlier group.
type orderChecker struct {
	limits Limits
	delays []int

	mu       sync.Mutex
	sent     int
	inFlight int
	unlanded []int // how many entries each group has yet to land
	problems []error
}

func (c *orderChecker) onWrite(_ context.Context, txn Txn, land func() error) error {
	time.Sleep(c.begin(txn)) // This is on synctest's clock.

	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight--
	for _, op := range txn.Ops {
		c.unlanded[op.Value[0]]--
	}
	return land()
}

// begin checks a Txn that has just been sent, and returns how long to delay it.
func (c *orderChecker) begin(txn Txn) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent++
	c.inFlight++

	keys := map[string]bool{}
	opsOfGroup := make([]int, len(c.unlanded))
	for _, op := range txn.Ops {
		keys[op.Key] = true
		opsOfGroup[op.Value[0]]++
	}

	ops := len(txn.Ops)
	tooLarge := ops > c.limits.Ops || 3*ops > c.limits.Bytes
	if tooLarge || len(keys) != ops || c.inFlight > c.limits.InFlight {
		c.problems = append(c.problems, fmt.Errorf("%v breaks a limit, with %d in flight", txn.Ops, c.inFlight))
	}
	lastGroup := int(txn.Ops[ops-1].Value[0])
	for group := range lastGroup {
		if c.unlanded[group] > opsOfGroup[group] {
			c.problems = append(c.problems, fmt.Errorf("%v started before group %d had landed", txn.Ops, group))
		}
	}
	return time.Duration(c.delays[c.sent%len(c.delays)])
}

func TestModesAndOptionsSetTheRequestsInFlight(t *testing.T) {
	cases := []struct {
		mode           string
		options        backend.Options
		inFlight, txns int32
	}{
		{mode: Classic, inFlight: 10, txns: 40},
		{mode: Batched, inFlight: 3, txns: 10},
		{mode: Classic, options: backend.Options{InFlightKey: "1"}, inFlight: 1, txns: 40},
		{mode: Batched, options: backend.Options{BatchSizeKey: "20"}, inFlight: 2, txns: 2},
	}
	for _, c := range cases {
		synctest.Test(t, func(t *testing.T) {
			s, err := Configure(backend.Config{Mode: c.mode, Options: c.options}, smallLimits())
			must(t, err)
			store := newFakeStore()
			release := make(chan struct{})
			var txns atomic.Int32
			store.onWrite = func(_ context.Context, _ Txn, land func() error) error {
				txns.Add(1)
				<-release
				return land()
			}
			term := store.leadNewNode(t, s)

			committed := make(chan error)
			go func() { committed <- term.commit(t.Context(), testcluster.Fill("k", 40, 1)) }()
			synctest.Wait()
			inFlight := txns.Load()
			close(release)
			must(t, <-committed)

			if inFlight != c.inFlight || txns.Load() != c.txns {
				t.Errorf("%+v: got %d in flight and %d txns", c, inFlight, txns.Load())
			}
		})
	}
}

// A failingCommit is a commit of two Txns, which the store fails.
type failingCommit struct {
	landed int   // how many Txns land before the failure
	fail   error // what the rest return; if nil, the commit's context is cancelled with ErrFenced as its cause
	want   error
}

func TestFailedCommitIsOfExactlyOneKind(t *testing.T) {
	unsent := errors.Join(ErrTransient, backend.ErrNotApplied)
	cases := map[string]failingCommit{
		"Fenced":              {fail: backend.ErrFenced, want: backend.ErrFenced},
		"Refused":             {fail: errFull, want: backend.ErrNotApplied},
		"Unexplained":         {fail: errors.New("what"), want: backend.ErrUnknownOutcome},
		"FencedPartway":       {landed: 1, fail: backend.ErrFenced, want: backend.ErrUnknownOutcome},
		"RefusedPartway":      {landed: 1, fail: errFull, want: backend.ErrUnknownOutcome},
		"SilentUntilTheEnd":   {fail: errLostReply, want: backend.ErrUnknownOutcome},
		"UnsentUntilTheEnd":   {fail: unsent, want: backend.ErrNotApplied},
		"CancelledAsIfFenced": {want: backend.ErrUnknownOutcome},
	}
	for name, c := range cases {
		for _, mode := range []string{Batched, LogMode} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { c.check(t, mode) })
			})
		}
	}
}

func (c failingCommit) check(t *testing.T, mode string) {
	s := settings(mode)
	s.Limits.InFlight = 1
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)

	store := newFakeStore()
	sent := 0
	store.onWrite = func(ctx context.Context, _ Txn, land func() error) error {
		sent++
		switch {
		case sent <= c.landed:
			return land()
		case c.fail == nil:
			cancel(backend.ErrFenced)
			return context.Cause(ctx)
		}
		return c.fail
	}
	state := testcluster.NewState()
	term := store.lead(t, store.open(t, s, state))
	endOfTerm := time.AfterFunc(time.Second, func() { close(term.done) })
	defer endOfTerm.Stop()

	err := term.commit(ctx, testcluster.Fill("k", 2, testcluster.MaxValueBytes))

	for _, kind := range []error{backend.ErrFenced, backend.ErrNotApplied, backend.ErrUnknownOutcome} {
		if errors.Is(err, kind) != errors.Is(c.want, kind) {
			t.Fatalf("got %q, want only %q", err, c.want)
		}
	}
	// Only in a log is the part that landed safe to show.
	wantKeys := 0
	if mode == LogMode {
		wantKeys = c.landed
	}
	if keys := len(state.Data()); keys != wantKeys {
		t.Errorf("the State has %d keys, want %d", keys, wantKeys)
	}
}

func TestLostReplyNeitherEndsTheTermNorLandsTwice(t *testing.T) {
	for _, mode := range []string{Batched, LogMode} {
		for _, landsAtOnce := range []bool{true, false} {
			t.Run(fmt.Sprint(mode, "/landed=", landsAtOnce), func(t *testing.T) {
				// The first write loses its reply, and a copy of it arrives after a newer write.
				store := newFakeStore()
				var landFirstWrite func() error
				store.onWrite = func(_ context.Context, _ Txn, land func() error) error {
					if landFirstWrite != nil {
						return land()
					}
					landFirstWrite = land
					if landsAtOnce {
						_ = land()
					}
					return errLostReply
				}
				s := settings(mode)
				term := store.leadNewNode(t, s)

				must(t, term.commit(t.Context(), testcluster.Group{testcluster.Put("k", "old")}))
				newer := testcluster.NewBatch(testcluster.Group{testcluster.Put("k", "new")})
				at, err := term.writer.Commit(t.Context(), newer)
				must(t, err)
				_ = landFirstWrite()

				must(t, store.read(t, s).Diff(testcluster.Data{"k": []byte("new")}))
				if at.Seq != 2 {
					t.Errorf("the second commit is at %v", at)
				}
			})
		}
	}
}
