package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/input/config"
)

func parse(text string) (Scenario, error) {
	return Parse(&config.Document{Name: "my.yaml", Text: text})
}

func mustParse(t *testing.T, steps string) Scenario {
	t.Helper()
	s, err := parse("steps: [" + steps + "]")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWhatAScenarioLosesFollowsFromItsSteps(t *testing.T) {
	want := func(names string, holds func(Scenario) bool) {
		t.Helper()
		var got []string
		for _, s := range BuiltIn() {
			if holds(s) {
				got = append(got, s.Name)
			}
		}
		if !slices.Equal(got, strings.Fields(names)) {
			t.Errorf("got %v, want %s", got, names)
		}
	}

	want("shutdown handover rolling restart create", Scenario.Announced)
	want("shutdown crash double rolling", func(s Scenario) bool { return s.Hits(Victim, EachBroker) })
	want("store-failover link stall", func(s Scenario) bool { return s.Hits(StoreLeader) })
	want("failover handover zombie double store-failover isolate partial",
		func(s Scenario) bool { return s.Hits(Controller) })
}

func TestStepsAreRepeatedForEachBroker(t *testing.T) {
	s := mustParse(t, "{do: kill, who: [victim, each-broker], until: [fenced]}, {do: start, who: [everything], after: 2s}")

	var got []string
	for _, step := range s.For("7", []string{"1", "2"}).Steps {
		got = append(got, fmt.Sprint(step.Do, step.Who, step.After))
	}
	want := []string{"kill[7 1] 0s", "start[everything] 2s", "kill[7 2] 0s", "start[everything] 2s"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRepeatsAreWrittenOutAndNamesAreKept(t *testing.T) {
	s := mustParse(t, "{repeat: 2, steps: [{do: cut, who: Zone:A, from: [zone:b, store-2, 3]}, {do: heal, after: 1s}]}, "+
		"{do: kill, who: standby, until: steady}")

	var got []string
	for _, step := range s.Steps {
		got = append(got, fmt.Sprint(step.Do, step.Who, step.From))
	}
	const cut = "cut[zone:a] [zone:b store-2 3]"
	if want := []string{cut, "heal[] []", cut, "heal[] []", "kill[standby] []"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if names := s.Names(); !slices.Equal(names, Named("zone:a", "zone:b", "store-2", "3")) {
		t.Errorf("the names are %v", names)
	}
}

func TestMistakesInAFileAreRefusedByLine(t *testing.T) {
	for step, want := range map[string]string{
		"{do: kil, who: [victim]}":                              `line 4: unknown action "kil"; did you mean "kill"?`,
		"{do: kill}":                                            "line 4: kill needs who",
		"{do: kill, who: [nobody]}":                             `line 4: unknown selector "nobody"`,
		"{do: kill, who: [victim], until: [released]}":          `kill does not lead to "released"`,
		"do: kill\n    who: victim\n    untl: fenced":           `line 6: unknown key "steps[1].untl"; did you mean "until"?`,
		"do: kill\n    who: victim\n    after: 5":               "line 6: after: 5 has no unit",
		"{do: kill, who: [victim]}":                             "line 2: no step has a milestone",
		"{do: kill, who: [victim], until: [fenced, fenced]}":    "fenced is given twice",
		"{do: stop, who: [controller], until: [released]}":      "released follows one broker",
		"{do: kill, who: [controller], until: [fenced]}":        "who names none",
		"{do: kill, who: [victim], until: [new-controller]}":    "needs the controller",
		"{do: resume, who: [victim], until: [steady]}":          "that resume could undo",
		"{do: start, who: [controller], until: [stepped-down]}": "does not lead to",
		"{do: lose, who: [victim], share: 5, until: [steady]}":  "not a percentage",
		"{do: lose, who: [victim], until: [steady]}":            "needs a share",
		"{do: create-topics, until: [created]}":                 "after delete-topics",
		"{do: kill, who: [everything], until: [steady]}":        "nothing is left",
		"{do: kill, who: [brokers], until: [steady]}":           "line 4: every broker is down",
		"{do: slow, who: [1], until: [steady]}":                 "slow needs a delay or an fsync",
		"{do: slow, who: [1], delay: 1m, until: [steady]}":      "at most 10s",
		"{do: kill, who: [store-1], until: [fenced]}":           "who names none",
		"{do: start, who: [store-1], until: [new-controller]}":  "only after everything",
		"{do: kill, who: ['zone:']}":                            `unknown selector "zone:"`,
		"{repeat: 2}":                                           "line 4: a repeat needs steps",
		"{steps: [{do: heal}]}":                                 "need a repeat from 1 to 1000",
		"{repeat: 2, after: 1s, steps: [{do: heal}]}":           "only steps beside it",
		"{repeat: 2, steps: [{repeat: 2, steps: []}]}":          "cannot hold another",
		"{repeat: 1000, steps: [{do: kill, who: standby}]}":     "more than the limit of 1000 steps",
		"repeat: 2\n    steps:\n    - {do: kil}":                `line 6: unknown action "kil"`,
		"{do: kill, who: [victim":                               "not valid YAML: line 4",
	} {
		_, err := parse("# a title\nsteps:\n  - {do: kill, who: [store-follower]}\n  - " + step + "\n")
		if err == nil || !strings.HasPrefix(err.Error(), "my.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

func TestFaultOfABrokerThatIsSureToBeDownIsRefused(t *testing.T) {
	for _, steps := range []string{
		"{do: kill, who: victim}, {do: kill, who: victim, until: fenced}",
		"{do: kill, who: brokers}, {do: stop, who: victim, until: released}",
		"{do: pause, who: everything}, {do: pause, who: each-broker, until: fenced}",
	} {
		_, err := parse("steps: [" + steps + "]")
		if err == nil || !strings.Contains(err.Error(), "would do nothing to") {
			t.Errorf("%s: got %v", steps, err)
		}
	}
}

func TestSecondFaultThatCanStillHaveAnEffectIsAccepted(t *testing.T) {
	mustParse(t, "{do: pause, who: victim}, {do: kill, who: victim, until: fenced}")
	mustParse(t, "{do: kill, who: victim}, {do: kill, who: brokers, until: fenced}")
	mustParse(t, "{do: kill, who: victim}, {do: start, who: victim}, {do: kill, who: victim, until: fenced}")
	mustParse(t, "{do: kill, who: brokers}, {do: start, who: victim, until: steady}")
}

func TestShownScenarioRunsAsAFileHoweverItIsTyped(t *testing.T) {
	retype := strings.NewReplacer("\n", "\r\n\r\n", "[", "'", "]", "'")
	for _, s := range BuiltIn() {
		path := filepath.Join(t.TempDir(), s.Name+".yaml")
		typed := "\ufeff" + Legend() + retype.Replace(strings.ToUpper(s.Text))
		if err := os.WriteFile(path, []byte(typed), 0o600); err != nil {
			t.Fatal(err)
		}

		own, err := Find(path)
		if err != nil {
			t.Fatal(err)
		}
		if !cmp.Equal(own.Steps, s.Steps) || own.Name != s.Name+".yaml" || !own.Own || !own.EndsAtRest() {
			t.Errorf("%s: got %+v", s.Name, own)
		}
	}
}

func TestScenarioEndsAtRestOnlyIfItWaitsForEveryRecovery(t *testing.T) {
	const killBoth = "{do: kill, who: victim}, {do: kill, who: controller, "
	if mustParse(t, killBoth+"until: new-controller}").EndsAtRest() {
		t.Error("it ends at rest, although the broker may not be fenced yet")
	}
	if !mustParse(t, killBoth+"until: [steady, new-controller]}").EndsAtRest() {
		t.Error("it does not end at rest, although it waits until all is steady")
	}
}
