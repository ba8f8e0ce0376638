package topology

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func loadText(tb testing.TB, text string) (*Listing, error) {
	return Load(tb.Context(), "-", Options{Stdin: strings.NewReader(text)})
}

func mustLoadText(tb testing.TB, text string) *Listing {
	tb.Helper()
	l, err := loadText(tb, text)
	if err != nil {
		tb.Fatal(err)
	}
	return l
}

// readSample returns the text of a file in testdata.
func readSample(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// A sample is a row of samples.tsv: a file in testdata, and what must be read from it.
type sample struct {
	file       string
	topics     string
	partitions string
	brokers    string
	leaderless string
	warns      string // "yes" or "no"
}

func samples(tb testing.TB) []sample {
	_, rows, _ := strings.Cut(readSample(tb, "samples.tsv"), "\n")
	var all []sample
	for row := range strings.Lines(rows) {
		cells := strings.Split(row, "\t")
		all = append(all, sample{
			file:       cells[0],
			topics:     cells[1],
			partitions: cells[2],
			brokers:    cells[3],
			leaderless: cells[4],
			warns:      cells[5],
		})
	}
	return all
}

// assignmentText writes a topology as "a=1:2,2:1 b=3", with each assignment as kctl topic create takes it.
func assignmentText(t *Topology) string {
	var topics []string
	for _, topic := range t.Topics {
		var lists []string
		for _, replicas := range topic.Assignment.All() {
			lists = append(lists, joinIDs(replicas, ":"))
		}
		topics = append(topics, topic.Name+"="+strings.Join(lists, ","))
	}
	return strings.Join(topics, " ")
}

func joinIDs(ids []int32, separator string) string {
	var texts []string
	for _, id := range ids {
		texts = append(texts, strconv.Itoa(int(id)))
	}
	return strings.Join(texts, separator)
}

// textOf ends each of its lines with a line break.
func textOf(lines ...string) string { return strings.Join(lines, "\n") + "\n" }

// tabs lets a test show where a text has them.
func tabs(text string) string { return strings.ReplaceAll(text, "→", "\t") }

// describeRow is a healthy partition, as kafka-topics.sh prints it.
func describeRow(topic string, partition int, replicas string) string {
	leader, _, _ := strings.Cut(replicas, ",")
	return fmt.Sprintf("\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s\n",
		topic, partition, leader, replicas, replicas)
}

func planOf(rows ...string) string {
	return `{"version":1,"partitions":[` + strings.Join(rows, ",") + "]}\n"
}

func planRow(topic string, partition int, replicas string) string {
	return fmt.Sprintf(`{"topic":%q,"partition":%d,"replicas":[%s]}`, topic, partition, replicas)
}

func isInputError(err error) bool {
	_, ok := errors.AsType[*InputError](err)
	return ok
}

func wantInputError(t *testing.T, err error, want string) {
	t.Helper()
	if !isInputError(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an InputError with %q", err, want)
	}
}

// wantWarning checks that a listing has one warning, with a text in it. If that text is empty, it must have none.
func wantWarning(t *testing.T, l *Listing, want string) {
	t.Helper()
	if want == "" {
		if l.Warnings != nil {
			t.Errorf("got the warnings %q, want none", l.Warnings)
		}
		return
	}
	if len(l.Warnings) != 1 || !strings.Contains(l.Warnings[0], want) {
		t.Errorf("got the warnings %q, want one with %q", l.Warnings, want)
	}
}

// wantCreatable checks a topology as a controller would, without using the code under test.
func wantCreatable(t *testing.T, top *Topology) {
	t.Helper()
	wantBrokersInOrder(t, top.Brokers)
	wantTopicNames(t, top.Topics)

	isBroker := map[int32]bool{}
	for _, b := range top.Brokers {
		isBroker[b.ID] = true
	}
	for _, topic := range top.Topics {
		if topic.Assignment.Len() == 0 {
			t.Fatalf("topic %q is empty", topic.Name)
		}
		for _, replicas := range topic.Assignment.All() {
			wantValidReplicas(t, replicas)
			for _, id := range replicas {
				if !isBroker[id] {
					t.Fatalf("the replicas %v are not all on the brokers %v", replicas, top.Brokers)
				}
			}
		}
	}
}

func wantBrokersInOrder(t *testing.T, brokers []Broker) {
	t.Helper()
	previous := int32(-1)
	for _, b := range brokers {
		if b.ID <= previous {
			t.Fatalf("the brokers %v are negative or out of order", brokers)
		}
		previous = b.ID
	}
}

var legalName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func wantTopicNames(t *testing.T, topics []Topic) {
	t.Helper()
	taken := map[string]bool{}
	previous := ""
	for _, topic := range topics {
		name := topic.Name
		// Kafka does not tell '.' from '_'.
		folded := strings.ReplaceAll(name, ".", "_")
		switch {
		case !legalName.MatchString(name), name == ".", name == "..":
			t.Fatalf("%q is no topic name", name)
		case taken[folded]:
			t.Fatalf("the topic name %q is taken", name)
		case name <= previous:
			t.Fatalf("topic %q is out of order", name)
		}
		taken[folded] = true
		previous = name
	}
}

func wantValidReplicas(t *testing.T, replicas []int32) {
	t.Helper()
	if len(replicas) == 0 || len(replicas) > 64 {
		t.Fatalf("a partition has %d replicas", len(replicas))
	}
	for i, id := range replicas {
		if id < 0 || slices.Contains(replicas[:i], id) {
			t.Fatalf("the replicas %v have a negative or a repeated id", replicas)
		}
	}
}
