package check

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/api"
	"github.com/kctl/kctl/internal/core/metadata"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/trace"
)

// did returns a successful operation on one name, which lasts from a moment until 5 later.
func did(at clock.Stamp, v verb, id string, partitions int32, config string) operation {
	return operation{Verb: v, Name: "orders", Topic: topic{id, partitions, config}, Call: at, Return: at + 5, Outcome: succeeded}
}

func (op operation) ending(o outcome) operation     { op.Outcome = o; return op }
func (op operation) refusedAs(code int32) operation { op.Outcome, op.Code = refused, code; return op }
func (op operation) until(at clock.Stamp) operation { op.Return = at; return op }
func (op operation) retrying() operation            { op.Retries = true; return op }

func TestOnlyHistoriesWithAnOrderAreLinearizable(t *testing.T) {
	sees := func(at clock.Stamp, partitions int32, config string) operation {
		return did(at, read, "a", partitions, config)
	}
	seesNone := func(at clock.Stamp) operation { return did(at, read, "", 0, "") }
	sets := func(at clock.Stamp, config string) operation { return did(at, setConfig, "a", 0, config) }
	deletes := func(at clock.Stamp) operation { return did(at, remove, "a", 0, "") }
	grows := func(at clock.Stamp, to int32) operation { return did(at, grow, "a", to, "") }
	twice := []operation{sees(20, 1, "x"), sets(30, "y"), sees(40, 1, "y"), sees(50, 1, "x")}
	appends := func(at clock.Stamp, item string) operation { return did(at, appendItem, "a", 0, item) }
	refusedGrowth := grows(10, 2).until(90).retrying().refusedAs(api.InvalidPartitions)

	for name, c := range map[string]struct {
		afterCreation []operation
		legal         bool
	}{
		"a life":                       {[]operation{grows(10, 3), sets(20, "x"), sees(30, 3, "x"), deletes(40), seesNone(50)}, true},
		"a stale read":                 {[]operation{grows(10, 3), sees(20, 1, "")}, false},
		"a read beside a change":       {[]operation{grows(10, 3), sees(12, 1, "")}, true},
		"a lost creation":              {[]operation{seesNone(10)}, false},
		"two creations":                {[]operation{did(10, create, "b", 1, "")}, false},
		"a true refusal":               {[]operation{did(10, create, "b", 1, "").refusedAs(api.TopicAlreadyExists)}, true},
		"a false refusal":              {[]operation{deletes(10).refusedAs(api.UnknownTopicID)}, false},
		"too few brokers":              {[]operation{grows(10, 2).refusedAs(api.InvalidReplicationFactor), sees(20, 1, "")}, true},
		"an unknown that lands late":   {[]operation{deletes(10).ending(unknown), sees(20, 1, ""), seesNone(30)}, true},
		"an unknown that never lands":  {[]operation{deletes(10).ending(unknown), sees(20, 1, "")}, true},
		"an unknown that is undone":    {[]operation{deletes(10).ending(unknown), seesNone(20), sees(30, 1, "")}, false},
		"a failure that lands":         {[]operation{deletes(10).ending(failed), seesNone(20)}, false},
		"half a growth":                {[]operation{grows(10, 3).ending(unknown), sees(20, 2, "")}, false},
		"two deletions":                {[]operation{deletes(10), deletes(20)}, false},
		"a retry that finds it gone":   {[]operation{deletes(10), deletes(20).retrying()}, true},
		"one attempt landing twice":    {append(slices.Clone(twice), sets(10, "x").until(90)), false},
		"two attempts landing":         {append(slices.Clone(twice), sets(10, "x").until(90).retrying()), false},
		"a retry refused after effect": {[]operation{refusedGrowth, sees(20, 2, ""), grows(30, 3)}, false},
		"two appends at once":          {[]operation{appends(10, "y"), appends(11, "x"), sees(20, 1, "x,y")}, true},
		"a lost append":                {[]operation{appends(10, "y"), appends(11, "x"), sees(20, 1, "x")}, false},
		"an append that is replaced":   {[]operation{appends(10, "y"), sets(11, "x"), sees(20, 1, "x")}, true},
	} {
		ops := append([]operation{did(0, create, "a", 1, "")}, c.afterCreation...)
		s := linearize(t.Context(), intervals(ops), time.Minute)
		if (s.violation() == nil) != c.legal || s.doubt() != nil {
			t.Errorf("%s: the search found %+v, want legal %t", name, s, c.legal)
		}
	}
}

