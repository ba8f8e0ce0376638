package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
)

type scheduleFile struct {
	Format   int           `json:"format"`
	Seed     int64         `json:"seed"`
	Episodes []episodeFile `json:"episodes"`
	// Played is what became of them, on the clock of the history and the trace.
	Played []record.Injection `json:"played"`
}

type episodeFile struct {
	Hasty   bool          `json:"hasty"`
	Gap     time.Duration `json:"gap_ns"`
	Faults  []faultFile   `json:"faults"`
	Stagger time.Duration `json:"stagger_ns"`
	Hold    time.Duration `json:"hold_ns"`
}

type faultFile struct {
	Action scenario.Action     `json:"action"`
	Victim scenario.Selector   `json:"victim"`
	Pick   int                 `json:"pick"`
	From   []scenario.Selector `json:"from,omitempty"`
	OneWay bool                `json:"one_way,omitempty"`
	Share  float64             `json:"share,omitempty"`
}

// spelt returns an action or a part as the file's format has it.
func spelt[Word ~string](word Word) Word {
	return cmp.Or(map[Word]Word{
		"stop": "terminate", "start": "restart", "controller": "active-controller", "any-controller": "controller", "any-broker": "broker",
	}[word], word)
}

func (r *run) scheduleFile() scheduleFile {
	file := scheduleFile{Format: Format, Seed: r.Seed}
	for _, e := range r.schedule {
		episode := episodeFile{Hasty: e.Hasty, Gap: e.Gap, Stagger: e.Stagger, Hold: e.Hold}
		for _, step := range e.Faults {
			fault := faultFile{Action: spelt(step.Do), Victim: spelt(step.Who[0]), Pick: step.Pick, OneWay: step.OneWay, Share: float64(step.Share)}
			for _, part := range step.From {
				fault.From = append(fault.From, spelt(part))
			}
			episode.Faults = append(episode.Faults, fault)
		}
		file.Episodes = append(file.Episodes, episode)
	}
	for _, b := range r.blows {
		b.Action = spelt(b.Action)
		file.Played = append(file.Played, b)
	}
	return file
}

type historyFile struct {
	Format     int         `json:"format"`
	Operations []operation `json:"operations"`
}

// keepEvidence adds to the trace and the logs, and removes the stores' files, which are large.
func (r *run) keepEvidence(result *Result) error {
	return errors.Join(
		os.RemoveAll(datadir.Dir(r.dir).Data()),
		writeJSON(filepath.Join(r.dir, "result.json"), result),
		writeJSON(filepath.Join(r.dir, "schedule.json"), r.scheduleFile()),
		writeJSON(filepath.Join(r.dir, "history.json"), historyFile{Format, r.history.ops}),
		r.drawHistory(filepath.Join(r.dir, "history.html")),
	)
}

func writeJSON[T any](path string, value T) error {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// drawHistory draws the faults, and the operations on the names that are in question, or else on all.
func (r *run) drawHistory(path string) error {
	if len(r.timed) == 0 {
		return nil
	}
	timed := r.timed
	if suspects := slices.Concat(r.search.illegal, r.search.undecided); len(suspects) > 0 {
		timed = slices.DeleteFunc(slices.Clone(timed), func(op porcupine.Operation) bool {
			return !slices.Contains(suspects, op.Input.(operation).Name)
		})
	}
	model := topicModel()
	_, info := porcupine.CheckOperationsVerbose(model, timed, searchLimit)
	var notes []porcupine.Annotation
	for _, b := range r.blows {
		notes = append(notes, porcupine.Annotation{Tag: "faults", Start: int64(b.At), Description: fmt.Sprint(b.Action, " ", b.Process)})
	}
	info.AddAnnotations(notes)
	return porcupine.VisualizePath(model, info, path)
}
