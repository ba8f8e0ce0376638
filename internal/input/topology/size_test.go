package topology

import (
	"fmt"
	"strings"
	"testing"
)

// generate returns rows partitions in topics of 100, in a format. JSON is on one line.
func generate(format Format, rows int) string {
	var b strings.Builder
	b.WriteString(map[Format]string{FormatTable: "TOPIC PARTITION LEADER REPLICAS ISR\n", FormatPlan: `{"version":1,"partitions":[`, FormatKcatJSON: `{"topics":[`}[format])
	for i := range rows {
		topic, p, x, y, z := fmt.Sprint("topic-", i/100), i%100, i%7, (i+1)%7, (i+2)%7
		ids := fmt.Sprintf("%d,%d,%d", x, y, z)
		if i > 0 && (format == FormatPlan || format == FormatKcatJSON) {
			b.WriteByte(',')
		}
		switch format {
		case FormatDescribe:
			b.WriteString(describeRow(topic, p, ids))
		case FormatKcat:
			if p == 0 {
				fmt.Fprintf(&b, "  topic %q with 100 partitions:\n", topic)
			}
			fmt.Fprintf(&b, "    partition %d, leader %d, replicas: %s, isrs: %[3]s\n", p, x, ids)
		case FormatTable:
			fmt.Fprintf(&b, "%s  %d  %d  [%s]  %[4]s\n", topic, p, x, ids)
		case FormatPlan:
			b.WriteString(planRow(topic, p, ids))
		default:
			if p == 0 {
				fmt.Fprintf(&b, `{"topic":%q,"partitions":[`, topic)
			}
			list := fmt.Sprintf(`[{"id":%d},{"id":%d},{"id":%d}]`, x, y, z)
			fmt.Fprintf(&b, `{"partition":%d,"leader":%d,"replicas":%s,"isrs":%[3]s}`, p, x, list)
			if p == 99 {
				b.WriteString("]}")
			}
		}
	}
	if format == FormatPlan || format == FormatKcatJSON {
		b.WriteString("]}")
	}
	return b.String()
}

func fileFormats() []Format {
	return []Format{FormatDescribe, FormatKcat, FormatKcatJSON, FormatTable, FormatPlan}
}

func TestEveryFormatGivesTheSameTopologyPastTheLineLimit(t *testing.T) {
	const rows = 3000
	var want string
	for _, format := range fileFormats() {
		// Spaces in each row take the input past the limit with few rows.
		pad := strings.Repeat(" ", maxLineBytes/rows)
		text := strings.NewReplacer("Leader", pad+"Leader", "  [", pad+"[", " leader", pad+"leader", `"replicas"`, pad+`"replicas"`).Replace(generate(format, rows))
		l, err := loadText(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if want == "" {
			want = brief(l.Topology)
		}
		if len(text) <= maxLineBytes || l.Format != format || l.Topology.Partitions() != rows || brief(l.Topology) != want || l.Warnings != nil {
			t.Errorf("%d bytes of %s were read as %d partitions of %s: %q", len(text), format, l.Topology.Partitions(), l.Format, l.Warnings)
		}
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
					if l, err := loadText(b, text); err != nil || l.Topology.Partitions() != rows {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