func TestSearchThatTimesOutIsNoPass(t *testing.T) {
	// To refute this takes a look at every subset of the unknown changes.
	ops := []operation{did(0, create, "a", 1, ""), did(100, read, "a", 1, "never set")}
	for i := range 60 {
		ops = append(ops, did(10, setConfig, "a", 0, fmt.Sprint(i)).ending(unknown))
	}
	s, result := linearize(t.Context(), intervals(ops), time.Millisecond), Result{Verdict: Passed}
	result.judge(Linearizable, s.violation())
	if result.doubt(s.doubt()); result.Verdict != Inconclusive {
		t.Errorf("the result is %+v, want it inconclusive", result)
	}
}

func TestAcknowledgedChangeMustBeStoredOrReplaced(t *testing.T) {
	first, second := did(10, setConfig, "a", 0, "x"), did(20, setConfig, "a", 0, "y")
	for name, c := range map[string]struct {
		afterCreation []operation
		stored        topic
		lost          bool
	}{
		"a kept creation":       {nil, topic{"a", 1, ""}, false},
		"a lost creation":       {nil, topic{}, true},
		"perhaps deleted":       {[]operation{did(10, remove, "a", 0, "").ending(unknown)}, topic{}, false},
		"certainly not deleted": {[]operation{did(10, remove, "a", 0, "").ending(failed)}, topic{}, true},
		"a lost deletion":       {[]operation{did(10, remove, "a", 0, "")}, topic{"a", 1, ""}, true},
		"a lost growth":         {[]operation{did(10, grow, "a", 3, "")}, topic{"a", 1, ""}, true},
		"a lost config":         {[]operation{first}, topic{"a", 1, ""}, true},
		"a replaced config":     {[]operation{first, second}, topic{"a", 1, "y"}, false},
		"a reverted config":     {[]operation{first, second}, topic{"a", 1, "x"}, true},
		"a kept append":         {[]operation{first, did(20, appendItem, "a", 0, "y")}, topic{"a", 1, "x,y"}, false},
		"a lost append":         {[]operation{first, did(20, appendItem, "a", 0, "y")}, topic{"a", 1, "x"}, true},
		"a late unknown config": {[]operation{first.ending(unknown), second}, topic{"a", 1, "x"}, false},
	} {
		err := checkDurable(append([]operation{did(0, create, "a", 1, "")}, c.afterCreation...), func(string) topic { return c.stored })
		if (err != nil) != c.lost {
			t.Errorf("%s: got %v, want lost %t", name, err, c.lost)
		}
	}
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
	if h.see(late, "this", 4); h.err() == nil {
		t.Error("an epoch fell unnoticed")
	}
}

func TestElectionsGrantEachEpochOnceAndInOrder(t *testing.T) {
	won := func(node int32, epoch int64) trace.Event {
		return trace.Event{Kind: trace.Elected, Node: node, Epoch: epoch}
	}
	sound := []trace.Event{won(1, 1), won(2, 4), won(3, 3)} // node 3 was paused before it could write
	if one, order := checkOneController(sound), checkElections(sound); one != nil || order != nil {
		t.Errorf("sound elections: %v, %v", one, order)
	}
	if checkOneController(append(sound, won(1, 4))) == nil {
		t.Error("an epoch had two controllers unnoticed")
	}
	if checkElections(append(sound, won(2, 2))) == nil {
		t.Error("a node's epoch fell unnoticed")
	}
}

