package topology

import (
	"strings"
	"testing"
)

// tabs lets a test show where a text has them.
func tabs(text string) string { return strings.ReplaceAll(text, "→", "\t") }

func TestTablesAreReadHoweverTheirCellsAreParted(t *testing.T) {
	const want = "a=7:5,5:6"
	for name, text := range map[string]string{
		"tabs, with empty cells and headings of several words": "Topic: a\n" +
			"Partition→Log Size→Leader→Replicas→In Sync Replicas→Under Replicated?\n" +
			"0→9,000→7→(7,5)→(7,5)→false\n1→→5→(5,6)→(5)→true\n",
		"tabs, with a first column of tick boxes": "→Topic→Partition ID→Replica Nodes→In-sync Replica Nodes\n" +
			"→a→0→7 5→7 5\n→→1→5, 6→5\n",
		"tabs that only pad":       "Topic→→Partition→Replicas→ISR\na→0→→7,5→7,5\na→1→→→5,6→→5\n",
		"tabs in the header alone": "Topic→Partition→Replicas→ISR\na 0 7,5 7,5\na 1 5,6 5\n",
		"commas and quotes": "Topic Name,Partition #,Leader (broker id),Replicas,ISR,,\n" +
			"a,0,7,\"7,5\",\"7,5\",,\n,,,,,,\n\"a\",\"1\",\"5\",\"5;6\",\"5\",,,\n",
		"semicolons":              "topic;partition;replicas;isr\na;0;7,5;7,5\na;1;5,6;5\n",
		"spaces and round lists":  "Topic  Partition  Replicas  ISR\na  0  (7 5)  (7, 5)\na  1  (5 6)  (5)\n",
		"each replica has a core": "TOPIC  PARTITION  REPLICA-CORE  ISR\na  0  [7-0 5-12]  [7 5]\na  1  [5-3 6-3]  [5]\n",
	} {
		t.Run(name, func(t *testing.T) {
			l, err := loadText(t, tabs(text))
			if err != nil {
				t.Fatal(err)
			}
			if got := brief(l.Topology); got != want || l.UnderReplicated != 1 || l.Warnings != nil {
				t.Errorf("got %s with %d under-replicated and %q, want %s with 1", got, l.UnderReplicated, l.Warnings, want)
			}
		})
	}
}

func TestRedpandasOwnPartitionsAreNoTopics(t *testing.T) {
	l, err := loadText(t, "NAMESPACE  TOPIC  PARTITION  LEADER-ID  REPLICA-CORE\n"+
		"kafka  a  0  4  [2-1 4-0]\nredpanda  controller  0  2  [2-0 4-0 9-0]\n")
	if err != nil {
		t.Fatal(err)
	}
	if got := brief(l.Topology); got != "a=4:2" || !strings.Contains(l.Warnings[0], "line 3: the namespaces") {
		t.Errorf("got %s with %q", got, l.Warnings)
	}
}

func TestARefusalSaysOnlyWhatIsTrueOfTheFile(t *testing.T) {
	goodRow := planRow("a", 0, "1")
	for _, c := range []struct{ text, want string }{
		{"Topic  Partition  Holders\na  0  1,2\n", `line 1: "Topic Partition Holders" lacks the heading`},
		{"Topic  Partition  Replicas\na\n0\n1,2\n", "line 1: kctl can read no row below this header"},
		{"Partition Log Size Leader Replicas In Sync\n0 7 1 (1,2) (1,2)\n", "line up with the header on line 1"},
		{"Partition | Leader | Replicas\n0 | 1 | 2,3\n", "line 2: the leader 1 is not among the replicas [2 3] ("},
		{"Errors\nERROR_LOG\napp.Exceptions\n", "line 3: found no partitions by the end"},
		{"[10:00] ERROR Timed out\n", "line 1: found no partitions, and this line reads like an error"},
		{`{"topics":[{"name":"a","partitions":[{"partition":0,"replicas":[1]}]}]}`, "this JSON is not kcat's"},
		{planOf(goodRow) + planOf(`{"topic":"b"}`), "line 2: entry 1 of the plan needs"},
		{planOf(`"a-1"`, goodRow), "entry 1 of the plan cannot be a JSON string"},
	} {
		_, err := loadText(t, c.text)
		wantInputError(t, err, c.want)
	}
}

func TestALogLineThatListsPartitionsIsNoPlan(t *testing.T) {
	l, err := loadText(t, `{"level":"info","partitions":["a-0",1]}`+"\n"+describeRow("a", 0, "1,2"))
	if err != nil || brief(l.Topology) != "a=1:2" {
		t.Errorf("got %v, %v", l, err)
	}
}
