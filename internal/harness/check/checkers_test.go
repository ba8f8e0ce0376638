package check

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

func won(node int32, epoch int64) trace.Event {
	return trace.Event{Kind: trace.Elected, Node: node, Epoch: epoch}
}

// committed is a commit by a node whose epoch is the same number as its id.
func committed(node int32, decided, at clock.Stamp) trace.Event {
	return trace.Event{Kind: trace.Committed, Node: node, Epoch: int64(node), Decided: decided, At: at}
}

func node1Froze() trace.Event { return trace.Event{Kind: trace.Frozen, Node: 1, At: 11} }

func node1Resumed(at clock.Stamp) record.Injection {
	return record.Injection{At: at, Action: scenario.Resume, Process: "1"}
}

func TestEpochMayBeLowerOnlyInAnAnswerThatOverlaps(t *testing.T) {
	var h highWater
	early := clock.Now()
	h.see(early, "this", 5)
	h.see(early, "this", 4)
	late := clock.Now() + 1
	h.see(late, "that", 1)
	h.see(late, "this", 5)
	if err := h.err(); err != nil {
		t.Fatal(err)
	}

	h.see(late, "this", 4)
	if h.err() == nil {
		t.Error("an epoch fell unnoticed")
	}
}

func TestElectionsGrantEachEpochOnceAndInOrder(t *testing.T) {
	// Node 3 was paused before it could trace its election.
	sound := []trace.Event{won(1, 1), won(2, 4), won(3, 3)}
	if err := errors.Join(checkOneController(sound), checkElections(sound)); err != nil {
		t.Errorf("sound elections: %v", err)
	}
	if checkOneController(append(sound, won(1, 4))) == nil {
		t.Error("an epoch had two controllers unnoticed")
	}
	if checkElections(append(sound, won(2, 2))) == nil {
		t.Error("a node's epoch fell unnoticed")
	}
}

func TestCommitMustNotBeginAfterALaterEpochsCommit(t *testing.T) {
	successors := committed(2, 20, 30)
	frozenCommit := []trace.Event{node1Froze(), committed(1, 10, 50)}
	cases := map[string]struct {
		deposed []trace.Event
		resumed clock.Stamp
		stale   bool
	}{
		"a late reply":             {deposed: []trace.Event{committed(1, 10, 50)}, resumed: 40},
		"a late decision":          {deposed: []trace.Event{committed(1, 31, 50)}, stale: true},
		"frozen until too late":    {deposed: frozenCommit, resumed: 40, stale: true},
		"frozen and woken in time": {deposed: frozenCommit, resumed: 15},
	}
	for name, c := range cases {
		events := append(slices.Clone(c.deposed), successors)
		err := harness.CheckFenced(events, []record.Injection{node1Resumed(5), node1Resumed(c.resumed)}, 0)
		if (err != nil) != c.stale {
			t.Errorf("%s: got %v, want stale %t", name, err, c.stale)
		}
	}
}

func TestPanicInALogIsFound(t *testing.T) {
	check := func(text string) error {
		path := filepath.Join(t.TempDir(), "1.log")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return checkLog(&host.Tail{Host: &host.Loopback{}, Path: path})
	}
	if err := check("level=INFO msg=\"no panic: all well\"\n"); err != nil {
		t.Error(err)
	}
	if check("level=INFO\npanic: nil map\n") == nil {
		t.Error("a panic went unnoticed")
	}
}

// refusalIndex is the place, among the events of soundEvidence, of the deposed controller's write.
const refusalIndex = 4

// soundEvidence tells of a topic that was created and deleted, and of a controller that froze and was fenced.
func soundEvidence() *evidence {
	e := &evidence{
		stored:     metadata.NewImage(),
		injections: []record.Injection{node1Resumed(40)},
		events: []trace.Event{
			won(1, 1),
			node1Froze(),
			won(2, 2),
			committed(2, 20, 30),
			{Kind: trace.Refused, Node: 1, Epoch: 1, Decided: 10, At: 50},
		},
	}
	e.history.ops = afterCreation(deletes(10))
	e.epochs.see(0, controllerEpoch, 2)
	return e
}

func examined(t *testing.T, spoil func(*evidence)) Result {
	e := soundEvidence()
	spoil(e)
	result := Result{Verdict: Passed}
	e.examine(t.Context(), &result)
	return result
}

func landStaleWrite(e *evidence)   { e.events[refusalIndex].Kind = trace.Committed }
func readDeletedTopic(e *evidence) { e.history.add(sees(20, 1, "")) }

func TestSoundEvidencePasses(t *testing.T) {
	result := examined(t, func(*evidence) {})
	if result.Verdict != Passed || len(result.Violations) > 0 || len(result.Doubts) > 0 {
		t.Errorf("got %+v", result)
	}
}

func TestEveryRuleCatchesItsFault(t *testing.T) {
	cases := []struct {
		want  []Rule
		spoil func(*evidence)
	}{
		{[]Rule{StaysUp}, func(e *evidence) { e.exit = errors.New("it exited") }},
		{[]Rule{Converges}, func(e *evidence) { e.unsound = errors.New("an image differs") }},
		{[]Rule{OneController}, func(e *evidence) { e.events = append(e.events, won(3, 2)) }},
		{[]Rule{EpochsRise}, func(e *evidence) { e.events = append(e.events, won(2, 0)) }},
		{[]Rule{Fenced}, landStaleWrite},
		{[]Rule{Linearizable}, readDeletedTopic},
		{[]Rule{Durable, Linearizable}, func(e *evidence) { e.history.ops = afterCreation() }},
		// A timeout, after which the store could not be read, hides no violation.
		{[]Rule{Fenced, Linearizable}, func(e *evidence) {
			e.timeout = &Timeout{Rule: Converges}
			e.stored = nil
			landStaleWrite(e)
			readDeletedTopic(e)
		}},
	}
	for _, c := range cases {
		result := examined(t, c.spoil)
		var broken []Rule
		for _, v := range result.Violations {
			broken = append(broken, v.Rule)
		}
		if result.Verdict != Violated || !slices.Equal(broken, c.want) || len(result.Doubts) > 0 {
			t.Errorf("got %+v, want violations of %v", result, c.want)
		}
	}
}

func TestRuleThatIsUntestedIsNoPass(t *testing.T) {
	cases := map[string]struct {
		wantDoubt string
		spoil     func(*evidence)
	}{
		"a timeout":                    {"", func(e *evidence) { e.timeout = &Timeout{Rule: Converges} }},
		"no stale write":               {"no deposed", func(e *evidence) { e.events = e.events[:refusalIndex] }},
		"resumed before any successor": {"no deposed control", func(e *evidence) { e.injections[0].At = 15 }},
		"no trace":                     {"the trace lacks", func(e *evidence) { e.events = nil }},
	}
	for name, c := range cases {
		result := examined(t, c.spoil)
		doubts := strings.Join(result.Doubts, "; ")
		if result.Verdict != Inconclusive || !strings.HasPrefix(doubts, c.wantDoubt) {
			t.Errorf("%s: got %+v, want the doubt %q", name, result, c.wantDoubt)
		}
	}
}
