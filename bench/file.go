package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/input/textio"
)

const (
	// maxResultsBytes holds about 50,000 trials.
	maxResultsBytes = 128 << 20
	// maxTrialMS is a year, far beyond any trial's timeout.
	maxTrialMS = 365 * 24 * 3600 * 1000
)

// Read reads a results file, or the results.json in a directory. It ignores fields that it does
// not know, and refuses a file that is damaged, has impossible values or is of a newer format.
func Read(path string) (*Results, error) {
	path = resultsPath(path)
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading results: %w", err)
	}
	defer f.Close()
	r, err := decodeResults(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Save writes the results to a file, or to results.json if path is a directory.
// Whenever the process dies, the file holds the whole of the old results or of the new.
func (r *Results) Save(path string) error {
	path = resultsPath(path)
	data, err := json.MarshalIndent(r, "", "  ")
	if err == nil {
		err = atomicfile.Write(path, append(data, '\n'), 0o644)
	}
	if err != nil {
		return fmt.Errorf("saving results to %s: %w", path, err)
	}
	return nil
}

func resultsPath(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, "results.json")
	}
	return path
}

func decodeResults(in io.Reader) (*Results, error) {
	const notResults = "not a results file (kctl bench writes one as results.json)"
	data, err := io.ReadAll(io.LimitReader(textio.NewReader(in), maxResultsBytes+1))
	switch text := bytes.TrimSpace(data); {
	case err != nil:
		return nil, err
	case len(text) == 0:
		return nil, errors.New("the file is empty")
	case text[0] != '{':
		return nil, errors.New(notResults + ": it is not a JSON object")
	case len(data) > maxResultsBytes:
		return nil, fmt.Errorf("%s: it is larger than %d MiB", notResults, maxResultsBytes>>20)
	}

	// The version comes first, because a newer format may give known fields other types.
	var head struct {
		Format json.RawMessage `json:"format"`
		Trials json.RawMessage `json:"trials"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, damagedResults(data, err)
	}
	var format int
	switch {
	case json.Unmarshal(head.Format, &format) != nil || format < 1:
		return nil, errors.New(notResults + `: it has no "format" number`)
	case format > Format:
		return nil, fmt.Errorf("its format is %d, newer than the %d that this kctl reads; upgrade kctl", format, Format)
	case head.Trials == nil:
		return nil, errors.New(notResults + `: it has no "trials"`)
	}

	var r Results
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, damagedResults(data, err)
	}
	for i, t := range r.Trials {
		if err := checkSavedTrial(t); err != nil {
			return nil, fmt.Errorf("damaged: trial %d: %w", i+1, err)
		}
		if t.Run < min(1, len(r.Runs)) || t.Run > len(r.Runs) {
			return nil, fmt.Errorf(`damaged: trial %d is of run %d, and "runs" has %d`, i+1, t.Run, len(r.Runs))
		}
	}
	return &r, nil
}

// damagedResults says where in data a JSON error lies.
func damagedResults(data []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("damaged at line %d: %w", line(e.Offset), err)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("damaged at line %d: %s cannot be a JSON %s", line(e.Offset), e.Field, e.Value)
	}
	return fmt.Errorf("damaged: %w", err)
}

// checkSavedTrial refuses values that no run can produce. A failed trial's times are never used,
// so they may be anything.
func checkSavedTrial(t Trial) error {
	if t.Scenario == "" || t.Backend == "" {
		return errors.New(`it needs a "scenario" and a "backend"`)
	}
	if t.Partitions < 0 || t.Topics < 0 || t.Replicas < 0 || t.Brokers < 0 || t.BrokerProcesses < 0 {
		return errors.New("its count of partitions, topics, replicas or brokers is negative")
	}
	if !t.Verified {
		return nil
	}
	if t.Partitions == 0 {
		return errors.New("it is verified but has no partitions")
	}
	type figure struct {
		name       string
		value, max float64
	}
	p, use, client, load := t.Phases, t.Resources, cmp.Or(t.Client, &Client{}), cmp.Or(t.Load, &Load{})
	var spans []figure
	for _, s := range t.Timeline {
		spans = append(spans, figure{"a from_ms in timeline", s.FromMS, s.ToMS}, figure{"a to_ms in timeline", s.ToMS, maxTrialMS})
	}
	for _, f := range append(spans, []figure{
		{"client.write_outage_ms", client.WriteOutageMS, maxTrialMS},
		{"client.stale_metadata_ms", client.StaleMetadataMS, maxTrialMS},
		{"a leaderless_partition_seconds", min(client.LeaderlessPartitionSeconds, t.LeaderlessPartitionSeconds), math.MaxInt64},
		{"a figure in load", min(load.P50MS, load.P90MS, load.P99MS, load.MaxMS, float64(load.Failed)), maxTrialMS},
		{"a figure in load", min(load.CalmP50MS, load.CalmP99MS, load.ShortestWaitMS), maxTrialMS},
		{"load.waiting", float64(*cmp.Or(load.Waiting, new(0))), float64(load.Writes)},
		{"total_ms", t.TotalMS, maxTrialMS},
		{"clock_error_ms", t.ClockErrorMS, maxTrialMS},
		{"rtt_ms", t.RTTMS, maxTrialMS},
		{"fsync_ms", t.FsyncMS, maxTrialMS},
		{"phases_ms.detect", p.Detect, maxTrialMS},
		{"phases_ms.load", p.Load, maxTrialMS},
		{"phases_ms.decide", p.Decide, maxTrialMS},
		{"phases_ms.commit", p.Commit, maxTrialMS},
		{"phases_ms.propagate", p.Propagate, maxTrialMS},
		{"leaderless_ms", t.LeaderlessMS, maxTrialMS},
		{"step_down_ms", t.StepDownMS, maxTrialMS},
		{"partitions_changed", float64(t.PartitionsChanged), math.MaxInt64},
		{"partitions_leaderless", float64(t.PartitionsLeaderless), math.MaxInt64},
		{"partitions_offline", float64(t.PartitionsOffline), math.MaxInt64},
		{"stale_rejected", float64(t.StaleRejected), math.MaxInt64},
		{"controller_peak_rss_bytes", float64(t.ControllerPeakRSSBytes), math.MaxInt64},
		{"a cpu_ms", min(use.Controller.CPUMS, use.Broker.CPUMS, use.Store.CPUMS), math.MaxInt64},
		{"a size in resources", float64(min(use.Controller.PeakRSSBytes, use.Broker.PeakRSSBytes, use.Store.PeakRSSBytes,
			use.StoreBytesWritten, use.BrokerBytesSent, use.DiskBytes)), math.MaxInt64},
	}...) {
		if f.value < 0 || f.value > f.max {
			return fmt.Errorf("%s is %g, which is impossible", f.name, f.value)
		}
	}
	// The slack allows for figures that were rounded one by one.
	if sum := p.Detect + p.Recovery(); math.Abs(sum-t.TotalMS) > 0.5+t.TotalMS/100 {
		return fmt.Errorf("its phases add up to %g ms, but total_ms is %g", sum, t.TotalMS)
	}
	return nil
}
