package topology

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func TestSamplesGiveTheirRightResults(t *testing.T) {
	for _, want := range samples(t) {
		l, err := Load(t.Context(), filepath.Join("testdata", want.file), Options{})
		if err != nil {
			t.Fatal(err)
		}

		s := l.Summary()
		got := sample{
			file:       want.file,
			topics:     strconv.Itoa(s.Topics),
			partitions: strconv.Itoa(s.Partitions),
			brokers:    joinIDs(s.Brokers, ","),
			leaderless: strconv.Itoa(s.Leaderless),
			warns:      "no",
		}
		if len(s.Warnings) > 0 {
			got.warns = "yes"
		}
		if got != want {
			t.Errorf("got %+v, want %+v; warnings %q", got, want, s.Warnings)
		}
	}
}

// A damage is what happens to a text on its way from a tool to kctl.
type damage func(text string) string

func replacing(oldAndNew ...string) damage { return strings.NewReplacer(oldAndNew...).Replace }

func prefixingLines(prefix string) damage {
	return func(text string) string { return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) }
}

// inEachJSONLine applies a damage to each line that is a JSON object.
func inEachJSONLine(d damage) damage {
	jsonLine := regexp.MustCompile(`(?m)^\{.*\}$`)
	return func(text string) string { return jsonLine.ReplaceAllStringFunc(text, d) }
}

func withByteOrderMark(text string) string { return "\ufeff" + text }

// withZshPrompt is how zsh shows output whose last line has no line break.
func withZshPrompt(text string) string { return strings.TrimSpace(text) + "%   \n➜  ~ " }

func asUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// amidNoise surrounds a text with lines that look a little like data.
func amidNoise(text string) string {
	noise := textOf(
		"*** {authorised users only} ***",
		"{",
		"$ kafka-topics.sh --describe | grep 'Topic: x' | grep -v 'Isr: 1'",
		`{"level":"warn","version":"1.2","topics":"a","partitions":3,"brokers":["a:9092"],"msg":"Topic: a } Partition: 1"}`,
		`$ echo '{"version":1,"topics":[{"topic":"a"}]}' > move.json`,
		`{"version":1,"topics":[{"topic":"a"}]}`,
		"%3|1700000000.1|FAIL|rdkafka#producer-1| [thrd:a:9092/9]: lost broker 9 at a:9092",
		"```",
	)
	return noise + text + noise
}

func indentedWithSortedKeys(document string) string {
	// Only a value without a type can hold every sample's JSON, and encoding a map sorts its keys.
	var value any
	_ = json.Unmarshal([]byte(document), &value)
	indented, _ := json.MarshalIndent(value, "", "\t")
	return string(indented)
}

func wrappedAtSevenColumns(line string) string {
	pieces := slices.Collect(slices.Chunk([]byte(line), 7))
	return string(bytes.Join(pieces, []byte("\n")))
}

func TestPastedFilesReadAsCleanOnesDo(t *testing.T) {
	damages := map[string]damage{
		"CRLF":                replacing("\n", "\r\n"),
		"CR":                  replacing("\n", "\r"),
		"CRCRLF":              replacing("\n", "\r\r\n"),
		"tabs to a space":     replacing("\t", " "),
		"non-breaking spaces": replacing(" ", "\u00a0", "\t", "\u00a0\u00a0"),
		"curly quotes":        replacing(`"stock"`, "“stock”"),
		"zero-width spaces":   replacing(",", ",\u200b"),
		"spaces in lists":     replacing(",", ", "),
		"blank lines":         replacing("\n", " \n\n"),
		"colours": replacing(
			"Topic", "\x1b[01;31m\x1b[KTopic\x1b[m\x1b[K",
			"stock", "\x1b[32mstock\x1b(B\x1b[0m",
			"\n", "\n\x1b]0;me@host\a"),

		"a byte-order mark": withByteOrderMark,
		"UTF-16":            asUTF16,
		"zsh's percent":     withZshPrompt,
		"quoted in a mail":  prefixingLines("> "),
		"a container's log": prefixingLines("tools-1  | "),
		"noise":             amidNoise,

		"pretty JSON with sorted keys": inEachJSONLine(indentedWithSortedKeys),
		"JSON wrapped by a terminal":   inEachJSONLine(wrappedAtSevenColumns),
		"unknown JSON fields":          replacing(`{"`, `{"note":{"a":["}"]},"`),
	}
	// Warnings name lines, which the damage moves, so only their count is compared.
	sameCountOfWarnings := cmp.Comparer(func(a, b []string) bool { return len(a) == len(b) })

	for _, s := range samples(t) {
		clean := readSample(t, s.file)
		want := mustLoadText(t, clean)
		for name, damage := range damages {
			got, err := loadText(t, damage(clean))
			if err != nil {
				t.Errorf("%s with %s: %v", s.file, name, err)
				continue
			}
			if diff := cmp.Diff(want, got, sameCountOfWarnings); diff != "" {
				t.Errorf("%s with %s:\n%s", s.file, name, diff)
			}
		}
	}
}

// replicaLists returns each partition of a listing as "topic=1:2".
func replicaLists(l *Listing) []string {
	var lists []string
	for _, topic := range l.Topology.Topics {
		for _, replicas := range topic.Assignment.All() {
			lists = append(lists, topic.Name+"="+joinIDs(replicas, ":"))
		}
	}
	return lists
}

func TestAFileCutShortNeverGivesAWrongReplicaList(t *testing.T) {
	// Only a cut after a number can leave a list that looks whole.
	number := regexp.MustCompile(`\b\d+\b`)

	for _, s := range samples(t) {
		text := readSample(t, s.file)
		rightLists := replicaLists(mustLoadText(t, text))

		for _, match := range number.FindAllStringIndex(text, -1) {
			cut := match[1]
			l, err := loadText(t, text[:cut])
			if err != nil {
				wantInputError(t, err, "")
				continue
			}
			for _, list := range replicaLists(l) {
				if !slices.Contains(rightLists, list) {
					t.Errorf("%s cut at %d gives %s, with the warnings %q", s.file, cut, list, l.Warnings)
				}
			}
		}
	}
}
