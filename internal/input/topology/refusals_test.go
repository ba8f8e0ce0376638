package topology

import (
	"strings"
	"testing"
)

// A refusal is a text that cannot be read, and part of the error that says why.
type refusal struct{ text, want string }

func wantRefusals(t *testing.T, refusals []refusal) {
	t.Helper()
	for _, r := range refusals {
		_, err := loadText(t, r.text)
		wantInputError(t, err, r.want)
	}
}

func TestAnInputWithoutPartitionsIsRefusedWithTheLikeliestCause(t *testing.T) {
	wantRefusals(t, []refusal{
		{"", "standard input: no partitions: the input is empty"},
		{"hello\nworld\n", "line 2: found no partitions"},
		{"hello\n", "give kafka://HOST:PORT"},
		{"Topic: a PartitionCount: 3\n", "no row of a partition that kctl can read"},
		{planOf(), "no partitions"},
		{describeRow("a", 0, ""), "no partition has any replicas"},
		{"\x1f\x8b\x08\x00\x01\x02\x03\x04\x05\x06\x07\x08", "line 1: a zero byte, so this is not UTF-8 text"},
		{
			textOf("$ kafka-topics.sh --describe", "Error while executing topic command : Timed out"),
			"line 2: found no partitions, and this line reads like an error",
		},
		{"[10:00] ERROR Timed out\n", "line 1: found no partitions, and this line reads like an error"},
		// These only have such a word in a name.
		{textOf("Errors", "ERROR_LOG", "app.Exceptions"), "line 3: found no partitions by the end"},
	})
}

func TestWhatKafkaCouldNotCreateIsRefused(t *testing.T) {
	var tooManyReplicas []int32
	for id := range int32(65) {
		tooManyReplicas = append(tooManyReplicas, id)
	}
	wantRefusals(t, []refusal{
		{describeRow("a", 0, "1,2147483648"), `"2147483648" is not`},
		{describeRow("a", 0, "1,-2"), `"-2" is not`},
		{describeRow("a", 0, "1,1"), "lists broker 1 twice"},
		{describeRow("a", 0, joinIDs(tooManyReplicas, ",")), "65 replicas"},
		{describeRow("a", 10_000_000, "1"), "not from 0 to 9,999,999"},
		{describeRow("a b", 0, "1"), `"a b" is not a topic name`},
		{describeRow("..", 0, "1"), "not a topic name"},
		{describeRow(strings.Repeat("a", 250), 0, "1"), "not a topic name"},
		{describeRow("__cluster_metadata", 0, "1"), "reserved"},
		{describeRow("a.b", 0, "1") + describeRow("a_b", 0, "1"), "line 2: topics a.b and a_b cannot both exist"},
	})
}

func TestDamagedOutputOfKafkaTopicsIsRefusedWithItsLineAndCause(t *testing.T) {
	unendedRow := strings.TrimSpace(rowOfA)
	rowWithoutItsStart := rowOfA[4:]
	wantRefusals(t, []refusal{
		{rowOfA + describeRow("a", 1, "1,x"), `line 2: topic a: Replicas: "x" is not a whole number`},
		{rowOfA + describeRow("a", 1, "1,2 3"), `line 2: topic a: Replicas: "2 3"`},
		{"Topic: a PartitionCount: many\n", "line 1: PartitionCount"},
		{"Topic: a Partition: 0 Leader: who Replicas: 1 Isr: 1\n", `leader: "who"`},
		{rowOfA + "Topic: a Partition: 1 Leader: 1", "line 2: topic a: the row has no Replicas"},
		{rowOfA + "Topic: a Partition: 1 Leader: 1 Replicas: 1", "line 2: the row has no Isr"},
		{textOf("Topic: a Partition: 0 Leader: 1 Replicas: 1", ",2 Isr: 1,2"), "line 1: the row has no Isr"},
		{rowWithoutItsStart, `line 1: a partition's row has no "Topic:"`},
		{unendedRow + unendedRow, `Isr: "2Topic:"`},
		{unendedRow + " Partition: 1 Replicas: 3 Isr: 3", "is a line break missing?"},
	})
}

