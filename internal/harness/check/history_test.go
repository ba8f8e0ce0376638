package check

import (
	"fmt"
	"testing"
	"time"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/core/api"
)

// did returns a successful operation on the name "orders", which lasts from a moment until 5 later.
func did(at clock.Stamp, v verb, t topic) operation {
	return operation{Verb: v, Name: "orders", Topic: t, Call: at, Return: at + 5, Outcome: succeeded}
}

// holding returns the topic with the id "a", which the operations below are about.
func holding(partitions int32, config string) topic {
	return topic{ID: "a", Partitions: partitions, Config: config}
}

func creates(at clock.Stamp) operation              { return did(at, create, holding(1, "")) }
func createsAnother(at clock.Stamp) operation       { return did(at, create, topic{ID: "b", Partitions: 1}) }
func deletes(at clock.Stamp) operation              { return did(at, remove, holding(0, "")) }
func grows(at clock.Stamp, to int32) operation      { return did(at, grow, holding(to, "")) }
func sets(at clock.Stamp, config string) operation  { return did(at, setConfig, holding(0, config)) }
func appends(at clock.Stamp, item string) operation { return did(at, appendItem, holding(0, item)) }
func seesNone(at clock.Stamp) operation             { return did(at, read, topic{}) }

func sees(at clock.Stamp, partitions int32, config string) operation {
	return did(at, read, holding(partitions, config))
}

func (op operation) ending(o outcome) operation {
	op.Outcome = o
	return op
}

func (op operation) refusedAs(code int32) operation {
	op.Outcome = refused
	op.Code = code
	return op
}

func (op operation) until(at clock.Stamp) operation {
	op.Return = at
	return op
}

func (op operation) retrying() operation {
	op.Retries = true
	return op
}

// afterCreation returns a history that begins at the moment 0, with the creation of a topic of one partition.
func afterCreation(ops ...operation) []operation {
	return append([]operation{creates(0)}, ops...)
}

func TestHistoriesWithAnOrderAreLinearizable(t *testing.T) {
	histories := map[string][]operation{
		"a life":                      {grows(10, 3), sets(20, "x"), sees(30, 3, "x"), deletes(40), seesNone(50)},
		"a read beside a change":      {grows(10, 3), sees(12, 1, "")},
		"a true refusal":              {createsAnother(10).refusedAs(api.TopicAlreadyExists)},
		"too few brokers":             {grows(10, 2).refusedAs(api.InvalidReplicationFactor), sees(20, 1, "")},
		"an unknown that lands late":  {deletes(10).ending(unknown), sees(20, 1, ""), seesNone(30)},
		"an unknown that never lands": {deletes(10).ending(unknown), sees(20, 1, "")},
		"a retry that finds it gone":  {deletes(10), deletes(20).retrying()},
		"two appends at once":         {appends(10, "y"), appends(11, "x"), sees(20, 1, "x,y")},
		"an append that is replaced":  {appends(10, "y"), sets(11, "x"), sees(20, 1, "x")},
	}
	for name, ops := range histories {
		s := linearize(t.Context(), intervals(afterCreation(ops...)), time.Minute)
		if s.violation() != nil || s.doubt() != nil {
			t.Errorf("%s: the search found %+v", name, s)
		}
	}
}

func TestHistoriesWithoutAnOrderAreViolations(t *testing.T) {
	// Only a slow change to "x" that lands twice could explain these reads.
	landingTwice := func(slow operation) []operation {
		return []operation{sees(20, 1, "x"), sets(30, "y"), sees(40, 1, "y"), sees(50, 1, "x"), slow}
	}
	refusedGrowth := grows(10, 2).until(90).retrying().refusedAs(api.InvalidPartitions)
	histories := map[string][]operation{
		"a stale read":                 {grows(10, 3), sees(20, 1, "")},
		"a lost creation":              {seesNone(10)},
		"two creations":                {createsAnother(10)},
		"a false refusal":              {deletes(10).refusedAs(api.UnknownTopicID)},
		"an unknown that is undone":    {deletes(10).ending(unknown), seesNone(20), sees(30, 1, "")},
		"a failure that lands":         {deletes(10).ending(failed), seesNone(20)},
		"half a growth":                {grows(10, 3).ending(unknown), sees(20, 2, "")},
		"two deletions":                {deletes(10), deletes(20)},
		"one attempt landing twice":    landingTwice(sets(10, "x").until(90)),
		"two attempts landing":         landingTwice(sets(10, "x").until(90).retrying()),
		"a retry refused after effect": {refusedGrowth, sees(20, 2, ""), grows(30, 3)},
		"a lost append":                {appends(10, "y"), appends(11, "x"), sees(20, 1, "x")},
	}
	for name, ops := range histories {
		s := linearize(t.Context(), intervals(afterCreation(ops...)), time.Minute)
		if s.violation() == nil || s.doubt() != nil {
			t.Errorf("%s: the search found %+v", name, s)
		}
	}
}

func TestSearchThatTimesOutIsNoPass(t *testing.T) {
	// To refute this read takes a look at every subset of the unknown changes.
	ops := afterCreation(sees(100, 1, "never set"))
	for i := range 60 {
		ops = append(ops, sets(10, fmt.Sprint(i)).ending(unknown))
	}
	s := linearize(t.Context(), intervals(ops), time.Millisecond)

	result := Result{Verdict: Passed}
	result.judge(Linearizable, s.violation())
	result.doubt(s.doubt())
	if result.Verdict != Inconclusive {
		t.Errorf("the result is %+v, want it inconclusive", result)
	}
}

func TestAcknowledgedChangeMustBeStoredOrReplaced(t *testing.T) {
	type ending struct {
		history []operation
		stored  topic
	}
	check := func(e ending) error {
		return checkDurable(e.history, func(string) topic { return e.stored })
	}
	var none topic

	sound := map[string]ending{
		"a kept creation":       {afterCreation(), holding(1, "")},
		"perhaps deleted":       {afterCreation(deletes(10).ending(unknown)), none},
		"a replaced config":     {afterCreation(sets(10, "x"), sets(20, "y")), holding(1, "y")},
		"a kept append":         {afterCreation(sets(10, "x"), appends(20, "y")), holding(1, "x,y")},
		"a late unknown config": {afterCreation(sets(10, "x").ending(unknown), sets(20, "y")), holding(1, "x")},
	}
	for name, e := range sound {
		if err := check(e); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	lossy := map[string]ending{
		"a lost creation":       {afterCreation(), none},
		"certainly not deleted": {afterCreation(deletes(10).ending(failed)), none},
		"a lost deletion":       {afterCreation(deletes(10)), holding(1, "")},
		"a lost growth":         {afterCreation(grows(10, 3)), holding(1, "")},
		"a lost config":         {afterCreation(sets(10, "x")), holding(1, "")},
		"a reverted config":     {afterCreation(sets(10, "x"), sets(20, "y")), holding(1, "x")},
		"a lost append":         {afterCreation(sets(10, "x"), appends(20, "y")), holding(1, "x")},
	}
	for name, e := range lossy {
		if check(e) == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestRunThatDidTooLittleIsNoPass(t *testing.T) {
	const duration, failureTimeout = 30 * time.Second, time.Second
	justEnough := Counts{Changes: 30, Reads: 30}
	if err := justEnough.enough(duration, failureTimeout); err != nil {
		t.Error(err)
	}
	for _, counts := range []Counts{{Changes: 29, Reads: 500, Unknown: 500}, {Changes: 500}} {
		if counts.enough(duration, failureTimeout) == nil {
			t.Errorf("%+v passed for enough", counts)
		}
	}
}
