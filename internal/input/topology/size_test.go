package topology

import (
	"fmt"
	"strings"
	"testing"
)

const generatedTopicSize = 100

// A generatedRow is a healthy partition with three replicas.
type generatedRow struct {
	topic     string
	partition int
	replicas  []int32
}

func (r generatedRow) leader() int32 { return r.replicas[0] }
func (r generatedRow) list() string  { return joinIDs(r.replicas, ",") }

// generateTopics spreads partitions over seven brokers, and returns the rows of each topic.
func generateTopics(partitions int) [][]generatedRow {
	topics := make([][]generatedRow, partitions/generatedTopicSize)
	for i := range partitions {
		topic := i / generatedTopicSize
		topics[topic] = append(topics[topic], generatedRow{
			topic:     fmt.Sprint("topic-", topic),
			partition: i % generatedTopicSize,
			replicas:  []int32{int32(i % 7), int32((i + 1) % 7), int32((i + 2) % 7)},
		})
	}
	return topics
}

// generate returns a listing of so many partitions, which must be whole topics. JSON is on one line.
func generate(format Format, partitions int) string {
	var texts []string
	for _, rows := range generateTopics(partitions) {
		texts = append(texts, generateTopic(format, rows))
	}

	switch format {
	case FormatTable:
		return "TOPIC PARTITION LEADER REPLICAS ISR\n" + strings.Join(texts, "")
	case FormatPlan:
		return planOf(texts...)
	case FormatKcatJSON:
		return `{"topics":[` + strings.Join(texts, ",") + "]}"
	}
	return strings.Join(texts, "")
}

func generateTopic(format Format, rows []generatedRow) string {
	var texts []string
	for _, r := range rows {
		texts = append(texts, generateRow(format, r))
	}

	name := rows[0].topic
	switch format {
	case FormatKcat:
		return fmt.Sprintf("  topic %q with %d partitions:\n%s", name, len(rows), strings.Join(texts, ""))
	case FormatPlan:
		return strings.Join(texts, ",")
	case FormatKcatJSON:
		return fmt.Sprintf(`{"topic":%q,"partitions":[%s]}`, name, strings.Join(texts, ","))
	}
	return strings.Join(texts, "")
}

func generateRow(format Format, r generatedRow) string {
	list := r.list()
	switch format {
	case FormatDescribe:
		return describeRow(r.topic, r.partition, list)
	case FormatKcat:
		return fmt.Sprintf("    partition %d, leader %d, replicas: %s, isrs: %s\n", r.partition, r.leader(), list, list)
	case FormatTable:
		return fmt.Sprintf("%s  %d  %d  [%s]  %s\n", r.topic, r.partition, r.leader(), list, list)
	case FormatPlan:
		return planRow(r.topic, r.partition, list)
	}
	objects := fmt.Sprintf(`[{"id":%d},{"id":%d},{"id":%d}]`, r.replicas[0], r.replicas[1], r.replicas[2])
	return fmt.Sprintf(`{"partition":%d,"leader":%d,"replicas":%s,"isrs":%s}`, r.partition, r.leader(), objects, objects)
}

func fileFormats() []Format {
	return []Format{FormatDescribe, FormatKcat, FormatKcatJSON, FormatTable, FormatPlan}
}

func TestEveryFormatGivesTheSameTopologyPastTheLineLimit(t *testing.T) {
	const rows = 3000
	want := assignmentText(mustLoadText(t, generate(FormatDescribe, rows)).Topology)

	// Spaces in each row take the input past the limit with few rows.
	spaces := strings.Repeat(" ", maxLineBytes/rows)
	padding := strings.NewReplacer(
		"Leader", spaces+"Leader",
		" leader", spaces+"leader",
		"  [", spaces+"[",
		`"replicas"`, spaces+`"replicas"`,
	)

	for _, format := range fileFormats() {
		t.Run(string(format), func(t *testing.T) {
			text := padding.Replace(generate(format, rows))
			if len(text) <= maxLineBytes {
				t.Fatalf("the input has only %d bytes", len(text))
			}

			l := mustLoadText(t, text)
			if l.Format != format || l.Topology.Partitions() != rows {
				t.Errorf("it was read as %d partitions of %s", l.Topology.Partitions(), l.Format)
			}
			if assignmentText(l.Topology) != want {
				t.Error("it gives another assignment")
			}
			wantWarning(t, l, "")
		})
	}
}

// BenchmarkLoad reads 2 million rows, and a tenth of that to show the growth. With -short it reads few.
func BenchmarkLoad(b *testing.B) {
	sizes := []int{200_000, 2_000_000}
	if testing.Short() {
		sizes = []int{1000}
	}
	for _, format := range fileFormats() {
		for _, rows := range sizes {
			b.Run(fmt.Sprintf("format=%s/rows=%d", format, rows), func(b *testing.B) {
				text := generate(format, rows)
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					if got := mustLoadText(b, text).Topology.Partitions(); got != rows {
						b.Fatalf("read %d partitions", got)
					}
				}
			})
		}
	}
}
