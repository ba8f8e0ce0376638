package memstore_test

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/internal/testing/memstore"
)

func TestConformance(t *testing.T) {
	backendtest.Run(t, new(memstore.Driver), backendtest.WithFailureTimeout(50*time.Millisecond))
}

// letters is a batch of one-letter keys. Each string is one group, and one chunk.
type letters []string

func (b letters) Chunks() [][]byte {
	var chunks [][]byte
	for _, group := range b {
		chunks = append(chunks, []byte(group))
	}
	return chunks
}

func (b letters) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	var groups []iter.Seq[backend.Entry]
	for _, group := range b {
		var entries []backend.Entry
		for _, key := range group {
			entries = append(entries, backend.Entry{Key: string(key), Value: []byte{1}})
		}
		groups = append(groups, slices.Values(entries))
	}
	return slices.Values(groups)
}

// text is a State that holds the letters it has been given.
type text struct {
	at       backend.Position
	letters  string
	restores int
}

func (s *text) Position() backend.Position { return s.at }

func (s *text) Apply(at backend.Position, chunk []byte) error {
	s.at = at
	s.letters += string(chunk)
	return nil
}

func (s *text) Snapshot() (backend.Position, [][]byte) { return s.at, [][]byte{[]byte(s.letters)} }

func (s *text) Restore(at backend.Position, chunks iter.Seq2[[]byte, error]) error {
	*s = text{at: at, restores: s.restores + 1}
	for chunk, err := range chunks {
		if err != nil {
			return err
		}
		s.letters += string(chunk)
	}
	return nil
}

func (s *text) Rebuild(at backend.Position, entries iter.Seq2[backend.Entry, error]) error {
	*s = text{at: at}
	for e, err := range entries {
		if err != nil {
			return err
		}
		s.letters += e.Key
	}
	return nil
}

// lead makes a new node the controller, and loads its State.
func lead(t *testing.T, s *memstore.Store) (*memstore.Node, *memstore.Term, *text) {
	t.Helper()
	state := &text{}
	n := s.Open(backend.Node{ID: 1, State: state})
	term := n.Grant()
	if err := term.Load(t.Context()); err != nil {
		t.Fatal(err)
	}
	return n, term, state
}

func commit(t *testing.T, term *memstore.Term, groups ...string) {
	t.Helper()
	if _, err := term.Commit(t.Context(), letters(groups)); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, s *memstore.Store) string {
	t.Helper()
	var state text
	if err := s.Read(&state); err != nil {
		t.Fatal(err)
	}
	return state.letters
}

func TestCutsAreEveryWayForACommitToFail(t *testing.T) {
	batch := letters{"b", "cd", "e"}
	for mode, want := range map[memstore.Mode][]string{
		memstore.Log:  {"a", "a", "ab", "abcd", "abcde"},
		memstore.Keys: {"a", "a", "ab", "abc", "abd", "abcd", "abcde"},
	} {
		origin := memstore.New(mode)
		_, term, _ := lead(t, origin)
		commit(t, term, "a")

		var got []string
		for fault := range origin.Cuts(batch) {
			s := origin.Clone()
			_, term, state := lead(t, s)
			s.FailNext(fault)
			wantErr := backend.ErrUnknownOutcome
			if fault.Outcome == memstore.NotApplied {
				wantErr = backend.ErrNotApplied
			}

			if _, err := term.Commit(t.Context(), batch); !errors.Is(err, wantErr) {
				t.Errorf("%s, %+v: got %v, want %v", mode, fault, err, wantErr)
			}
			if state.letters != "a" {
				t.Errorf("%s, %+v: the failed commit changed the State to %q", mode, fault, state.letters)
			}
			got = append(got, read(t, s))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: the cuts left %q, want %q", mode, got, want)
		}
	}
}

func TestSubsetSeedsTheChoiceInALargeGroup(t *testing.T) {
	const size = 200
	landed := func(subset uint64) string {
		s := memstore.New(memstore.Keys)
		_, term, _ := lead(t, s)
		s.FailNext(memstore.Fault{Outcome: memstore.Partial, Subset: subset})
		_, _ = term.Commit(t.Context(), numbered(size))
		return read(t, s)
	}

	if got := landed(0); got != "" {
		t.Errorf("the empty subset landed %q", got)
	}
	if n := strings.Count(landed(1), "k"); n < 2 || n > size-64 {
		t.Errorf("%d entries landed, want the first and some of those past the 64th", n)
	}
	if first := landed(1); first != landed(1) || first == landed(2) {
		t.Error("the seed does not decide which entries land")
	}
}

