package report

import (
	"fmt"
	"html"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kctl/kctl/bench"
)

func defaultRun() *bench.Results {
	targets := madeUpTargets("zk:classic", "zk", "zk:log", "etcd", "etcd:log", "raft")
	return madeUpRun([]string{"shutdown", "failover"}, targets, 3, 10_000)
}

func TestTheFirstScreenOfADefaultRunIsShortAndLeavesTheRestToVerbose(t *testing.T) {
	run := defaultRun()
	// A slow spell in the last round adds a line to each table.
	edited(run.Trials, func(t *bench.Trial) {
		if t.Round == 3 && t.Backend == "zk" {
			t.Phases.Commit += 2 * t.Phases.Recovery()
		}
	})

	brief := render(t, Table, run)
	// Three more lines say where the results are.
	if lines := strings.Count(brief, "\n"); lines > 32 {
		t.Errorf("there are %d lines:\n%s", lines, brief)
	}
	details := []string{"propagate", "Peak memory", "Design, on the same store", "Unplanned"}
	wantText(t, brief, "Rounds disagree", "not Kafka's", "3 trials in 3 rounds on fresh clusters")
	wantNoText(t, brief, details...)
	wantText(t, render(t, verbose, run), details...)
}

func TestABarIsSolidUpToItsIntervalAndShadedAcrossIt(t *testing.T) {
	run := runOf(detectedAfter(0, trialsOf("a", 80, 100, 125)), detectedAfter(0, trialsOf("b", 2, 2, 2)))
	want := []string{
		"target  recovery  ▒ 95% interval  1ms        10ms      100ms",
		"a          100ms      57.4-174ms  ███████████████████▒▒▒▒▒",
		"b         2.00ms     1.95-2.05ms  ██▒",
	}
	if diff := cmp.Diff(want, strings.Split(render(t, Table, run), "\n")[1:4]); diff != "" {
		t.Error(diff)
	}
}

func TestAWideScaleIsLabelledUpToItsEnd(t *testing.T) {
	scale := barScale{firstPower: 0, lastPower: 4.4}
	if got, want := scale.heading(), "1ms        100ms      10s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThePageOpensWithTheAnswerAndHowSureItIs(t *testing.T) {
	sure := render(t, HTML, runOf(sixOf("a", 100), sixOf("b", 10)))
	wantText(t, sure, "b recovers fastest", "How sure:</b> Medians of 6 trials in 6 rounds on fresh clusters.")
	wantNoText(t, sure, `"certainty unsure"`)

	// In the crash, b recovers ten times as fast, but detects later.
	crash := inScenario("crash", sixOf("a", 100), detectedAfter(1200, sixOf("b", 10)))
	wantText(t, render(t, HTML, runOf(sixOf("a", 100), sixOf("b", 10), crash)),
		"<h1>b recovers fastest in every comparison.</h1>", "the winner stays clearly ahead in 1 of 2.")

	oneTrialEach := runOf(sixOfTarget("kafka:zk", 3000)[:1], sixOfTarget("kafka:kraft", 50)[:1])
	unsure := render(t, HTML, oneTrialEach)
	wantText(t, unsure, "there are too few rounds to say what KRaft saves.</h1>",
		`"certainty unsure"`, "Medians of 1 trial on one cluster. That is too little to compare targets")
	wantNoText(t, unsure, "shorter")
}

func TestPlotsShowTheWholeOutageBesideRecoveryAlone(t *testing.T) {
	run := runOf(inScenario("crash", sixOf("zk", 560), sixOf("raft", 20)))
	for _, f := range []Format{HTML, SVG} {
		wantText(t, render(t, f, run),
			"crash: the whole outage", ">1.46s</text>", ">920ms</text>",
			"crash: recovery alone", ">560ms</text>", ">20.0ms</text>")
	}
}

func TestThePageListsEveryAffectedTopicByItsPartitionsWithoutALeader(t *testing.T) {
	var topics []bench.TopicHit
	for i := 1; i <= 300; i++ {
		topics = append(topics, bench.TopicHit{Topic: fmt.Sprint("topic-", i), Leaderless: i, UnderMinISR: 301 - i})
	}
	run := runOf(edited(sixOf("raft", 10), func(t *bench.Trial) { t.WorstTopics = topics[295:] }))
	run.Trials[2].WorstTopics = topics

	page := html.UnescapeString(render(t, HTML, run))
	previous := 0
	for i := 300; i >= 1; i-- {
		at := strings.Index(page, fmt.Sprintf(">topic-%d</th>", i))
		if at < previous {
			t.Fatalf("topic-%d is missing or out of order", i)
		}
		previous = at
	}
	wantText(t, render(t, Table, run), "topic-300 (300 leaderless, 1 under the minimum), topic-299", "and 295 more")
}

func TestAProvisionalTableHasEveryMedianAndNoVerdict(t *testing.T) {
	run := runOf(trialsOf("a", 100), trialsOf("b", 5), inScenario("crash", unrecovered("a", 1), failure("b", "x")))
	var got strings.Builder
	if err := WriteProvisional(&got, run); err != nil {
		t.Fatal(err)
	}
	want := "Provisional: median recovery so far, of 1 trial on one cluster " +
		"a b failover, 10k 100ms 5.00ms crash, 10k no recovery failed"
	if flattened(got.String()) != want {
		t.Errorf("got:\n%s", got.String())
	}
}
