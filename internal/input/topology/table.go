package topology

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// nameForm finds the topic of a table that has no column for it: in a line above, or in a pasted command.
	nameForm = regexp.MustCompile(`(?i)(?:^|[|] +)(?:name|topic|topic name):? +(\w[\w.-]*)$|` +
		`(?:topics? describe|describe topic|get partitions)(?: +-[a-z])* +(\w[\w.-]*)`)
	// core follows each broker's id where Redpanda lists replicas, as in [1-0 2-1].
	core = regexp.MustCompile(`\b-\d+`)
	// bareList is a list of ids that only the edges of its cell hold together.
	bareList = regexp.MustCompile(`^\d+(?:[ ;]+\d+)+$`)
)

// replicaCores is the key of a column that gives each replica as broker-core.
const replicaCores = "replica cores"

// columnKey returns the name that kafka-topics.sh has for a column, or else its letters.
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
		return replicaCores
	case "isrs", "isrnodes", "insync", "insyncreplicas", "insyncreplicaids", "insyncreplicanodes":
		return "isr"
	case "addingreplicas":
		return "adding replicas"
	case "removingreplicas":
		return "removing replicas"
	}
	return letters
}

// A table is the one that rows are being read from.
type table struct {
	layout     *layout
	headerLine int
	withCores  bool
	// row has the columns' keys with the cells of the last line, which had so many cells.
	row   record
	cells int
	// topic is that of a row that names none. It is empty before the first row.
	topic string
	// After other text the table may be over, so that what is no sound row is no error.
	interrupted bool
}

func newTable(line int, l *layout) *table {
	t := &table{layout: l, headerLine: line}
	for _, heading := range l.headings {
		t.row = append(t.row, field{key: columnKey(heading)})
	}
	if t.row.has("id") && t.row.has("leader") && !t.row.has("partition") {
		t.row[t.row.index("id")].key = "partition"
	}
	if t.row.has(replicaCores) && !t.row.has("replicas") {
		t.row[t.row.index(replicaCores)].key = "replicas"
		t.withCores = true
	}
	return t
}

func (t *table) listsReplicas() bool { return t.row.has("partition") && t.row.has("replicas") }

// isAboutPartitions also holds for a table of offsets, or one that only counts each topic's partitions.
func (t *table) isAboutPartitions() bool {
	hasPartitions := t.row.has("partition") || t.row.has("partitions")
	return hasPartitions && (t.row.has("topic") || t.row.has("name") || t.row.has("leader"))
}

// fill puts a line's cells into the columns, and reports whether it is a row.
func (t *table) fill(line string) bool {
	var cells []string
	cells, t.cells = t.layout.split(line)
	for i, cell := range cells {
		t.row[i].value = cell
	}
	first, _, _ := strings.Cut(t.row.value("partition"), " ")
	numbered := first != "" && strings.Trim(first, "0123456789") == ""
	sound := t.isWhole() && startsWithID(t.row.value("replicas")) && couldBeLeader(t.row.value("leader"))
	if t.interrupted {
		return numbered && sound
	}
	return numbered || sound
}

func (t *table) isWhole() bool { return t.cells == len(t.row) }

func startsWithID(cell string) bool { return startsWithDigit(strings.TrimLeft(cell, "[( ")) }

func couldBeLeader(cell string) bool {
	return isAbsent(cell) || cell == "-1" || startsWithID(cell) || isLeaderAddress(cell)
}

// isLeaderAddress is for kafkactl, which gives a leader's address instead of its id.
func isLeaderAddress(cell string) bool { return strings.Contains(cell, ":") }

// checkShape refuses a row whose cells cannot be told apart, or that may have lost some.
func (t *table) checkShape() error {
	hasExtraCells := t.layout.separator != nil && t.cells > len(t.row)
	if hasExtraCells || !t.isWhole() && strings.Contains(t.row.value("partition"), " ") {
		return fmt.Errorf("the row has %s, which do not line up with the header on line %d",
			plural(t.cells, "cell"), t.headerLine)
	}
	at := t.row.index("replicas")
	later := t.row[at+1:]
	hasValue := func(f field) bool { return f.value != "" }
	endsAtReplicas := len(later) > 0 && t.cells <= at+1 && !slices.ContainsFunc(later, hasValue)
	replicas := t.row[at].value
	// A partition without a leader may have nothing to show in the later columns.
	mayEndThere := isBracketed(replicas) || replicas != "" && isAbsent(t.row.value("leader"))
	if endsAtReplicas && !mayEndThere {
		return errors.New("the row ends early, so it may have lost replicas; is the line wrapped or cut short?")
	}
	return nil
}

// appendRecord appends the row as kafka-topics.sh would have printed it.
func (t *table) appendRecord(r record) record {
	r = append(r, field{key: "topic", value: t.topic})
	for _, f := range t.row {
		switch {
		case f.key == "leader":
			f.value, _, _ = strings.Cut(f.value, " ") // a remark may follow the id
			if isLeaderAddress(f.value) {
				continue
			}
		case f.key == "replicas" && t.withCores:
			f.value = core.ReplaceAllString(f.value, "")
		case t.layout.separator != nil && strings.ContainsAny(f.value, " ;") && bareList.MatchString(f.value):
			f.value = "[" + strings.ReplaceAll(f.value, ";", " ") + "]"
		}
		r = append(r, f)
	}
	return r
}

// A tableReader reads tables whose header names their columns, and hands their rows to a describeReader.
type tableReader struct {
	rows     *describeReader
	table    *table // nil outside one
	nextName string // of the topic of the next table
	unnamed  int
	record   record
	// unread says why the last table gave no partitions, should the input have none.
	unread error

	// Some clients sort replicas by id, which hides the preferred leader.
	unsorted    bool
	laterLeader []leaderPlace
	hiddenLine  int // of the first row whose leader is not known to be its first replica
}