// numbered is a batch of one group with that many keys.
type numbered int

func (numbered) Chunks() [][]byte { return [][]byte{nil} }

func (n numbered) Groups() iter.Seq[iter.Seq[backend.Entry]] {
	var entries []backend.Entry
	for i := range int(n) {
		entries = append(entries, backend.Entry{Key: "k" + strconv.Itoa(i), Value: []byte{1}})
	}
	return slices.Values([]iter.Seq[backend.Entry]{slices.Values(entries)})
}

func TestFaultWaitsForACommitThatIsNotFencedAndStrikesOnce(t *testing.T) {
	s := memstore.New(memstore.Log)
	_, old, _ := lead(t, s)
	s.Depose()
	if c, ok := s.Controller(); ok {
		t.Errorf("%+v is the controller after Depose", c)
	}

	s.FailNext(memstore.Fault{Outcome: memstore.NotApplied})
	if _, err := old.Commit(t.Context(), letters{"x"}); !errors.Is(err, backend.ErrFenced) {
		t.Errorf("the deposed term got %v, want ErrFenced", err)
	}

	_, term, _ := lead(t, s)
	if _, err := term.Commit(t.Context(), letters{"y"}); !errors.Is(err, backend.ErrNotApplied) {
		t.Errorf("its successor got %v, want ErrNotApplied", err)
	}
	commit(t, term, "z")
	if got := read(t, s); got != "z" {
		t.Errorf("the store holds %q, want z", got)
	}
}

func TestStandbyMovesOnlyWhenToldAndRestoresPastATrim(t *testing.T) {
	s := memstore.New(memstore.Log)
	leader, term, _ := lead(t, s)
	state := &text{}
	standby := s.Open(backend.Node{ID: 2, State: state})
	catchUp := func(limit, wantSteps int) {
		t.Helper()
		if steps, err := standby.CatchUp(limit); err != nil || steps != wantSteps {
			t.Fatalf("CatchUp(%d) = %d, %v; want %d steps", limit, steps, err, wantSteps)
		}
	}
	expect := func(want text) {
		t.Helper()
		if state.letters != want.letters || state.restores != want.restores {
			t.Fatalf("the standby has %+v, want %q after %d restores", state, want.letters, want.restores)
		}
	}

	commit(t, term, "a", "b", "c", "d")
	catchUp(2, 2)
	expect(text{letters: "ab"})

	leader.Trim()
	commit(t, term, "e")
	catchUp(1, 1)
	expect(text{letters: "abcd", restores: 1})
	catchUp(5, 1)
	expect(text{letters: "abcde", restores: 1})
}

func TestDrainReportsExpectedThenOtherMembersThenChanges(t *testing.T) {
	s := memstore.New(memstore.Keys)
	n, term, _ := lead(t, s)
	one, two, three := backend.Member{ID: 1}, backend.Member{ID: 2}, backend.Member{ID: 3}
	for _, m := range []backend.Member{two, one} {
		if _, err := n.Join(t.Context(), m); err != nil {
			t.Fatal(err)
		}
	}

	term.Watch([]backend.Member{three, two})
	s.Expire(one)
	want := []backend.MemberEvent{
		{Member: three},
		{Member: two, Alive: true},
		{Member: one, Alive: true},
		{Member: one},
	}
	if got := term.Drain(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	s.Depose()
	s.Expire(two)
	if got := term.Drain(); len(got) > 0 {
		t.Errorf("a term that is over got %v", got)
	}
}

func TestBatchThatBreaksTheContractIsRefused(t *testing.T) {
	for want, batch := range map[string]letters{"no chunk": {}, "twice": {"aba"}, "malformed": {"a/"}} {
		s := memstore.New(memstore.Keys)
		_, term, _ := lead(t, s)
		_, err := term.Commit(t.Context(), batch)
		if !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), want) || read(t, s) != "" {
			t.Errorf("%q: got %v, want ErrUnusable that says %q and nothing stored", batch, err, want)
		}
	}
}
