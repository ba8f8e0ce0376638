package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/input/textio"
)

// maxResultsBytes holds about 50,000 trials.
const maxResultsBytes = 128 << 20

var errNotResults = errors.New("not a results file (kctl bench writes one as results.json)")

// Read reads a results file, or the results.json in a directory. It ignores fields that it does
// not know, and refuses a file that is damaged, has impossible values or is of a newer format.
func Read(path string) (*Results, error) {
	path = resultsPath(path)
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading results: %w", err)
	}
	defer file.Close()
	results, err := decodeResults(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return results, nil
}

// Save writes the results to a file, or to results.json if path is a directory.
// Whenever the process dies, the file holds the whole of the old results or of the new.
func (r *Results) Save(path string) error {
	path = resultsPath(path)
	if err := r.write(path); err != nil {
		return fmt.Errorf("saving results to %s: %w", path, err)
	}
	return nil
}

func (r *Results) write(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(data, '\n'), 0o644)
}

func resultsPath(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, resultsName)
	}
	return path
}

func decodeResults(in io.Reader) (*Results, error) {
	data, err := readObject(in)
	if err != nil {
		return nil, err
	}
	// The format comes first, because a newer one may give known fields other types.
	if err := checkFormat(data); err != nil {
		return nil, err
	}
	var results Results
	if err := json.Unmarshal(data, &results); err != nil {
		return nil, damagedResults(data, err)
	}

	runs := len(results.Runs)
	for i, t := range results.Trials {
		if err := checkSavedTrial(t); err != nil {
			return nil, fmt.Errorf("damaged: trial %d: %w", i+1, err)
		}
		// Runs count from 1. Where there are none, every trial has 0.
		if t.Run < min(1, runs) || t.Run > runs {
			return nil, fmt.Errorf(`damaged: trial %d is of run %d, and "runs" has %d`, i+1, t.Run, runs)
		}
	}
	results.describeEarlierTargets()
	return &results, nil
}

// readObject returns text that is not too long, and that begins as a JSON object does.
func readObject(in io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(textio.NewReader(in), maxResultsBytes+1))
	if err != nil {
		return nil, err
	}
	text := bytes.TrimSpace(data)
	switch {
	case len(text) == 0:
		return nil, errors.New("the file is empty")
	case text[0] != '{':
		return nil, fmt.Errorf("%w: it is not a JSON object", errNotResults)
	case len(data) > maxResultsBytes:
		return nil, fmt.Errorf("%w: it is larger than %d MiB", errNotResults, maxResultsBytes>>20)
	}
	return data, nil
}

func checkFormat(data []byte) error {
	var head struct {
		Format json.RawMessage `json:"format"`
		Trials json.RawMessage `json:"trials"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return damagedResults(data, err)
	}
	var format int
	err := json.Unmarshal(head.Format, &format)
	switch {
	case err != nil || format < 1:
		return fmt.Errorf(`%w: it has no "format" number`, errNotResults)
	case format > Format:
		return fmt.Errorf("its format is %d, newer than the %d that this kctl reads; upgrade kctl", format, Format)
	case head.Trials == nil:
		return fmt.Errorf(`%w: it has no "trials"`, errNotResults)
	}
	return nil
}

// damagedResults says where in data a JSON error lies.
func damagedResults(data []byte, err error) error {
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("damaged at line %d: %w", lineAt(data, e.Offset), err)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("damaged at line %d: %s cannot be a JSON %s", lineAt(data, e.Offset), e.Field, e.Value)
	}
	return fmt.Errorf("damaged: %w", err)
}

func lineAt(data []byte, offset int64) int {
	before := data[:min(int(offset), len(data))]
	return 1 + bytes.Count(before, []byte("\n"))
}
