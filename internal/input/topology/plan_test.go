package topology

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAPlanIsTheProposalWithItsMovesInOrder(t *testing.T) {
	want := []Move{
		{Topic: "stock", Partition: 0, Replicas: []int32{4, 5}},
		{Topic: "stock", Partition: 1, Replicas: []int32{5, 4}},
	}
	texts := []string{
		readSample(t, "reassign-generate.txt"),
		planOf(planRow("stock", 1, "5,4"), planRow("stock", 0, "4,5")),
	}
	for _, text := range texts {
		got, err := LoadPlan(t.Context(), "-", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAPlanIsNeverMended(t *testing.T) {
	row := planRow("a", 0, "1,2")
	withLogDirs := func(dirs string) string {
		return planOf(`{"topic":"a","partition":0,"replicas":[1,2],"log_dirs":[` + dirs + `]}`)
	}
	currentAssignment, _, _ := strings.Cut(readSample(t, "reassign-generate.txt"), "Proposed")

	refusals := []refusal{
		{planOf(), "empty or missing"},
		{describeRow("a", 0, "1"), "empty or missing"},
		{planOf(planRow("a", 0, "")), `the ids of its "replicas"`},
		{planOf(planRow("a", 0, "1,1")), "broker 1 twice"},
		{planOf(row, "\n"+row), "line 2: a/0 is in the plan twice"},
		{planOf(row) + planOf(planRow("b", 0, "1")), "line 2: a second plan"},
		{withLogDirs(`"any"`), "2 replicas but 1 log_dirs"},
		{withLogDirs(`"any","/data"`), `log directory "/data"`},
		{currentAssignment, "no plan follows it"},
	}
	for _, r := range refusals {
		_, err := LoadPlan(t.Context(), "-", strings.NewReader(r.text))
		wantInputError(t, err, r.want)
	}
}

func TestAnElectionIsAPlanThatNeedsNoReplicas(t *testing.T) {
	const text = `{"partitions": [{"topic": "b", "partition": 1}, {"topic": "a", "partition": 0}]}`
	got, err := LoadElection(t.Context(), "-", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	want := []Move{{Topic: "a", Partition: 0}, {Topic: "b", Partition: 1}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnElectionMustNameItsPartitionsInOneDocument(t *testing.T) {
	const election = `{"partitions": [{"topic": "a", "partition": 0}]}`
	refusals := []refusal{
		{`{"partitions": []}`, "no JSON that names a partition"},
		{`{"partitions": [{"topic": "a"}]}`, `needs a "topic" and a "partition"`},
		{`{"partitions": [` + strings.Repeat("[", 100), "nested deeper"},
		{textOf(election, election), "line 2: a second plan"},
	}
	for _, r := range refusals {
		_, err := LoadElection(t.Context(), "-", strings.NewReader(r.text))
		wantInputError(t, err, r.want)
	}
}
