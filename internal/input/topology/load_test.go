package topology

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func loadText(tb testing.TB, text string) (*Listing, error) {
	return Load(tb.Context(), "-", Options{Stdin: strings.NewReader(text)})
}

func sample(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// samples returns the rows of the table of sample files and their right results.
func samples(tb testing.TB) [][]string {
	var rows [][]string
	for line := range strings.Lines(sample(tb, "samples.tsv")) {
		rows = append(rows, strings.Split(line, "\t"))
	}
	return rows[1:]
}

// brief writes a listing's assignment as "a=1:2,2:1 b=3", as kctl topic create takes it.
func brief(t *Topology) string {
	var topics []string
	for _, topic := range t.Topics {
		var lists []string
		for _, replicas := range topic.Assignment.All() {
			lists = append(lists, join(replicas, ":"))
		}
		topics = append(topics, topic.Name+"="+strings.Join(lists, ","))
	}
	return strings.Join(topics, " ")
}

func join(ids []int32, sep string) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", sep)
}

func describeRow(topic string, partition int, replicas string) string {
	leader, _, _ := strings.Cut(replicas, ",")
	return fmt.Sprintf("\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %[4]s\n", topic, partition, leader, replicas)
}

func planOf(rows ...string) string {
	return `{"version":1,"partitions":[` + strings.Join(rows, ",") + "]}\n"
}

func planRow(topic string, partition int, replicas string) string {
	return fmt.Sprintf(`{"topic":%q,"partition":%d,"replicas":[%s]}`, topic, partition, replicas)
}

func TestSamplesGiveTheirRightResults(t *testing.T) {
	for _, want := range samples(t) {
		l, err := Load(t.Context(), filepath.Join("testdata", want[0]), Options{})
		if err != nil {
			t.Fatal(err)
		}
		s := l.Summary()
		warns := map[bool]string{true: "yes", false: "no"}[len(s.Warnings) > 0]
		got := []string{want[0], fmt.Sprint(s.Topics), fmt.Sprint(s.Partitions), join(s.Brokers, ","), fmt.Sprint(s.Leaderless), warns}
		if !slices.Equal(got, want[:6]) {
			t.Errorf("got %q, want %q; warnings %q", got, want[:6], s.Warnings)
		}
	}
}