func TestCommitMustNotBeginAfterALaterEpochsCommit(t *testing.T) {
	commit := func(node int32, decided, at clock.Stamp) trace.Event {
		return trace.Event{Kind: trace.Committed, Node: node, Epoch: int64(node), Decided: decided, At: at}
	}
	froze := trace.Event{Kind: trace.Frozen, Node: 1, At: 11}
	for name, c := range map[string]struct {
		old     []trace.Event
		resumed clock.Stamp
		stale   bool
	}{
		"a late reply":             {[]trace.Event{commit(1, 10, 50)}, 40, false},
		"a late decision":          {[]trace.Event{commit(1, 31, 50)}, 0, true},
		"frozen until too late":    {[]trace.Event{froze, commit(1, 10, 50)}, 40, true},
		"frozen and woken in time": {[]trace.Event{froze, commit(1, 10, 50)}, 15, false},
	} {
		err := harness.CheckFenced(append(c.old, commit(2, 20, 30)), []record.Injection{resumed(5), resumed(c.resumed)}, 0)
		if (err != nil) != c.stale {
			t.Errorf("%s: got %v, want stale %t", name, err, c.stale)
		}
	}
}

func TestPanicInALogIsFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "1.log")
	for text, crashed := range map[string]bool{"level=INFO msg=\"no panic: all well\"\n": false, "level=INFO\npanic: nil map\n": true} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := checkLog(&host.Tail{Host: &host.Loopback{}, Path: path}); (err != nil) != crashed {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestRunThatDidTooLittleIsNoPass(t *testing.T) {
	for counts, enough := range map[Counts]bool{{Changes: 30, Reads: 30}: true, {Changes: 29, Reads: 500, Unknown: 500}: false, {Changes: 500}: false} {
		if err := counts.enough(30*time.Second, time.Second); (err == nil) != enough {
			t.Errorf("%+v: got %v", counts, err)
		}
	}
}

func resumed(at clock.Stamp) record.Injection {
	return record.Injection{At: at, Action: scenario.Resume, Process: "1"}
}

func TestEveryRuleCatchesItsFaultAndAnUntestedOneIsNoPass(t *testing.T) {
	for want, plant := range map[string]func(*evidence){
		"passed":             func(*evidence) {},
		"violated stays-up":  func(e *evidence) { e.exit = errors.New("it exited") },
		"violated converges": func(e *evidence) { e.unsound = errors.New("an image differs") },
		"inconclusive":       func(e *evidence) { e.timeout = &Timeout{Rule: Converges} },
		"violated fenced linearizable": func(e *evidence) {
			e.timeout = &Timeout{Rule: Converges}
			e.stored = nil
			e.events[4].Kind = trace.Committed
			e.history.add(did(20, read, "a", 1, ""))
		},
		"violated one-controller":         func(e *evidence) { e.events = append(e.events, trace.Event{Kind: trace.Elected, Node: 3, Epoch: 2}) },
		"violated epochs-rise":            func(e *evidence) { e.events = append(e.events, trace.Event{Kind: trace.Elected, Node: 2}) },
		"violated fenced":                 func(e *evidence) { e.events[4].Kind = trace.Committed },
		"violated linearizable":           func(e *evidence) { e.history.add(did(20, read, "a", 1, "")) },
		"violated durable linearizable":   func(e *evidence) { e.history.ops = e.history.ops[:1] },
		"inconclusive no deposed":         func(e *evidence) { e.events = e.events[:4] },
		"inconclusive no deposed control": func(e *evidence) { e.blows[0].At = 15 }, // before it had a successor
		"inconclusive the trace lacks":    func(e *evidence) { e.events = nil },
	} {
		e := &evidence{stored: metadata.NewImage(), blows: []record.Injection{resumed(40)}, events: []trace.Event{
			{Kind: trace.Elected, Node: 1, Epoch: 1}, {Kind: trace.Frozen, Node: 1, At: 11}, {Kind: trace.Elected, Node: 2, Epoch: 2},
			{Kind: trace.Committed, Node: 2, Epoch: 2, Decided: 20, At: 30}, {Kind: trace.Refused, Node: 1, Epoch: 1, Decided: 10, At: 50},
		}}
		e.history.ops = []operation{did(0, create, "a", 1, ""), did(10, remove, "a", 0, "")}
		e.epochs.see(0, controllerEpoch, 2)
		plant(e)
		result := Result{Verdict: Passed}
		e.examine(t.Context(), &result)
		got := string(result.Verdict)
		for _, v := range result.Violations {
			got += " " + string(v.Rule)
		}
		if len(result.Doubts) > 0 {
			got += " " + result.Doubts[0]
		}
		if got != want && (result.Verdict != Inconclusive || !strings.HasPrefix(got, want)) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
