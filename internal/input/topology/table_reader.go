package topology

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// topicNameForm finds the topic of a table that has no column for it.
// Its first group is a name in a line above the table, and its second is a name in a pasted command.
var topicNameForm = regexp.MustCompile(`(?i)(?:^|[|] +)(?:name|topic|topic name):? +(\w[\w.-]*)$|` +
	`(?:topics? describe|describe topic|get partitions)(?: +-[a-z])* +(\w[\w.-]*)`)

// A tableReader reads tables whose header names their columns, as rpk, kaf and many other clients print them:
//
//	PARTITION  LEADER  REPLICAS
//	0          1       [1 2]
//
// It turns each row into a record, and hands that to a describeReader.
type tableReader struct {
	into     *collection
	describe *describeReader

	table         *table // nil outside a table
	nextTopic     string // the name that the lines since the last table give for the next
	unnamedTopics int
	record        record // used again for each row
	// whyNoRows explains why the last table gave no partitions. It is used only if the whole input has none.
	whyNoRows error

	// Some clients sort replicas by id, which hides the preferred leader. These fields let finish undo that.
	sawUnsortedList bool
	laterLeaders    []leaderPlace
	// firstDoubtfulLine is that of the first row whose leader is not known to be its first replica.
	firstDoubtfulLine int
}

// A leaderPlace says where a list starts among the collection's replicas, and where its leader is.
type leaderPlace struct{ listStart, leader uint32 }

// read reports whether the line is a row. Of any other line, it notes a topic's name or a table's header.
func (t *tableReader) read(line int, text string) (isRow bool, err error) {
	text = plainTableLine(text)
	if t.table != nil {
		t.table.split(text)
		if t.table.holdsRow() {
			t.table.interrupted = false
			return true, t.readRow(line)
		}
	}

	// Blank lines and rules do not interrupt a table.
	if len(text) > maxHeaderBytes || !hasLetter(text) {
		return false, nil
	}
	if t.table != nil {
		t.table.interrupted = true
	}

	lower := strings.ToLower(text)
	if strings.Contains(lower, "name") || strings.Contains(lower, "topic") {
		t.readTopicName(text)
	}
	if strings.Contains(lower, "partition") || strings.Contains(lower, "replica") {
		t.readHeader(line, text)
	}
	return false, nil
}

// readTopicName ends the table if the line names the topic of the next.
func (t *tableReader) readTopicName(text string) {
	m := topicNameForm.FindStringSubmatch(strings.TrimSpace(untabbed(text)))
	if m == nil {
		return
	}
	labelled, inCommand := m[1], m[2]
	// "Name Value" and "TOPIC PARTITIONS" are the headers of other tables.
	if strings.EqualFold(labelled, "value") || labelled == "PARTITIONS" {
		return
	}
	t.nextTopic = cmp.Or(labelled, inCommand)
	t.table = nil
}

// readHeader starts a table if the line heads one with partitions and their replicas.
// The header of any other table about partitions ends the last table.
func (t *tableReader) readHeader(line int, text string) {
	if strings.Contains(text, ":") {
		return
	}

	isAboutPartitions := false
	for _, l := range layoutsOf(text) {
		candidate := newTable(line, l)
		if candidate.listsReplicas() {
			t.table = candidate
			t.whyNoRows = inputErrorf(line, "kctl can read no row below this header; "+
				"each must be on one line, and have its cells parted as the headings are")
			return
		}
		if candidate.isAboutPartitions() {
			isAboutPartitions = true
		}
	}

	if isAboutPartitions {
		header := strings.Join(strings.Fields(text), " ")
		t.table = nil
		t.whyNoRows = inputErrorf(line, "%.100q lacks the heading Partition or Replicas; a table needs both, "+
			"with each partition's brokers under Replicas, as rpk topic describe -p prints them", header)
	}
}