func TestPastedFilesReadAsCleanOnesDo(t *testing.T) {
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	eachDocument := func(edit func(string) string) func(string) string {
		return func(s string) string { return regexp.MustCompile(`(?m)^\{.*\}$`).ReplaceAllStringFunc(s, edit) }
	}
	damages := map[string]func(string) string{
		"CRLF":                replace("\n", "\r\n"),
		"CR":                  replace("\n", "\r"),
		"CRCRLF":              replace("\n", "\r\r\n"),
		"tabs to a space":     replace("\t", " "),
		"non-breaking spaces": replace(" ", "\u00a0", "\t", "\u00a0\u00a0"),
		"curly quotes":        replace(`"stock"`, "“stock”"),
		"zero-width spaces":   replace(",", ",\u200b"),
		"spaces in lists":     replace(",", ", "),
		"blank lines":         replace("\n", " \n\n"),
		"colours":             replace("Topic", "\x1b[01;31m\x1b[KTopic\x1b[m\x1b[K", "stock", "\x1b[32mstock\x1b(B\x1b[0m", "\n", "\n\x1b]0;me@host\a"),
		"a mark":              func(s string) string { return "\ufeff" + s },
		"zsh's percent":       func(s string) string { return strings.TrimSpace(s) + "%   \n➜  ~ " },
		"quoted in a mail":    func(s string) string { return "> " + strings.ReplaceAll(s, "\n", "\n> ") },
		"a container's log":   func(s string) string { return "tools-1  | " + strings.ReplaceAll(s, "\n", "\ntools-1  | ") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
		"noise": func(s string) string {
			const noise = "*** {authorised users only} ***\n{\n$ kafka-topics.sh --describe | grep 'Topic: x' | grep -v 'Isr: 1'\n" +
				`{"level":"warn","version":"1.2","topics":"a","partitions":3,"brokers":["a:9092"],"msg":"Topic: a } Partition: 1"}` + "\n" +
				`$ echo '{"version":1,"topics":[{"topic":"a"}]}' > move.json` + "\n" + `{"version":1,"topics":[{"topic":"a"}]}` + "\n" +
				"%3|1700000000.1|FAIL|rdkafka#producer-1| [thrd:a:9092/9]: lost broker 9 at a:9092\n```\n"
			return noise + s + noise
		},
		"pretty JSON with sorted keys": eachDocument(func(doc string) string {
			var v any
			_ = json.Unmarshal([]byte(doc), &v)
			out, _ := json.MarshalIndent(v, "", "\t")
			return string(out)
		}),
		"JSON wrapped by a terminal": eachDocument(func(doc string) string {
			return string(bytes.Join(slices.Collect(slices.Chunk([]byte(doc), 7)), []byte("\n")))
		}),
		"unknown JSON fields": replace(`{"`, `{"note":{"a":["}"]},"`),
	}
	for _, row := range samples(t) {
		clean := sample(t, row[0])
		want, err := loadText(t, clean)
		if err != nil {
			t.Fatal(err)
		}
		for name, damage := range damages {
			got, err := loadText(t, damage(clean))
			// Warnings name lines, which move.
			sameCount := cmp.Comparer(func(a, b []string) bool { return len(a) == len(b) })
			if diff := cmp.Diff(want, got, sameCount); err != nil || diff != "" {
				t.Errorf("%s with %s: %v\n%s", row[0], name, err, diff)
			}
		}
	}
}

func TestWhatIsReadAndWhatIsSaidOfIt(t *testing.T) {
	const header = "Topic: a\tPartitionCount: 1\tReplicationFactor: 2\tConfigs: "
	const kcatTopic = "  topic \"a\" with 1 partitions:\n"
	const rpk = "PARTITION LEADER EPOCH REPLICAS HIGH-WATERMARK\n0 1 0 [1 2] 5\n"
	a0 := describeRow("a", 0, "1,2")
	for name, c := range map[string]struct {
		text, want string
		under      int
		warning    string
	}{
		"rows out of order": {describeRow("b", 1, "1001") + a0 + describeRow("b", 0, "2147483647,0,5"), "a=1:2 b=2147483647:0:5,1001", 0, ""},
		"JSON in Configs": {header + `x={"version":1,"partitions":[{"topic":"z"}], "n": " Topic: z Partition: 9 Replicas: 9 "},y=Replicas: 3` + "\n" + a0,
			"a=1:2", 0, ""},
		"JSON in Configs over lines": {header + "placement={\n \"version\": 1,\n \"replicas\": [\n {\n \"count\": 2\n },\n {\"count\":1}]}\n" + a0, "a=1:2", 0, ""},
		"newlines lost":              {strings.ReplaceAll(header+a0+describeRow("b", 0, "3"), "\n", ""), "a=1:2 b=3", 0, ""},
		"vendors' columns": {"Topic: a Partition: 0 Leader: 1 Leader Epoch: 4 Preferred Replicas: 9 Replicas: 1,2 Isr: 1 Offline: 2 Offline Replicas: 2 Tier: hot\n",
			"a=1:2", 1, ""},
		"a remark":  {strings.TrimSpace(a0) + "   <-- this one\n", "a=1:2", 0, ""},
		"observers": {"Topic: a Partition: 0 Leader: 1 Replicas: 1,2,3 Isr: 1,2 Offline: Observers: 3\n", "a=1:2:3", 0, "become ordinary replicas"},
		"a reassignment": {"Topic: a Partition: 0 Leader: 1 Replicas: 3,2,1 Isr: 1,2 Adding Replicas: 3 Removing Replicas: 1 Elr: LastKnownElr:\n",
			"a=3:2:1", 0, "line 1: a/0 is being reassigned; it keeps all the replicas"},
		"no reassignment":     {"Topic: a Partition: 0 Leader: none Replicas: 1,2 Isr: Adding Replicas: Removing Replicas:\n", "a=1:2", 1, ""},
		"marked for deletion": {header + "MarkedForDeletion:true\n" + strings.TrimSpace(a0) + "\tMarkedForDeletion: true\n", "a=1:2", 0, "line 1: topic a is marked for deletion; it is kept"},
		"a repeat":            {describeRow("a", 0, "7,8") + a0, "a=1:2", 0, "line 2: a/0 is repeated from line 1; the last row wins"},
		"gaps":                {a0 + describeRow("a", 9_999_999, "4") + describeRow("a", 2, "3"), "a=1:2,3,4", 0, "missing 9,999,997 partitions, starting with number 1"},
		"more than promised":  {header + "\n" + a0 + describeRow("a", 1, "3"), "a=1:2,3", 0, "promises 1 partition, but the input has 2"},
		"a header alone":      {a0 + "Topic: b PartitionCount: 2000000000\n", "a=1:2", 0, "line 2: topic b has no partitions to read; it is left out"},
		"no Isr column":       {"Topic: a Partition: 0 Replicas: [1, 2]\nTopic: a Partition: 1 Replicas: 3\n", "a=1:2,3", 0, "no row has an Isr"},
		"half a row in a log": {a0 + "12:00 Topic: a Partition: 1 Lead\n", "a=1:2", 0, "line 2: skipped"},
		"half a header":       {a0 + "Topic: b Partitio", "a=1:2", 0, "line 2: skipped"},

		"kcat's errors":        {kcatTopic + "partition 0, leader -1, replicas: 1,2, isrs: , Broker: Leader not available\n", "a=1:2", 1, ""},
		"kcat's ISR and error": {kcatTopic + "partition 0, leader 1, replicas: 1,2, isrs: 1,2, Broker: Replica not available\n", "a=1:2", 0, ""},
		"kcat's topic error": {"topic \"a\" with 1 partitions: Broker: Leader not available (try again)\npartition 0, leader 1, replicas: 1, isrs: 1\n",
			"a=1", 0, "(try again)\" for topic a"},
		"kcat cut short":    {" 2 topics:\n" + kcatTopic + "partition 0, leader 1, replicas: 1, isrs: 1\n", "a=1", 0, "promises 2 topics, but has 1"},
		"a broker is down":  {" 1 brokers:\n broker 1 at a:1\n" + kcatTopic + "partition 0, leader 1, replicas: 1,2, isrs: 1\n", "a=1:2", 1, "broker 2 holds replicas but is not in the list"},
		"two tools' output": {a0 + "topic \"b\" with 1 partitions:\npartition 0, leader 3, replicas: 3, isrs: 3\n", "a=1:2 b=3", 0, "mixes the formats describe and kcat"},

		"live observers":       {sample(t, "describe-live-observers.txt"), "invoices=1:2:31,2:1:31", 0, "become ordinary replicas"},
		"rows without a topic": {sample(t, "describe-rows-without-topic.txt"), "audit=3 stock=1:12,12:3", 0, ""},
		"a row without replicas": {"topic \"a\" with 2 partitions:\npartition 0, leader 1, replicas: 1, isrs: 1\npartition 1, leader -1, replicas: , isrs: \n",
			"a=1", 0, "line 3: a/1 has no replicas; it is left out"},
		"the same in JSON": {`{"topics":[{"partitions":[{"partition":0,"replicas":[{"id":1}]},{"partition":1,"replicas":[]}],"topic":"a"}]}`,
			"a=1", 0, "a/1 has no replicas"},

		"ccloud":                 {sample(t, "table-ccloud.txt"), "stock=10:2:3,3:0:2", 1, ""},
		"kcl":                    {sample(t, "table-kcl.txt"), "audit=21:3 stock=3:21", 1, ""},
		"rpk":                    {sample(t, "table-rpk.txt"), "stock=1:0,1:2,0:2", 0, "line 15: every list of replicas is sorted by id"},
		"rpk after its commands": {"$ rpk topic describe -p a\n" + rpk + "$ rpk topic describe b -p\n" + rpk, "a=1:2 b=1:2", 0, ""},
		"rpk alone":              {rpk, "unnamed-1=1:2", 0, "line 2: kctl found no name for the topic"},
		"rpk's errors":           {"NAME a\nPARTITION  LEADER  REPLICAS  LOAD-ERROR            HIGH-WATERMARK\n0          -1      [1 2]     There is no leader.   -\n", "a=1:2", 0, ""},
		"kaf": {"Name:  a\nInternal:  false\nPartitions:\n  Partition  High Watermark  Leader  Replicas  ISR\n  ---------  --------------  ------  --------  ---\n" +
			"  0          17              3       [1 2 3]   [1 2]\nSummed HighWatermark:  17\nConfig:\n  Name  Value\n  segment.ms  1\n", "a=3:1:2", 1, "each leader is taken to be the preferred one"},
		"kafkactl": {"$ kafkactl describe topic a\nPARTITION     NEWEST_OFFSET     LEADER     REPLICAS     IN_SYNC_REPLICAS\n" +
			"0             5                 k1:9092    1,2          1,2\n1             5                            2,3\n", "a=1:2,2:3", 1, "the lowest ids lead"},
		"topicctl": {"  TOPIC | ID |      LEADER      |  ISR  | REPLICAS | DISTINCT | STATUS\n        |    |                  |       |          |  RACKS   |\n--------+----+---\n" +
			"  a     | 0  | 1 (WrongLeader)  | [1]   | [ 2  1]  | 2        | Under-replicated\n", "a=2:1", 1, ""},
		"Markdown":               {"Topic: a\n| Partition ID | Leader | Replicas | In-Sync Replicas |\n|--:|---|---|---|\n| 0 | 2 | 2, 1 | |\n", "a=2:1", 1, ""},
		"box drawing":            {"│ Topic │ Partition │ Replicas │\n├───┼───┼───┤\n│ a │ 0 │ 2,1 │\n│   │ 1 │ 1,3 │\n", "a=2:1,1:3", 0, ""},
		"text within a table":    {"NAME a\n" + rpk + "connection lost, retrying\n1 2 0 [2 3] 5\n", "a=1:2,2:3", 0, ""},
		"other tables after one": {"NAME a\n" + rpk + "ID HOST PORT RACK UP\n1 k1 9092 7 yes\nTOPIC PARTITION OFFSET END LAG\n7 1 2 3 4\n", "a=1:2", 0, ""},

		"plans end to end":      {strings.TrimSpace(planOf(planRow("a", 0, "1"))) + planOf(planRow("b", 0, "2")), "a=1 b=2", 0, ""},
		"a plan after a prompt": {"$ cat plan.json " + planOf(planRow("a", 0, "1")), "a=1", 0, ""},
		"generate":              {sample(t, "reassign-generate.txt"), "stock=1:2,2:3", 0, "line 5: took the current assignment and ignored the proposed plan"},
		"generate on one line":  {strings.ReplaceAll(sample(t, "reassign-generate.txt"), "\n", " "), "stock=1:2,2:3", 0, "ignored the proposed plan"},
		"a proposal alone":      {"Proposed partition reassignment configuration\n" + planOf(planRow("a", 0, "4")), "a=4", 0, "took the proposed plan"},
		"a listing and a plan":  {a0 + planOf(planRow("a", 0, "4")), "a=1:2", 0, "took the listing of topics and ignored the plan"},
	} {
		t.Run(name, func(t *testing.T) {
			l, err := loadText(t, c.text)
			if err != nil {
				t.Fatal(err)
			}
			wantCreatable(t, l.Topology)
			if got := brief(l.Topology); got != c.want || l.UnderReplicated != c.under {
				t.Errorf("got %s with %d under-replicated, want %s with %d", got, l.UnderReplicated, c.want, c.under)
			}
			if len(l.Warnings) != min(len(c.warning), 1) || !strings.Contains(strings.Join(l.Warnings, ""), c.warning) {
				t.Errorf("warnings %q, want %q", l.Warnings, c.warning)
			}
		})
	}
}

func wantInputError(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*InputError](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an InputError with %q", err, want)
	}
}

