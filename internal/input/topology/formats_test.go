package topology

import (
	"strings"
	"testing"
)

// A readCase is a text, with what must be read from it and said of it.
type readCase struct {
	text            string
	want            string // as assignmentText writes it
	underReplicated int
	warning         string // part of the only warning, or empty if there must be none
}

func runReadCases(t *testing.T, cases map[string]readCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l := mustLoadText(t, c.text)
			wantCreatable(t, l.Topology)
			if got := assignmentText(l.Topology); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if l.UnderReplicated != c.underReplicated {
				t.Errorf("%d partitions are under-replicated, want %d", l.UnderReplicated, c.underReplicated)
			}
			wantWarning(t, l, c.warning)
		})
	}
}

// The lines that most tests are made of. Each is about the topic a, whose one partition is on the brokers 1 and 2.
const (
	headerOfA    = "Topic: a\tPartitionCount: 1\tReplicationFactor: 2\tConfigs: "
	rowOfA       = "\tTopic: a\tPartition: 0\tLeader: 1\tReplicas: 1,2\tIsr: 1,2\n"
	kcatTopicOfA = `  topic "a" with 1 partitions:`
)

func TestTheOutputOfKafkaTopicsIsReadByTheNamesOfItsFields(t *testing.T) {
	runReadCases(t, map[string]readCase{
		"rows out of order": {
			text: describeRow("b", 1, "1001") + rowOfA + describeRow("b", 0, "2147483647,0,5"),
			want: "a=1:2 b=2147483647:0:5,1001",
		},
		"JSON in Configs": {
			text: headerOfA +
				`x={"version":1,"partitions":[{"topic":"z"}], "n": " Topic: z Partition: 9 Replicas: 9 "},y=Replicas: 3` +
				"\n" + rowOfA,
			want: "a=1:2",
		},
		"JSON in Configs over lines": {
			text: textOf(
				headerOfA+"placement={",
				` "version": 1,`,
				` "replicas": [`,
				` {`,
				` "count": 2`,
				` },`,
				` {"count":1}]}`,
			) + rowOfA,
			want: "a=1:2",
		},
		"line breaks lost": {
			text: strings.ReplaceAll(headerOfA+rowOfA+describeRow("b", 0, "3"), "\n", ""),
			want: "a=1:2 b=3",
		},
		"vendors' columns": {
			text: "Topic: a Partition: 0 Leader: 1 Leader Epoch: 4 Preferred Replicas: 9 Replicas: 1,2 Isr: 1 " +
				"Offline: 2 Offline Replicas: 2 Tier: hot\n",
			want:            "a=1:2",
			underReplicated: 1,
		},
		"a remark": {
			text: strings.TrimSpace(rowOfA) + "   <-- this one\n",
			want: "a=1:2",
		},
		"rows without a topic": {
			text: readSample(t, "describe-rows-without-topic.txt"),
			want: "audit=3 stock=1:12,12:3",
		},
		"observers": {
			text:    "Topic: a Partition: 0 Leader: 1 Replicas: 1,2,3 Isr: 1,2 Offline: Observers: 3\n",
			want:    "a=1:2:3",
			warning: "become ordinary replicas",
		},
		"live observers": {
			text:    readSample(t, "describe-live-observers.txt"),
			want:    "invoices=1:2:31,2:1:31",
			warning: "become ordinary replicas",
		},
		"a reassignment": {
			text: "Topic: a Partition: 0 Leader: 1 Replicas: 3,2,1 Isr: 1,2 Adding Replicas: 3 Removing Replicas: 1 " +
				"Elr: LastKnownElr:\n",
			want:    "a=3:2:1",
			warning: "line 1: a/0 is being reassigned; it keeps all the replicas",
		},
		"no reassignment": {
			text:            "Topic: a Partition: 0 Leader: none Replicas: 1,2 Isr: Adding Replicas: Removing Replicas:\n",
			want:            "a=1:2",
			underReplicated: 1,
		},
		"marked for deletion": {
			text: textOf(
				headerOfA+"MarkedForDeletion:true",
				strings.TrimSpace(rowOfA)+"\tMarkedForDeletion: true",
			),
			want:    "a=1:2",
			warning: "line 1: topic a is marked for deletion; it is kept",
		},
	})
}