func TestDamagedOutputOfKcatIsRefusedWithItsLineAndCause(t *testing.T) {
	const topic = `topic "a" with 2 partitions:` + "\n"
	wantRefusals(t, []refusal{
		{"partition 0, leader 1, replicas: 1, isrs: 1\n", "line 1: a partition comes before"},
		{topic + "partition 0, leader 1, repl", "line 2: expected partition N"},
		{topic + "partition 0, leader 1, replicas: 1;2, isrs: 1", `line 2: topic a: replicas: "1;2"`},
		{`topic "a" wi`, "line 1: expected topic"},
		{"broker x at a:1\n", `broker: "x"`},

		{
			`{"topics":[{"topic":"a","partitions":[{"partition":0,"replicas":[{}]}]}]}`,
			`topic a: a replica of partition 0 has no "id"`,
		},
		{`{"brokers":[{"id":-1}]}`, "negative"},
		{`{"brokers":[{"id":"1"}]}`, "a broker's id cannot be a JSON string"},
	})
}

func TestATableThatMayBeMisreadIsRefusedWithItsLineAndCause(t *testing.T) {
	wantRefusals(t, []refusal{
		{
			textOf("NAME  PARTITIONS  REPLICAS", "a     3           2"),
			`line 1: "NAME PARTITIONS REPLICAS" lacks the heading Partition or Replicas`,
		},
		{
			textOf("Cluster ID | Topic Name | Partition ID | Leader ID", "x | a | 0 | 1"),
			"lacks the heading Partition or Replicas",
		},
		{textOf("Topic  Partition  Holders", "a  0  1,2"), `line 1: "Topic Partition Holders" lacks the heading`},
		{textOf("Topic  Partition  Replicas", "a", "0", "1,2"), "line 1: kctl can read no row below this header"},

		{textOf("Partition | Leader | Replicas", "0 | 1 | 3"), "line 2: the leader 1 is not among the replicas [3]"},
		// A list of two cannot be a count of brokers, so the error ends without that guess.
		{textOf("Partition | Leader | Replicas", "0 | 1 | 2,3"), "line 2: the leader 1 is not among the replicas [2 3] ("},

		{textOf("Partition | Leader | Replicas", "0 | 1 | 1 | 2"), "line 2: the row has 4 cells"},
		{textOf("Partition Leader Replicas Isr", "0 1 1,2"), "line 2: the row has 3 cells, which do not line up"},
		{textOf("Partition Log Size Leader Replicas In Sync", "0 7 1 (1,2) (1,2)"), "line up with the header on line 1"},
		{"Partition  Leader  Replicas  Isr\n0          1       1,2", "line 2: the row ends early"},
		{textOf("Topic Partition Replicas", "a x [1 2]"), `line 2: topic a: Partition: "x"`},
	})
}

func TestADamagedPlanIsRefusedWithItsLineAndCause(t *testing.T) {
	row := planRow("a", 0, "1")
	plan := planOf(row)
	wantRefusals(t, []refusal{
		{"\n" + plan[:45], "line 2: the JSON that starts on line 2 is cut short"},
		{planOf(row, "\n"+planRow("a", 1, "1,,2")), "line 2: the JSON that starts on line 1 is damaged"},
		{planOf(planRow("a", 0, "1\n2")), "damaged"},
		{planOf(planRow("a", 0, "")), "the ids of its"},
		{planOf(planRow("a", 0, "1,null")), "the ids of its"},
		{planOf(planRow("a", 0, `"1"`)), `entry 1 of "partitions": replicas cannot be a JSON string`},
		{planOf(planRow("a", 0, "4294967297")), "cannot be a JSON number 4294967297"},
		{planOf(planRow("a", -1, "1")), "partition number -1"},
		{planOf(`{"topic":"a","replicas":[1]}`), `needs a "topic" and a "partition"`},
		{plan + planOf(`{"topic":"b"}`), "line 2: entry 1 of the plan needs"},
		{planOf(`"a-1"`, row), "entry 1 of the plan cannot be a JSON string"},
		{planOf(row+"]}", planRow("a", 1, "1")), "outside any JSON document"},
		{plan + planRow("a", 1, "1"), "line 2: a partition stands outside"},
		{strings.Replace(plan, `"version":1`, `"version":2`, 1), `"version" is 2, and must be the number 1`},
	})
}

func TestTheJSONOfOtherClientsIsRefusedAsSuch(t *testing.T) {
	wantRefusals(t, []refusal{
		{`{"name":"a","partitions":[{"partition":0,"leader":1,"replicas":[1]}]}`, "of other clients, give the table"},
		{`{"topics":[{"name":"a","partitions":[{"partition":0,"replicas":[1]}]}]}`, "this JSON is not kcat's"},
	})
}