func TestWhatCannotBeReadIsRefusedWithItsLineAndCause(t *testing.T) {
	a0 := describeRow("a", 0, "1,2")
	var many []int32
	for id := range int32(65) {
		many = append(many, id)
	}
	for _, c := range []struct{ text, want string }{
		{"", "standard input: no partitions: the input is empty"},
		{"hello\nworld\n", "line 2: found no partitions"},
		{"Topic: a PartitionCount: 3\n", "no row of a partition that kctl can read"},
		{planOf(), "no partitions"},
		{"\x1f\x8b\x08\x00\x01\x02\x03\x04\x05\x06\x07\x08", "line 1: a zero byte, so this is not UTF-8 text"},
		{a0 + describeRow("a", 1, "1,x"), `line 2: topic a: Replicas: "x" is not a whole number`},
		{a0 + describeRow("a", 1, "1,2 3"), `line 2: topic a: Replicas: "2 3"`},
		{describeRow("a", 0, "1,2147483648"), `"2147483648" is not`},
		{describeRow("a", 0, "1,-2"), `"-2" is not`},
		{describeRow("a", 0, "1,1"), "lists broker 1 twice"},
		{describeRow("a", 0, ""), "no partition has any replicas"},
		{planOf(planRow("a", 0, "")), "the ids of its"},
		{describeRow("a", 0, join(many, ",")), "65 replicas"},
		{describeRow("a", 10_000_000, "1"), "not from 0 to 9,999,999"},
		{describeRow("a b", 0, "1"), `"a b" is not a topic name`},
		{describeRow("..", 0, "1"), "not a topic name"},
		{describeRow(strings.Repeat("a", 250), 0, "1"), "not a topic name"},
		{describeRow("__cluster_metadata", 0, "1"), "reserved"},
		{describeRow("a.b", 0, "1") + describeRow("a_b", 0, "1"), "line 2: topics a.b and a_b cannot both exist"},
		{"Topic: a PartitionCount: many\n", "line 1: PartitionCount"},
		{"Topic: a Partition: 0 Leader: who Replicas: 1 Isr: 1\n", `leader: "who"`},
		{a0 + "Topic: a Partition: 1 Leader: 1", "line 2: topic a: the row has no Replicas"},
		{a0 + "Topic: a Partition: 1 Leader: 1 Replicas: 1", "line 2: the row has no Isr"},
		{"Topic: a Partition: 0 Leader: 1 Replicas: 1\n,2 Isr: 1,2\n", "line 1: the row has no Isr"},
		{a0[4:], `line 1: a partition's row has no "Topic:"`},
		{strings.TrimSpace(a0) + strings.TrimSpace(a0), `Isr: "2Topic:"`},
		{strings.TrimSpace(a0) + " Partition: 1 Replicas: 3 Isr: 3", "is a line break missing?"},

		{"hello\n", "give kafka://HOST:PORT"},
		{"$ kafka-topics.sh --describe\nError while executing topic command : Timed out\n", "line 2: found no partitions, and this line reads like an error"},
		{"NAME  PARTITIONS  REPLICAS\na     3           2\n", `line 1: "NAME PARTITIONS REPLICAS" lacks the heading Partition or Replicas`},
		{"Cluster ID | Topic Name | Partition ID | Leader ID\nx | a | 0 | 1\n", "lacks the heading Partition or Replicas"},
		{"Partition | Leader | Replicas\n0 | 1 | 3\n", "line 2: the leader 1 is not among the replicas [3]"},
		{"Partition | Leader | Replicas\n0 | 1 | 1 | 2\n", "line 2: the row has 4 cells"},
		{"Partition Leader Replicas Isr\n0 1 1,2\n", "line 2: the row has 3 cells, which do not line up"},
		{"Partition  Leader  Replicas  Isr\n0          1       1,2", "line 2: the row ends early"},
		{"Topic Partition Replicas\na x [1 2]\n", `line 2: topic a: Partition: "x"`},
		{`{"name":"a","partitions":[{"partition":0,"leader":1,"replicas":[1]}]}`, "of other clients, give the table"},

		{"partition 0, leader 1, replicas: 1, isrs: 1\n", "line 1: a partition comes before"},
		{"topic \"a\" with 2 partitions:\npartition 0, leader 1, repl", "line 2: expected partition N"},
		{"topic \"a\" with 2 partitions:\npartition 0, leader 1, replicas: 1;2, isrs: 1", `line 2: topic a: replicas: "1;2"`},
		{"topic \"a\" wi", "line 1: expected topic"},
		{"broker x at a:1\n", `broker: "x"`},

		{"\n" + planOf(planRow("a", 0, "1"))[:45], "line 2: the JSON that starts on line 2 is cut short"},
		{planOf(planRow("a", 0, "1"), "\n"+planRow("a", 1, "1,,2")), "line 2: the JSON that starts on line 1 is damaged"},
		{planOf(planRow("a", 0, "1\n2")), "damaged"},
		{planOf(planRow("a", 0, "1,null")), "the ids of its"},
		{planOf(planRow("a", 0, `"1"`)), `entry 1 of "partitions": replicas cannot be a JSON string`},
		{planOf(planRow("a", 0, "4294967297")), "cannot be a JSON number 4294967297"},
		{planOf(planRow("a", -1, "1")), "partition number -1"},
		{planOf(`{"topic":"a","replicas":[1]}`), `needs a "topic" and a "partition"`},
		{planOf(planRow("a", 0, "1")+"]}", planRow("a", 1, "1")), "outside any JSON document"},
		{planOf(planRow("a", 0, "1")) + planRow("a", 1, "1"), "line 2: a partition stands outside"},
		{strings.Replace(planOf(planRow("a", 0, "1")), ":1,", ":2,", 1), `"version" is 2, and must be the number 1`},
		{`{"topics":[{"topic":"a","partitions":[{"partition":0,"replicas":[{}]}]}]}`, `topic a: a replica of partition 0 has no "id"`},
		{`{"brokers":[{"id":-1}]}`, "negative"},
		{`{"brokers":[{"id":"1"}]}`, "a broker's id cannot be a JSON string"},
	} {
		_, err := loadText(t, c.text)
		wantInputError(t, err, c.want)
	}
}

