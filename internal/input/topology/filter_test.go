package topology

import (
	"fmt"
	"testing"
)

const (
	describeCommand = "$ kafka-topics.sh --bootstrap-server k:9092 --describe"
	shortHeaderOfA  = "Topic: a PartitionCount: 1\n"
	kcatListingOfA  = "topic \"a\" with 1 partitions:\npartition 0, leader 1, replicas: 1, isrs: 1\n"
)

func underReplicatedRow(topic string) string {
	return "Topic: " + topic + " Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1\n"
}

// kcatJSONFor is what kcat prints when it is asked for a topic, or for "*".
func kcatJSONFor(query string) string {
	return fmt.Sprintf(`{"originating_broker":{"id":1},"query":{"topic":%q},`+
		`"topics":[{"topic":"a","partitions":[{"partition":0,"replicas":[{"id":1}]}]}]}`, query)
}

func TestAFilteredListingIsCalledPartOfACluster(t *testing.T) {
	tests := []struct{ text, warning string }{
		{
			describeCommand + " --under-replicated-partitions\n" + underReplicatedRow("a"),
			"line 1: this listing is filtered (--under-repl",
		},
		{
			describeCommand + " \\\n  --at-min-isr-partitions\n" + rowOfA,
			"line 2: this listing is filtered (--at-min-isr",
		},
		{describeCommand + " --topic 'a.*'\n" + shortHeaderOfA + rowOfA + "$ exit\n", "(--topic 'a.*')"},
		{describeCommand + " --exclude-internal\n" + shortHeaderOfA + rowOfA, "(--exclude-internal)"},
		{describeCommand + " | head -2\n" + shortHeaderOfA + rowOfA, "(| head)"},
		{underReplicatedRow("a") + underReplicatedRow("b"), "line 1: no topic has a header and no partition is healthy"},
		{shortHeaderOfA + rowOfA + "[...]\n", "line 3: lines seem to be left out"},
		{"Metadata for a (from broker 1: k:9092/1):\n" + kcatListingOfA, "(Metadata for a)"},
		{kcatJSONFor("a"), `(kcat -t "a")`},
	}
	for _, test := range tests {
		l := mustLoadText(t, test.text)
		wantWarning(t, l, test.warning)
		wantWarning(t, l, "part of a cluster")
	}
}

func TestAWholeListingIsNotCalledFiltered(t *testing.T) {
	emptyFilteredListing := describeCommand + " --unavailable-partitions\n"
	texts := []string{
		describeCommand + "\n" + shortHeaderOfA + underReplicatedRow("a"),
		describeCommand + " --topic '.*'\n" + shortHeaderOfA + rowOfA,
		emptyFilteredListing + describeCommand + "\n" + shortHeaderOfA + rowOfA,
		"Metadata for all topics (from broker 1: k:9092/1):\n" + kcatListingOfA,
		kcatJSONFor("*"),
	}
	for _, text := range texts {
		wantWarning(t, mustLoadText(t, text), "")
	}
}
