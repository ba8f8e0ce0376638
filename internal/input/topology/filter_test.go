package topology

import (
	"strings"
	"testing"
)

func TestAFilteredListingIsCalledPartOfACluster(t *testing.T) {
	const (
		command  = "$ kafka-topics.sh --bootstrap-server k:9092 --describe"
		header   = "Topic: a PartitionCount: 1\n"
		troubled = "Topic: a Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1\n"
		kcatRows = "topic \"a\" with 1 partitions:\npartition 0, leader 1, replicas: 1, isrs: 1\n"
		kcatJSON = `{"originating_broker":{"id":1},"query":{"topic":"QUERY"},` +
			`"topics":[{"topic":"a","partitions":[{"partition":0,"replicas":[{"id":1}]}]}]}`
	)
	healthy := describeRow("a", 0, "1,2")
	for _, c := range []struct{ text, want string }{
		{command + " --under-replicated-partitions\n" + troubled, "line 1: this listing is filtered (--under-repl"},
		{command + " \\\n  --at-min-isr-partitions\n" + healthy, "line 2: this listing is filtered (--at-min-isr"},
		{command + " --topic 'a.*'\n" + header + healthy + "$ exit\n", "(--topic 'a.*')"},
		{command + " --exclude-internal\n" + header + healthy, "(--exclude-internal)"},
		{command + " | head -2\n" + header + healthy, "(| head)"},
		{troubled + strings.Replace(troubled, " a ", " b ", 1), "line 1: no topic has a header and no partition is healthy"},
		{header + healthy + "[...]\n", "line 3: lines seem to be left out"},
		{"Metadata for a (from broker 1: k:9092/1):\n" + kcatRows, "(Metadata for a)"},
		{strings.Replace(kcatJSON, "QUERY", "a", 1), `(kcat -t "a")`},

		{command + "\n" + header + troubled, ""},
		{command + " --topic '.*'\n" + header + healthy, ""},
		{command + " --unavailable-partitions\n" + command + "\n" + header + healthy, ""},
		{"Metadata for all topics (from broker 1: k:9092/1):\n" + kcatRows, ""},
		{strings.Replace(kcatJSON, "QUERY", "*", 1), ""},
	} {
		l, err := loadText(t, c.text)
		if err != nil {
			t.Fatal(err)
		}
		all := strings.Join(l.Warnings, "\n")
		isRight := len(l.Warnings) == 1 && strings.Contains(all, c.want) && strings.Contains(all, "part of a cluster")
		if c.want == "" {
			isRight = len(l.Warnings) == 0
		}
		if !isRight {
			t.Errorf("%q gives the warnings %q, want %q", c.text, l.Warnings, c.want)
		}
	}
}
