package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/internal/input/config"
)

func TestWhatAScenarioLosesFollowsFromItsSteps(t *testing.T) {
	facts := map[string]string{}
	for _, s := range BuiltIn() {
		for fact, holds := range map[string]bool{
			"announced": s.Announced(), "broker": s.Hits(Victim, EachBroker), "controller": s.Hits(Controller), "store": s.Hits(StoreLeader),
		} {
			if holds {
				facts[fact] += " " + s.Name
			}
		}
	}
	want := map[string]string{
		"announced": " shutdown handover rolling restart create", "broker": " shutdown crash double rolling",
		"controller": " failover handover zombie double store-failover isolate partial", "store": " store-failover link stall",
	}
	if diff := cmp.Diff(want, facts); diff != "" {
		t.Error(diff)
	}
}

func TestStepsAreRepeatedForEachBroker(t *testing.T) {
	s, err := parse("steps: [{do: kill, who: [victim, each-broker], until: [fenced]}, {do: start, who: [everything], after: 2s}]")
	var got []string
	for _, step := range s.For("7", []string{"1", "2"}).Steps {
		got = append(got, fmt.Sprint(step.Do, step.Who, step.After))
	}
	if want := "kill[7 1] 0s, start[everything] 2s, kill[7 2] 0s, start[everything] 2s"; err != nil || strings.Join(got, ", ") != want {
		t.Errorf("got %q and %v", got, err)
	}
}

func parse(text string) (Scenario, error) {
	return Parse(&config.Document{Name: "my.yaml", Text: text})
}

func TestMistakesInAFileAreRefusedByLine(t *testing.T) {
	for step, want := range map[string]string{
		"{do: kil, who: [victim]}":                              `line 4: unknown action "kil"; did you mean "kill"?`,
		"{do: kill}":                                            "line 4: kill needs who",
		"{do: kill, who: [nobody]}":                             `line 4: unknown part "nobody"`,
		"{do: kill, who: [victim], until: [released]}":          `kill does not lead to "released"`,
		"do: kill\n    who: victim\n    untl: fenced":           `line 6: unknown key "steps[1].untl"; did you mean "until"?`,
		"do: kill\n    who: victim\n    after: 5":               "line 6: after: 5 has no unit",
		"{do: kill, who: [victim]}":                             "line 2: no step has a milestone",
		"{do: stop, who: [controller], until: [released]}":      "released follows one broker",
		"{do: kill, who: [controller], until: [fenced]}":        "who names none",
		"{do: kill, who: [victim], until: [new-controller]}":    "needs the controller",
		"{do: resume, who: [victim], until: [steady]}":          "that resume could undo",
		"{do: start, who: [controller], until: [stepped-down]}": "does not lead to",
		"{do: lose, who: [victim], share: 5, until: [steady]}":  "not a percentage",
		"{do: lose, who: [victim], until: [steady]}":            "needs a share",
		"{do: create-topics, until: [created]}":                 "after delete-topics",
		"{do: kill, who: [everything], until: [steady]}":        "nothing is left",
		"{do: kill, who: [victim":                               "not valid YAML: line 4",
	} {
		_, err := parse("# a title\nsteps:\n  - {do: kill, who: [store-follower]}\n  - " + step + "\n")
		if err == nil || !strings.HasPrefix(err.Error(), "my.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

func TestShownScenarioRunsAsAFileHoweverItIsTyped(t *testing.T) {
	for _, s := range BuiltIn() {
		path := filepath.Join(t.TempDir(), s.Name+".yaml")
		typed := strings.NewReplacer("\n", "\r\n\r\n", "[", "'", "]", "'").Replace(strings.ToUpper(s.Text))
		if err := os.WriteFile(path, []byte("\ufeff"+Legend()+typed), 0o600); err != nil {
			t.Fatal(err)
		}
		own, err := Find(path)
		if err != nil || !cmp.Equal(own.Steps, s.Steps) || own.Name != s.Name+".yaml" || !own.Own || !own.Rests() {
			t.Errorf("%s: got %+v and %v", s.Name, own, err)
		}
	}
}

func TestScenarioWithAFaultThatIsNotSeenThroughDoesNotRest(t *testing.T) {
	s, err := parse("steps: [{do: kill, who: victim}, {do: kill, who: controller, until: new-controller}]")
	if err != nil || s.Rests() {
		t.Errorf("it rests, or %v", err)
	}
}

func TestSeedFixesTheSchedule(t *testing.T) {
	short, long := Schedule(7, 10*time.Second, time.Second, false), Schedule(7, 10*time.Minute, time.Second, false)
	if diff := cmp.Diff(short, long[:len(short)]); diff != "" {
		t.Errorf("a longer run begins differently:\n%s", diff)
	}
	if cmp.Equal(short, Schedule(8, 10*time.Second, time.Second, false)) {
		t.Error("two seeds give one schedule")
	}
	actions, parts := map[Action]bool{}, map[Selector]bool{}
	for _, e := range long {
		for _, f := range e.Faults {
			actions[f.Do], parts[f.Who[0]] = true, true
		}
	}
	if len(actions) != 4 || len(parts) != 7 {
		t.Errorf("a long schedule has only %v and %v", actions, parts)
	}
}

func TestEmulatedScheduleHasEveryFaultOfTheNetwork(t *testing.T) {
	seen := map[string]bool{}
	for _, e := range Schedule(7, 10*time.Minute, time.Second, true) {
		for _, f := range e.Faults {
			seen[fmt.Sprint(f.Do, " ", f.OneWay)] = true
		}
		if steps := e.Steps(0, 0); steps[len(e.Faults)].Do != Heal {
			t.Fatalf("%+v is not healed first", steps)
		}
	}
	for _, want := range []string{"isolate false", "cut false", "cut true", "lose false", "stall false", "kill false"} {
		if !seen[want] {
			t.Errorf("there is no %s among %v", want, seen)
		}
	}
}
