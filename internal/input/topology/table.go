package topology

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// coreSuffix follows each broker's id where Redpanda lists replicas with their cores, as in [1-0 2-1].
	coreSuffix = regexp.MustCompile(`\b-\d+`)
	// unbracketedList is a list of ids with neither commas nor brackets, as a cell between separators may hold.
	unbracketedList = regexp.MustCompile(`^\d+(?:[ ;]+\d+)+$`)
)

// replicaCoresKey is the key of a column that gives each replica as broker-core.
const replicaCoresKey = "replica cores"

// columnKey returns the key that kafka-topics.sh has for a column, or else the letters of its heading.
func columnKey(heading string) string {
	letters := headingLetters(heading)
	switch letters {
	case "topicname":
		return "topic"
	case "partitionid", "partitionindex", "partitionnumber", "partitionno":
		return "partition"
	case "leaderid", "leadernode", "leaderbroker":
		return "leader"
	case "replicaids", "replicanodes", "replicabrokers", "assignedreplicas":
		return "replicas"
	case "replicacore", "replicacores":
		return replicaCoresKey
	case "isrs", "isrnodes", "insync", "insyncreplicas", "insyncreplicaids", "insyncreplicanodes":
		return "isr"
	case "addingreplicas":
		return "adding replicas"
	case "removingreplicas":
		return "removing replicas"
	}
	return letters
}

// A table is the columns of one table of partitions, with the line that was last split into them.
type table struct {
	layout     *layout
	headerLine int
	// hasCores says that each replica is given as broker-core.
	hasCores bool

	// row has a field for each column, with the cell of the last line as its value.
	row record
	// cellCount is how many cells that line really had.
	cellCount int

	// topic is that of a row that names none. It is empty before the first row.
	topic string
	// interrupted says that other text has come since the last row, so that the table may be over.
	interrupted bool
}

func newTable(headerLine int, l *layout) *table {
	t := &table{layout: l, headerLine: headerLine}
	for _, heading := range l.headings {
		t.row = append(t.row, field{key: columnKey(heading)})
	}

	// Beside a leader, a plain "ID" is the partition's.
	if t.row.has("id") && t.row.has("leader") && !t.row.has("partition") {
		t.renameColumn("id", "partition")
	}
	if t.row.has(replicaCoresKey) && !t.row.has("replicas") {
		t.renameColumn(replicaCoresKey, "replicas")
		t.hasCores = true
	}
	return t
}

func (t *table) renameColumn(from, to string) { t.row[t.row.index(from)].key = to }

func (t *table) listsReplicas() bool { return t.row.has("partition") && t.row.has("replicas") }

// isAboutPartitions also holds for a table of offsets, or one that only counts each topic's partitions.
func (t *table) isAboutPartitions() bool {
	hasPartitions := t.row.has("partition") || t.row.has("partitions")
	return hasPartitions && (t.row.has("topic") || t.row.has("name") || t.row.has("leader"))
}

// split puts a line's cells into the columns.
func (t *table) split(line string) {
	cells, count := t.layout.split(line)
	for i, cell := range cells {
		t.row[i].value = cell
	}
	t.cellCount = count
}

// holdsRow reports whether the last line is meant as a row, even if it has a mistake.
// After an interruption it takes more to count as one, so that what follows a table causes no error.
func (t *table) holdsRow() bool {
	firstWord, _, _ := strings.Cut(t.row.value("partition"), " ")
	hasNumber := firstWord != "" && strings.Trim(firstWord, "0123456789") == ""
	restFits := t.hasAllCells() && startsWithID(t.row.value("replicas")) && couldBeLeader(t.row.value("leader"))
	if t.interrupted {
		return hasNumber && restFits
	}
	return hasNumber || restFits
}

func (t *table) hasAllCells() bool { return t.cellCount == len(t.row) }

func couldBeLeader(cell string) bool {
	return meansNothing(cell) || cell == "-1" || startsWithID(cell) || isLeaderAddress(cell)
}

// isLeaderAddress is for kafkactl, which gives a leader's address instead of its id.
func isLeaderAddress(cell string) bool { return strings.Contains(cell, ":") }

// checkRow refuses a row whose cells cannot be told apart, or that may have lost some.
func (t *table) checkRow() error {
	hasExtraCells := t.layout.hasSeparator() && t.cellCount > len(t.row)
	cellsRanTogether := !t.hasAllCells() && strings.Contains(t.row.value("partition"), " ")
	if hasExtraCells || cellsRanTogether {
		return fmt.Errorf("the row has %s, which do not line up with the header on line %d",
			plural(t.cellCount, "cell"), t.headerLine)
	}

	if t.endsEarlyAtReplicas() && !t.replicasAreComplete() {
		return errors.New("the row ends early, so it may have lost replicas; is the line wrapped or cut short?")
	}
	return nil
}

// endsEarlyAtReplicas reports whether the table has columns after the replicas, and the row has nothing in them.
func (t *table) endsEarlyAtReplicas() bool {
	upToReplicas := t.row.index("replicas") + 1
	if upToReplicas == len(t.row) || t.cellCount > upToReplicas {
		return false
	}
	for _, later := range t.row[upToReplicas:] {
		if later.value != "" {
			return false
		}
	}
	return true
}

// replicasAreComplete reports whether there is a reason to trust a list of replicas that ends its line.
func (t *table) replicasAreComplete() bool {
	replicas := t.row.value("replicas")
	// A partition without a leader may have nothing to show in the later columns.
	isLeaderless := replicas != "" && meansNothing(t.row.value("leader"))
	return isBracketed(replicas) || isLeaderless
}

// appendRecord appends the row as kafka-topics.sh would have printed it.
func (t *table) appendRecord(r record) record {
	r = append(r, field{key: "topic", value: t.topic})
	for _, f := range t.row {
		switch {
		case f.key == "leader":
			// A remark may follow the id.
			f.value, _, _ = strings.Cut(f.value, " ")
			if isLeaderAddress(f.value) {
				continue
			}
		case f.key == "replicas" && t.hasCores:
			f.value = coreSuffix.ReplaceAllString(f.value, "")
		case t.layout.hasSeparator() && isUnbracketedList(f.value):
			f.value = "[" + strings.ReplaceAll(f.value, ";", " ") + "]"
		}
		r = append(r, f)
	}
	return r
}

func isUnbracketedList(cell string) bool {
	return strings.ContainsAny(cell, " ;") && unbracketedList.MatchString(cell)
}