func TestAnIncompleteListingIsMendedWithAWarning(t *testing.T) {
	runReadCases(t, map[string]readCase{
		"a repeat": {
			text:    describeRow("a", 0, "7,8") + rowOfA,
			want:    "a=1:2",
			warning: "line 2: a/0 is repeated from line 1; the last row wins",
		},
		"gaps": {
			text:    rowOfA + describeRow("a", 9_999_999, "4") + describeRow("a", 2, "3"),
			want:    "a=1:2,3,4",
			warning: "missing 9,999,997 partitions, starting with number 1",
		},
		"more than promised": {
			text:    headerOfA + "\n" + rowOfA + describeRow("a", 1, "3"),
			want:    "a=1:2,3",
			warning: "promises 1 partition, but the input has 2",
		},
		"a header alone": {
			text:    rowOfA + "Topic: b PartitionCount: 2000000000\n",
			want:    "a=1:2",
			warning: "line 2: topic b has no partitions to read; it is left out",
		},
		"no Isr column": {
			text: textOf(
				"Topic: a Partition: 0 Replicas: [1, 2]",
				"Topic: a Partition: 1 Replicas: 3",
			),
			want:    "a=1:2,3",
			warning: "no row has an Isr",
		},
		"half a row in a log": {
			text:    rowOfA + "12:00 Topic: a Partition: 1 Lead\n",
			want:    "a=1:2",
			warning: "line 2: skipped",
		},
		"half a header": {
			text:    rowOfA + "Topic: b Partitio",
			want:    "a=1:2",
			warning: "line 2: skipped",
		},
	})
}

func TestTheOutputOfKcatIsReadWithTheClustersErrors(t *testing.T) {
	runReadCases(t, map[string]readCase{
		"an error in place of the ISR": {
			text:            textOf(kcatTopicOfA, "partition 0, leader -1, replicas: 1,2, isrs: , Broker: Leader not available"),
			want:            "a=1:2",
			underReplicated: 1,
		},
		"an error after the ISR": {
			text: textOf(kcatTopicOfA, "partition 0, leader 1, replicas: 1,2, isrs: 1,2, Broker: Replica not available"),
			want: "a=1:2",
		},
		"a topic's error": {
			text: textOf(
				`topic "a" with 1 partitions: Broker: Leader not available (try again)`,
				"partition 0, leader 1, replicas: 1, isrs: 1",
			),
			want:    "a=1",
			warning: `(try again)" for topic a`,
		},
		"cut short": {
			text:    textOf(" 2 topics:", kcatTopicOfA, "partition 0, leader 1, replicas: 1, isrs: 1"),
			want:    "a=1",
			warning: "promises 2 topics, but has 1",
		},
		"a broker is down": {
			text: textOf(
				" 1 brokers:",
				" broker 1 at a:1",
				kcatTopicOfA,
				"partition 0, leader 1, replicas: 1,2, isrs: 1",
			),
			want:            "a=1:2",
			underReplicated: 1,
			warning:         "broker 2 holds replicas but is not in the list",
		},
		"after another tool's output": {
			text:    rowOfA + textOf(`topic "b" with 1 partitions:`, "partition 0, leader 3, replicas: 3, isrs: 3"),
			want:    "a=1:2 b=3",
			warning: "mixes the formats describe and kcat",
		},
		"a row without replicas": {
			text: textOf(
				`topic "a" with 2 partitions:`,
				"partition 0, leader 1, replicas: 1, isrs: 1",
				"partition 1, leader -1, replicas: , isrs: ",
			),
			want:    "a=1",
			warning: "line 3: a/1 has no replicas; it is left out",
		},
		"a row without replicas in JSON": {
			text: `{"topics":[{"partitions":[{"partition":0,"replicas":[{"id":1}]},{"partition":1,"replicas":[]}],` +
				`"topic":"a"}]}`,
			want:    "a=1",
			warning: "a/1 has no replicas",
		},
	})
}

func TestAPlanGivesATopologyIfNothingCloserToTheClusterDoes(t *testing.T) {
	generated := readSample(t, "reassign-generate.txt")
	runReadCases(t, map[string]readCase{
		"plans end to end": {
			text: strings.TrimSpace(planOf(planRow("a", 0, "1"))) + planOf(planRow("b", 0, "2")),
			want: "a=1 b=2",
		},
		"a plan after a prompt": {
			text: "$ cat plan.json " + planOf(planRow("a", 0, "1")),
			want: "a=1",
		},
		"the output of --generate": {
			text:    generated,
			want:    "stock=1:2,2:3",
			warning: "line 5: took the current assignment and ignored the proposed plan",
		},
		"the output of --generate on one line": {
			text:    strings.ReplaceAll(generated, "\n", " "),
			want:    "stock=1:2,2:3",
			warning: "ignored the proposed plan",
		},
		"a proposal alone": {
			text:    "Proposed partition reassignment configuration\n" + planOf(planRow("a", 0, "4")),
			want:    "a=4",
			warning: "took the proposed plan",
		},
		"a listing and a plan": {
			text:    rowOfA + planOf(planRow("a", 0, "4")),
			want:    "a=1:2",
			warning: "took the listing of topics and ignored the plan",
		},
		"a line of a log that lists partitions is no plan": {
			text: `{"level":"info","partitions":["a-0",1]}` + "\n" + rowOfA,
			want: "a=1:2",
		},
	})
}
