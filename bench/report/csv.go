package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A csvField is one value of a row, with the heading of its column.
type csvField struct{ column, value string }

// writeCSV writes a row for each trial.
func writeCSV(w io.Writer, s *summary) error {
	var rows [][]csvField
	warnings := s.warnings
	for _, c := range s.cells() {
		for i, t := range c.trials {
			rows = append(rows, trialFields(c, i+1, t, warnings))
			// The warnings are about the whole run, so only the first row has them.
			warnings = nil
		}
	}
	return writeRows(w, trialFields(blankCell(), 0, bench.Trial{}, nil), rows)
}

// blankCell is for a row whose only use is to give the headings.
func blankCell() *cell {
	return &cell{group: &group{scenario: &scenario{}}, target: &target{}}
}

// writeRows writes the columns of header, and then the values of each row.
func writeRows(w io.Writer, header []csvField, rows [][]csvField) error {
	var columns []string
	for _, f := range header {
		columns = append(columns, f.column)
	}

	records := [][]string{columns}
	for _, row := range rows {
		var values []string
		for _, f := range row {
			values = append(values, f.value)
		}
		records = append(records, values)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// trialFields is a trial's row. New columns go at the end, so that no older column moves.
func trialFields(c *cell, number int, t bench.Trial, warnings []string) []csvField {
	return slices.Concat(
		cellFields(c),
		[]csvField{
			{"trial", strconv.Itoa(number)},
			{"round", strconv.Itoa(t.Round)},
			{"verified", strconv.FormatBool(passed(t))},
		},
		onlyIfRecovered(t, timeFields(t)),
		onlyIfRecovered(t, resourceFields(c, t)),
		[]csvField{
			{"merged_phases", csvText(strings.Join(t.MergedPhases, " "))},
			{"flags", csvText(strings.Join(t.Flags, "; "))},
			{"error", csvText(t.Error)},
			{"warnings", csvText(strings.Join(warnings, "; "))},
			{"failure_timeout_ms", ifSet(t.FailureTimeoutMS, csvNumber)},
			{"settings", csvText(c.group.scenario.settings)},
			{"network", csvText(cmp.Or(t.Network, "loopback"))},
			{"rtt_ms", csvNumber(t.RTTMS)},
			{"fsync_ms", csvNumber(t.FsyncMS)},
			{"recovered", strconv.FormatBool(recovered(t))},
		},
		onlyIfRecovered(t, optionalFields(t)),
		onlyIfRecovered(t, wholeTimeFields(t)),
		messageFields(t),
		[]csvField{{"own_timers", strconv.FormatBool(t.OwnTimers)}},
	)
}

// onlyIfRecovered empties the figures of a trial that failed or did not recover, so that no formula averages them in.
// For the same reason, the functions below leave a figure that was not taken empty, and never write it as 0.
func onlyIfRecovered(t bench.Trial, figures []csvField) []csvField {
	if !recovered(t) {
		for i := range figures {
			figures[i].value = ""
		}
	}
	return figures
}

// cellFields says which cell a row belongs to.
func cellFields(c *cell) []csvField {
	s := c.group.shape
	processes := s.Brokers
	if s.SharedProcesses > 0 {
		processes = s.SharedProcesses
	}
	return []csvField{
		{"scenario", csvText(c.group.scenario.name)},
		{"target", csvText(c.target.name)},
		{"backend", csvText(c.target.key.backend)},
		{"mode", csvText(c.target.key.mode)},
		{"partitions", strconv.Itoa(s.Partitions)},
		{"topics", strconv.Itoa(s.Topics)},
		{"replicas", strconv.Itoa(s.Replicas)},
		{"brokers", strconv.Itoa(s.Brokers)},
		{"broker_processes", strconv.Itoa(processes)},
	}
}

func timeFields(t bench.Trial) []csvField {
	// If partitions were leaderless, a time of 0 means that the trial's record could not give one.
	hasLeaderlessTime := t.LeaderlessMS > 0 || t.PartitionsLeaderless == 0

	return []csvField{
		{"recovery_ms", csvNumber(t.Phases.Recovery())},
		{"total_ms", csvNumber(t.TotalMS)},
		{"detect_ms", csvNumber(t.Phases.Detect)},
		{"load_ms", csvNumber(t.Phases.Load)},
		{"decide_ms", csvNumber(t.Phases.Decide)},
		{"commit_ms", csvNumber(t.Phases.Commit)},
		{"propagate_ms", csvNumber(t.Phases.Propagate)},
		{"partitions_changed", strconv.Itoa(t.PartitionsChanged)},
		{"partitions_leaderless", strconv.Itoa(t.PartitionsLeaderless)},
		{"leaderless_ms", textIf(hasLeaderlessTime, csvNumber(t.LeaderlessMS))},
		{"partitions_offline", strconv.Itoa(t.PartitionsOffline)},
		{"stale_rejected", strconv.Itoa(t.StaleRejected)},
		{"step_down_ms", ifSet(t.StepDownMS, csvNumber)},
	}
}

func resourceFields(c *cell, t bench.Trial) []csvField {
	storeIsLocal := !c.about.External
	storeWasMeasured := storeIsLocal && storeMemoryOf(t) > 0

	return []csvField{
		{"controller_peak_rss_bytes", ifSet(controllerMemoryOf(t), csvNumber)},
		{"store_peak_rss_bytes", textIf(storeWasMeasured, csvNumber(storeMemoryOf(t)))},
		{"broker_peak_rss_bytes", ifSet(brokerMemoryOf(t), csvNumber)},
		{"controller_cpu_ms", textIf(c.target.key != kafkaZKWhole, csvNumber(controllerCPUOf(t)))},
		{"store_cpu_ms", textIf(storeWasMeasured, csvNumber(storeCPUOf(t)))},
		{"broker_cpu_ms", csvNumber(brokerCPUOf(t))},
		{"store_bytes_written", textIf(!c.isWhole(), csvNumber(writtenToStoreOf(t)))},
		{"broker_bytes_sent", textIf(!c.isWhole(), csvNumber(sentToBrokersOf(t)))},
		{"disk_bytes", textIf(storeIsLocal, ifSet(onDiskOf(t), csvNumber))},
	}
}

// optionalFields has the figures that only some scenarios and flags give.
func optionalFields(t bench.Trial) []csvField {
	client := clientOf(t)
	probed := t.Client != nil
	load := valueOrZero(t.Load)
	underLoad := t.Load != nil
	hasLatencies := load.MaxMS > 0

	return []csvField{
		{"leaderless_partition_seconds", ifSet(t.LeaderlessPartitionSeconds, csvNumber)},
		{"leaving_ms", ifSet(t.LeavingMS, csvNumber)},
		{"rejoining_ms", ifSet(t.RejoiningMS, csvNumber)},
		{"partitions_under_min_isr", textIf(t.WorstTopics != nil, strconv.Itoa(t.PartitionsUnderMinISR))},
		{"client_write_outage_ms", textIf(probed, csvNumber(client.WriteOutageMS))},
		{"client_stale_metadata_ms", textIf(probed, csvNumber(client.StaleMetadataMS))},
		{"client_leaderless_partition_seconds", textIf(probed, csvNumber(client.LeaderlessPartitionSeconds))},
		{"load_writes", textIf(underLoad, strconv.Itoa(load.Writes))},
		{"load_failed", textIf(underLoad, strconv.Itoa(load.Failed))},
		{"load_p50_ms", textIf(hasLatencies, csvNumber(load.P50MS))},
		{"load_p90_ms", textIf(hasLatencies, csvNumber(load.P90MS))},
		{"load_p99_ms", textIf(hasLatencies, csvNumber(load.P99MS))},
		{"load_max_ms", textIf(hasLatencies, csvNumber(load.MaxMS))},
		{"clock_error_ms", ifSet(t.ClockErrorMS, csvNumber)},
		{"load_waiting", textIf(load.Waiting != nil, strconv.Itoa(waitingWrites(load)))},
		{"load_shortest_wait_ms", ifSet(load.ShortestWaitMS, csvNumber)},
	}
}

func wholeTimeFields(t bench.Trial) []csvField {
	return []csvField{
		{"leaders_moved_ms", ifSet(leadersMovedOf(t), csvNumber)},
		{"released_ms", ifSet(releasedOf(t), csvNumber)},
		{"exited_ms", ifSet(exitedOf(t), csvNumber)},
		{"logs_loaded_ms", ifSet(logsLoadedOf(t), csvNumber)},
		{"in_sync_ms", ifSet(inSyncOf(t), csvNumber)},
		{"producer_longest_gap_ms", ifSet(longestGapOf(t), csvNumber)},
	}
}

// messageFields are also for a trial that has failed, since a lost message makes it fail.
func messageFields(t bench.Trial) []csvField {
	producer := producerOf(t)
	counted := func(n int) string { return textIf(t.Producer != nil, strconv.Itoa(n)) }
	return []csvField{
		{"producer_acknowledged", counted(producer.Acknowledged)},
		{"producer_timed_out", counted(producer.TimedOut)},
		{"producer_lost", counted(producer.Lost)},
		{"producer_duplicated", counted(producer.Duplicated)},
		{"producer_reordered", counted(producer.Reordered)},
	}
}

// csvText keeps a spreadsheet from running text as a formula.
// Some spreadsheets split lines at semicolons, so what follows a semicolon is guarded too.
func csvText(s string) string {
	parts := strings.Split(clean(s), ";")
	for i, part := range parts {
		if startsLikeFormula(part) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func startsLikeFormula(text string) bool {
	text = strings.TrimLeft(text, ` "`)
	return strings.IndexAny(text, "=+-@") == 0
}

// csvNumber writes up to six decimals, with no zeros at their end.
func csvNumber(v float64) string {
	text := strconv.FormatFloat(v, 'f', 6, 64)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}