func TestAFileCutShortNeverGivesAWrongReplicaList(t *testing.T) {
	lists := func(l *Listing) (all []string) {
		for _, topic := range l.Topology.Topics {
			for _, replicas := range topic.Assignment.All() {
				all = append(all, topic.Name+"="+join(replicas, ":"))
			}
		}
		return all
	}
	for _, row := range samples(t) {
		text := sample(t, row[0])
		whole, err := loadText(t, text)
		if err != nil {
			t.Fatal(err)
		}
		// Only a cut after a number can leave a list that looks whole.
		for _, number := range regexp.MustCompile(`\b\d+\b`).FindAllStringIndex(text, -1) {
			end := number[1]
			l, err := loadText(t, text[:end])
			if err != nil {
				wantInputError(t, err, "")
			} else if got := lists(l); slices.ContainsFunc(got, func(s string) bool { return !slices.Contains(lists(whole), s) }) {
				t.Errorf("%s cut at %d gives %q with %q", row[0], end, got, l.Warnings)
			}
		}
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestInputPastALimitIsRefusedBeforeItsEnd(t *testing.T) {
	for _, c := range []struct{ start, repeat, want string }{
		{"\n", "x", "line 2: longer than the limit of 1 MiB"},
		{`{"a":"`, "x", "longer than the limit of 1 MiB"},
		{`{"partitions":[`, " ", "longer than the limit of 1 MiB"},
		{`{"a":`, "[", "nested deeper"},
		{"", "\x00", "not UTF-8 text"},
	} {
		_, err := Load(t.Context(), "-", Options{Stdin: io.MultiReader(strings.NewReader(c.start), endless(c.repeat))})
		wantInputError(t, err, c.want)
	}
	if _, err := io.Copy(io.Discard, &boundedReader{t.Context(), endless("x"), 1 << 16}); !errors.Is(err, errTooLarge) {
		t.Errorf("a stream past its bound: %v", err)
	}

	path := filepath.Join(t.TempDir(), "sparse")
	_, err := Load(t.Context(), path, Options{})
	wantInputError(t, err, "sparse: no such file")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, maxInputBytes+1)); err != nil {
		t.Fatal(err)
	}
	_, err = Load(t.Context(), path, Options{})
	wantInputError(t, err, "larger than the limit of 2 GiB")
	_, err = Load(t.Context(), filepath.Dir(path), Options{})
	wantInputError(t, err, "is a directory")
}

func TestAFloodOfOneWarningHidesNoOther(t *testing.T) {
	l, err := loadText(t, strings.Repeat(describeRow("a", 0, "1"), 1006)+describeRow("z", 1, "1"))
	if err != nil {
		t.Fatal(err)
	}
	if w := l.Warnings; len(w) != 6 || !strings.HasSuffix(w[4], "(and 1,000 more like this)") || !strings.Contains(w[5], "topic z is missing") {
		t.Errorf("got %q", w)
	}
}

func TestCancellingEndsAWaitForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	defer w.Close()
	go func() {
		_, _ = w.Write([]byte("Topic")) // returns once Load is reading
		cancel()
	}()
	if _, err := Load(ctx, "-", Options{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