// A leaderPlace is where a list starts among the collection's replicas, and where its leader is.
type leaderPlace struct{ list, leader uint32 }

func (t *tableReader) read(line int, text string) (isRow bool, err error) {
	text = tableLine(text)
	if t.table != nil && t.table.fill(text) {
		t.table.interrupted = false
		return true, t.readRow(line)
	}
	if len(text) > maxHeaderBytes || !strings.ContainsFunc(text, isLetter) {
		return false, nil
	}
	if t.table != nil {
		t.table.interrupted = true
	}
	lower := strings.ToLower(text)
	if strings.Contains(lower, "name") || strings.Contains(lower, "topic") {
		t.readName(text)
	}
	if strings.Contains(lower, "partition") || strings.Contains(lower, "replica") {
		t.readHeader(line, text)
	}
	return false, nil
}

func (t *tableReader) readName(text string) {
	m := nameForm.FindStringSubmatch(strings.TrimSpace(untabbed(text)))
	// "Name Value" and "TOPIC PARTITIONS" are the headers of other tables.
	if m == nil || strings.EqualFold(m[1], "value") || m[1] == "PARTITIONS" {
		return
	}
	t.nextName = m[1] + m[2]
	t.table = nil
}

func (t *tableReader) readHeader(line int, text string) {
	if strings.Contains(text, ":") {
		return
	}
	aboutPartitions := false
	for _, l := range layoutsOf(text) {
		candidate := newTable(line, l)
		if candidate.listsReplicas() {
			t.table = candidate
			t.unread = inputErrorf(line, "kctl can read no row below this header; "+
				"each must be on one line, and have its cells parted as the headings are")
			return
		}
		aboutPartitions = aboutPartitions || candidate.isAboutPartitions()
	}
	if aboutPartitions {
		t.table = nil
		t.unread = inputErrorf(line, "%.100q lacks the heading Partition or Replicas; a table needs both, "+
			"with each partition's brokers under Replicas, as rpk topic describe -p prints them",
			strings.Join(strings.Fields(text), " "))
	}
}

func (t *tableReader) readRow(line int) error {
	table := t.table
	c := t.rows.into
	if namespace := table.row.value("namespace"); namespace == "redpanda" || namespace == "kafka_internal" {
		c.warnOnce(line, "the namespaces redpanda and kafka_internal hold no topics; their rows are left out")
		return nil
	}
	if err := table.checkShape(); err != nil {
		return err
	}
	t.nameTopic(line)
	t.record = table.appendRecord(t.record[:0])
	start := len(c.replicas)
	err := t.rows.readRow(FormatTable, line, t.record)
	if err == nil {
		err = t.noteLeader(line, start)
	}
	if err != nil && !table.isWhole() {
		return fmt.Errorf("the row has %s, which may not line up with the header on line %d; read by their places: %w",
			plural(table.cells, "cell"), table.headerLine, err)
	}
	return err
}

// nameTopic takes a row's topic from its own cell, from the row before, or from the lines above the table.
func (t *tableReader) nameTopic(line int) {
	table := t.table
	c := t.rows.into
	if table.topic == "" {
		table.topic = t.nextName
		t.nextName = ""
		if above := c.topics[t.rows.topic]; above != nil && len(above.rows) == 0 {
			table.topic = above.name
		}
	}
	table.topic = cmp.Or(table.row.value("topic"), table.topic)
	if table.topic == "" {
		t.unnamed++
		table.topic = fmt.Sprint("unnamed-", t.unnamed)
		c.warn(line, "kctl found no name for the topic of this table, so it is called %s", table.topic)
	}
}

// noteLeader finds the last row's leader among its replicas, which begin at start in the collection's.
func (t *tableReader) noteLeader(line, start int) error {
	replicas := t.rows.into.replicas[start:]
	t.unsorted = t.unsorted || !slices.IsSorted(replicas)
	if t.table.row.has("leader") && !t.record.has("leader") && len(replicas) > 1 {
		t.hiddenLine = cmp.Or(t.hiddenLine, line) // it was given as an address
	}
	leader, err := strconv.ParseUint(t.record.value("leader"), 10, 31)
	hasLeader := err == nil
	if !hasLeader || len(replicas) == 0 {
		return nil
	}
	switch place := slices.Index(replicas, int32(leader)); {
	case place < 0 && len(replicas) == 1:
		return fmt.Errorf("the leader %d is not among the replicas %v; does the column count brokers? It must list them",
			leader, replicas)
	case place < 0:
		return fmt.Errorf("the leader %d is not among the replicas %v", leader, replicas)
	case place > 0:
		t.laterLeader = append(t.laterLeader, leaderPlace{list: uint32(start), leader: uint32(start + place)})
		t.hiddenLine = cmp.Or(t.hiddenLine, line)
	}
	return nil
}

// finish puts leaders first if the replicas were sorted, since the lowest ids would otherwise lead everything.
func (t *tableReader) finish() {
	if t.unsorted || t.hiddenLine == 0 {
		return
	}
	c := t.rows.into
	done := "each leader is taken to be the preferred one"
	if t.laterLeader == nil {
		done = "no leader's id is given, so the lowest ids lead"
	}
	c.warn(t.hiddenLine, "every list of replicas is sorted by id, as some clients print them; %s. "+
		"kafka://HOST:PORT gives the true order", done)
	for _, at := range t.laterLeader {
		leader := c.replicas[at.leader]
		copy(c.replicas[at.list+1:], c.replicas[at.list:at.leader])
		c.replicas[at.list] = leader
	}
}
