package topology

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReadPlanTakesTheProposal(t *testing.T) {
	want := []Move{{"stock", 0, []int32{4, 5}}, {"stock", 1, []int32{5, 4}}}
	for _, text := range []string{sample(t, "reassign-generate.txt"), planOf(planRow("stock", 1, "5,4"), planRow("stock", 0, "4,5"))} {
		got, err := LoadPlan(t.Context(), "-", strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

func TestReadPlanMendsNothing(t *testing.T) {
	a0 := planRow("a", 0, "1,2")
	withDirs := func(dirs string) string { return planOf(strings.TrimSuffix(a0, "}") + `,"log_dirs":[` + dirs + "]}") }
	current, _, _ := strings.Cut(sample(t, "reassign-generate.txt"), "Proposed")
	for text, want := range map[string]string{
		planOf():                                  "empty or missing",
		describeRow("a", 0, "1"):                  "empty or missing",
		planOf(planRow("a", 0, "")):               `the ids of its "replicas"`,
		planOf(planRow("a", 0, "1,1")):            "broker 1 twice",
		planOf(a0, "\n"+a0):                       "line 2: a/0 is in the plan twice",
		planOf(a0) + planOf(planRow("b", 0, "1")): "line 2: a second plan",
		withDirs(`"any"`):                         "2 replicas but 1 log_dirs",
		withDirs(`"any","/data"`):                 `log directory "/data"`,
		current:                                   "no plan follows it",
	} {
		_, err := LoadPlan(t.Context(), "-", strings.NewReader(text))
		wantInputError(t, err, want)
	}
}

func TestAnElectionIsAPlanThatNeedsNoReplicas(t *testing.T) {
	read := func(text string) ([]Move, error) { return LoadElection(t.Context(), "-", strings.NewReader(text)) }
	moves, err := read(`{"partitions": [{"topic": "b", "partition": 1}, {"topic": "a", "partition": 0}]}`)
	if diff := cmp.Diff([]Move{{"a", 0, nil}, {"b", 1, nil}}, moves); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for text, want := range map[string]string{
		`{"partitions": []}`:                                                       "no JSON that names a partition",
		`{"partitions": [{"topic": "a"}]}`:                                         `needs a "topic" and a "partition"`,
		`{"partitions": [` + strings.Repeat("[", 100):                              "nested deeper",
		strings.Repeat(`{"partitions": [{"topic": "a", "partition": 0}]}`+"\n", 2): "line 2: a second plan",
	} {
		_, err := read(text)
		wantInputError(t, err, want)
	}
}
