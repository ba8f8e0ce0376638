package report

import (
	"strings"
	"testing"

	"github.com/kctl/kctl/bench"
)

func tuningText(t *testing.T, found *bench.Tuning) string {
	t.Helper()
	var text strings.Builder
	if err := WriteTuning(&text, Table, found); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestAdviceComesWithItsEvidenceAndItsSettingsInOrder(t *testing.T) {
	text := tuningText(t, &bench.Tuning{PauseMS: 300, Advice: []bench.Advice{{
		Target:           "zk",
		Verdict:          bench.Safe,
		FailureTimeoutMS: 500,
		FailedAtMS:       400,
		Disturbances:     30,
		Played:           map[string]int{"pause": 28, "restart": 2},
		FalseAlarmBound:  0.09503,
		FailoverMS:       612,
		Floor:            "whole ticks",
		Tried: []bench.Attempt{
			{FailureTimeoutMS: 400, Survived: 4, Failure: "an election"},
			{FailureTimeoutMS: 500},
		},
		Changes: []bench.Change{
			{Where: "every server", Note: strings.Repeat("A long note. ", 20), Lines: []string{"tickTime=50"}},
			{Where: "every client", Lines: []string{"session=500"}},
		},
	}}})
	wantText(t, text,
		"zk 500ms 612ms 30 under 9.6% 400ms",
		"zk at 400ms, having survived 4: an election.",
		"zk at 500ms survived 28 pauses and 2 restarts.",
		"zk's lower limit: whole ticks.",
		"# 1. On every server.",
		"tickTime=50 # 2. On every client. session=500")

	// The block can be pasted into a config file if each line below its heading is a comment or a setting.
	_, block, _ := strings.Cut(text, "    # zk at 500ms.")
	belowHeading := strings.Split(strings.TrimSpace(block), "\n")[1:]
	for _, l := range belowHeading {
		commentOrSetting := strings.HasPrefix(l, "    #") || strings.Contains(l, "=")
		if !commentOrSetting || len(l) > terminalWidth {
			t.Errorf("the settings have the line %q", l)
		}
	}
}

func TestAdviceSaysThatAPrimaryWasSpared(t *testing.T) {
	text := tuningText(t, &bench.Tuning{PauseMS: 300, Advice: []bench.Advice{
		{Target: "postgres", FailureTimeoutMS: 500, NoElection: true},
		{Target: "etcd", FailureTimeoutMS: 1000},
	}})
	wantText(t, text, "postgres's primary was not restarted")
	wantNoText(t, text, "etcd's primary")
}

func TestJudgedValueGetsAnAnswerForEachTarget(t *testing.T) {
	text := tuningText(t, &bench.Tuning{AskedMS: 1500, PauseMS: 300, Advice: []bench.Advice{
		{
			Target: "etcd", Verdict: bench.Safe, FailureTimeoutMS: 2000,
			Tried: []bench.Attempt{{FailureTimeoutMS: 2000, Survived: 100}},
		},
		{
			Target: "raft", Verdict: bench.Unsafe, FailedAtMS: 1500,
			Tried: []bench.Attempt{{FailureTimeoutMS: 1500, Survived: 4, Failure: "an election"}},
		},
		{
			Target: "zk", Verdict: bench.Unknown, Unfinished: "the budget ran out",
			Tried: []bench.Attempt{{FailureTimeoutMS: 1500, Survived: 2}},
		},
	}})
	wantText(t, text,
		"Is a failure timeout of 1.5s safe with pauses of 300ms?",
		"etcd 2s yes",
		"raft 1.5s no",
		"zk 1.5s unknown",
		"zk at 1.5s was cut short, having survived 2.")
}