func (t *tableReader) readRow(line int) error {
	table := t.table
	if namespace := table.row.value("namespace"); namespace == "redpanda" || namespace == "kafka_internal" {
		t.into.warnings.addOnce(line, "the namespaces redpanda and kafka_internal hold no topics; their rows are left out")
		return nil
	}
	if err := table.checkRow(); err != nil {
		return err
	}

	err := t.addRow(line)
	if err != nil && !table.hasAllCells() {
		return fmt.Errorf("the row has %s, which may not line up with the header on line %d; read by their places: %w",
			plural(table.cellCount, "cell"), table.headerLine, err)
	}
	return err
}

func (t *tableReader) addRow(line int) error {
	t.chooseTopic(line)
	t.record = t.table.appendRecord(t.record[:0])

	listStart := len(t.into.replicas)
	if err := t.describe.readRow(FormatTable, line, t.record); err != nil {
		return err
	}
	return t.findLeader(line, listStart)
}

// chooseTopic takes a row's topic from its own cell, from the row before, or from the lines above the table.
func (t *tableReader) chooseTopic(line int) {
	table := t.table
	if table.topic == "" {
		table.topic = t.topicAbove()
		t.nextTopic = ""
	}
	if own := table.row.value("topic"); own != "" {
		table.topic = own
	}
	if table.topic == "" {
		t.unnamedTopics++
		table.topic = "unnamed-" + strconv.Itoa(t.unnamedTopics)
		t.into.warnings.add(line, "kctl found no name for the topic of this table, so it is called %s", table.topic)
	}
}

// topicAbove returns the topic that the lines above the table name, if any.
// The describeReader takes a line such as "Topic: orders" for a header, whose topic then still has no rows.
func (t *tableReader) topicAbove() string {
	if header := t.into.topics[t.describe.headerTopic]; header != nil && len(header.rows) == 0 {
		return header.name
	}
	return t.nextTopic
}

// findLeader looks for the last row's leader among its replicas, which begin at listStart in the collection's.
func (t *tableReader) findLeader(line, listStart int) error {
	replicas := t.into.replicas[listStart:]
	if !slices.IsSorted(replicas) {
		t.sawUnsortedList = true
	}

	leaderIsAddress := t.table.row.has("leader") && !t.record.has("leader")
	if leaderIsAddress && len(replicas) > 1 {
		t.noteDoubtfulLine(line)
	}
	leader, err := strconv.ParseUint(t.record.value("leader"), 10, 31)
	hasLeader := err == nil
	if !hasLeader || len(replicas) == 0 {
		return nil
	}

	place := slices.Index(replicas, int32(leader))
	switch {
	case place < 0 && len(replicas) == 1:
		return fmt.Errorf("the leader %d is not among the replicas %v; does the column count brokers? It must list them",
			leader, replicas)
	case place < 0:
		return fmt.Errorf("the leader %d is not among the replicas %v", leader, replicas)
	case place > 0:
		t.laterLeaders = append(t.laterLeaders, leaderPlace{listStart: uint32(listStart), leader: uint32(listStart + place)})
		t.noteDoubtfulLine(line)
	}
	return nil
}

func (t *tableReader) noteDoubtfulLine(line int) {
	if t.firstDoubtfulLine == noLine {
		t.firstDoubtfulLine = line
	}
}

// finish puts each leader first if all the lists were sorted, since the lowest ids would otherwise lead everything.
func (t *tableReader) finish() {
	if t.sawUnsortedList || t.firstDoubtfulLine == noLine {
		return
	}

	outcome := "each leader is taken to be the preferred one"
	if len(t.laterLeaders) == 0 {
		outcome = "no leader's id is given, so the lowest ids lead"
	}
	t.into.warnings.add(t.firstDoubtfulLine, "every list of replicas is sorted by id, as some clients print them; %s. "+
		"kafka://HOST:PORT gives the true order", outcome)

	for _, place := range t.laterLeaders {
		moveLastToFront(t.into.replicas[place.listStart : place.leader+1])
	}
}

func moveLastToFront(ids []int32) {
	last := ids[len(ids)-1]
	copy(ids[1:], ids)
	ids[0] = last
}
