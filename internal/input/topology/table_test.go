package topology

import (
	"strings"
	"testing"
)

func TestTheTablesOfOtherClientsAreRead(t *testing.T) {
	rpkTable := textOf(
		"PARTITION LEADER EPOCH REPLICAS HIGH-WATERMARK",
		"0 1 0 [1 2] 5",
	)
	runReadCases(t, map[string]readCase{
		"ccloud": {text: readSample(t, "table-ccloud.txt"), want: "stock=10:2:3,3:0:2", underReplicated: 1},
		"kcl":    {text: readSample(t, "table-kcl.txt"), want: "audit=21:3 stock=3:21", underReplicated: 1},
		"rpk": {
			text:    readSample(t, "table-rpk.txt"),
			want:    "stock=1:0,1:2,0:2",
			warning: "line 15: every list of replicas is sorted by id",
		},
		"rpk after its commands": {
			text: "$ rpk topic describe -p a\n" + rpkTable + "$ rpk topic describe b -p\n" + rpkTable,
			want: "a=1:2 b=1:2",
		},
		"rpk alone": {
			text:    rpkTable,
			want:    "unnamed-1=1:2",
			warning: "line 2: kctl found no name for the topic",
		},
		"rpk's errors": {
			text: textOf(
				"NAME a",
				"PARTITION  LEADER  REPLICAS  LOAD-ERROR            HIGH-WATERMARK",
				"0          -1      [1 2]     There is no leader.   -",
			),
			want: "a=1:2",
		},
		"kaf": {
			text: textOf(
				"Name:  a",
				"Internal:  false",
				"Partitions:",
				"  Partition  High Watermark  Leader  Replicas  ISR",
				"  ---------  --------------  ------  --------  ---",
				"  0          17              3       [1 2 3]   [1 2]",
				"Summed HighWatermark:  17",
				"Config:",
				"  Name  Value",
				"  segment.ms  1",
			),
			want:            "a=3:1:2",
			underReplicated: 1,
			warning:         "each leader is taken to be the preferred one",
		},
		"kafkactl": {
			text: textOf(
				"$ kafkactl describe topic a",
				"PARTITION     NEWEST_OFFSET     LEADER     REPLICAS     IN_SYNC_REPLICAS",
				"0             5                 k1:9092    1,2          1,2",
				"1             5                            2,3",
			),
			want:            "a=1:2,2:3",
			underReplicated: 1,
			warning:         "the lowest ids lead",
		},
		"topicctl": {
			text: textOf(
				"  TOPIC | ID |      LEADER      |  ISR  | REPLICAS | DISTINCT | STATUS",
				"        |    |                  |       |          |  RACKS   |",
				"--------+----+---",
				"  a     | 0  | 1 (WrongLeader)  | [1]   | [ 2  1]  | 2        | Under-replicated",
			),
			want:            "a=2:1",
			underReplicated: 1,
		},
		"Markdown": {
			text: textOf(
				"Topic: a",
				"| Partition ID | Leader | Replicas | In-Sync Replicas |",
				"|--:|---|---|---|",
				"| 0 | 2 | 2, 1 | |",
			),
			want:            "a=2:1",
			underReplicated: 1,
		},
		"box drawing": {
			text: textOf(
				"│ Topic │ Partition │ Replicas │",
				"├───┼───┼───┤",
				"│ a │ 0 │ 2,1 │",
				"│   │ 1 │ 1,3 │",
			),
			want: "a=2:1,1:3",
		},
		"text within a table": {
			text: "NAME a\n" + rpkTable + textOf(
				"connection lost, retrying",
				"1 2 0 [2 3] 5",
			),
			want: "a=1:2,2:3",
		},
		"other tables after one": {
			text: "NAME a\n" + rpkTable + textOf(
				"ID HOST PORT RACK UP",
				"1 k1 9092 7 yes",
				"TOPIC PARTITION OFFSET END LAG",
				"7 1 2 3 4",
			),
			want: "a=1:2",
		},
	})
}

func TestTablesAreReadWhateverSeparatesTheirCells(t *testing.T) {
	tables := map[string][]string{
		"tabs, with empty cells and headings of several words": {
			"Topic: a",
			"Partition→Log Size→Leader→Replicas→In Sync Replicas→Under Replicated?",
			"0→9,000→7→(7,5)→(7,5)→false",
			"1→→5→(5,6)→(5)→true",
		},
		"tabs, with a first column of tick boxes": {
			"→Topic→Partition ID→Replica Nodes→In-sync Replica Nodes",
			"→a→0→7 5→7 5",
			"→→1→5, 6→5",
		},
		"tabs that only pad": {
			"Topic→→Partition→Replicas→ISR",
			"a→0→→7,5→7,5",
			"a→1→→→5,6→→5",
		},
		"tabs in the header alone": {
			"Topic→Partition→Replicas→ISR",
			"a 0 7,5 7,5",
			"a 1 5,6 5",
		},
		"commas and quotes": {
			`Topic Name,Partition #,Leader (broker id),Replicas,ISR,,`,
			`a,0,7,"7,5","7,5",,`,
			`,,,,,,`,
			`"a","1","5","5;6","5",,,`,
		},
		"semicolons": {
			"topic;partition;replicas;isr",
			"a;0;7,5;7,5",
			"a;1;5,6;5",
		},
		"spaces and round lists": {
			"Topic  Partition  Replicas  ISR",
			"a  0  (7 5)  (7, 5)",
			"a  1  (5 6)  (5)",
		},
		"each replica has a core": {
			"TOPIC  PARTITION  REPLICA-CORE  ISR",
			"a  0  [7-0 5-12]  [7 5]",
			"a  1  [5-3 6-3]  [5]",
		},
	}

	cases := map[string]readCase{}
	for name, lines := range tables {
		cases[name] = readCase{text: tabs(textOf(lines...)), want: "a=7:5,5:6", underReplicated: 1}
	}
	runReadCases(t, cases)
}

func TestRedpandasOwnPartitionsAreNoTopics(t *testing.T) {
	l := mustLoadText(t, textOf(
		"NAMESPACE  TOPIC  PARTITION  LEADER-ID  REPLICA-CORE",
		"kafka  a  0  4  [2-1 4-0]",
		"redpanda  controller  0  2  [2-0 4-0 9-0]",
	))
	if got := assignmentText(l.Topology); got != "a=4:2" {
		t.Errorf("got %s", got)
	}
	if !strings.Contains(l.Warnings[0], "line 3: the namespaces") {
		t.Errorf("the warnings are %q", l.Warnings)
	}
}
