package check

// This file writes what a run that has not passed leaves beside its trace and its logs.

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
)

type scheduleFile struct {
	Format   int           `json:"format"`
	Seed     int64         `json:"seed"`
	Episodes []episodeFile `json:"episodes"`
	// Played is what became of the episodes, on the clock of the history and the trace.
	Played []record.Injection `json:"played"`
}

type episodeFile struct {
	SkipsRecovery bool          `json:"hasty"`
	Gap           time.Duration `json:"gap_ns"`
	Faults        []faultFile   `json:"faults"`
	Stagger       time.Duration `json:"stagger_ns"`
	Hold          time.Duration `json:"hold_ns"`
}

type faultFile struct {
	Action scenario.Action     `json:"action"`
	Victim scenario.Selector   `json:"victim"`
	Pick   int                 `json:"pick"`
	From   []scenario.Selector `json:"from,omitempty"`
	OneWay bool                `json:"one_way,omitempty"`
	Share  float64             `json:"share,omitempty"`
}

type historyFile struct {
	Format     int         `json:"format"`
	Operations []operation `json:"operations"`
}

// scheduleSpellings has the actions and selectors that schedule.json spells otherwise than a scenario's file does.
var scheduleSpellings = map[string]string{
	"stop":           "terminate",
	"start":          "restart",
	"controller":     "active-controller",
	"any-controller": "controller",
	"any-broker":     "broker",
}

func spellForSchedule[Word ~string](word Word) Word {
	if spelling, differs := scheduleSpellings[string(word)]; differs {
		return Word(spelling)
	}
	return word
}

func (r *run) scheduleFile() scheduleFile {
	file := scheduleFile{Format: Format, Seed: r.job.Seed}
	for _, e := range r.schedule {
		episode := episodeFile{SkipsRecovery: e.SkipsRecovery, Gap: e.Gap, Stagger: e.Stagger, Hold: e.Hold}
		for _, step := range e.Faults {
			episode.Faults = append(episode.Faults, faultFileOf(step))
		}
		file.Episodes = append(file.Episodes, episode)
	}
	for _, injection := range r.evidence.injections {
		injection.Action = spellForSchedule(injection.Action)
		file.Played = append(file.Played, injection)
	}
	return file
}

func faultFileOf(step scenario.Step) faultFile {
	fault := faultFile{
		Action: spellForSchedule(step.Do),
		Victim: spellForSchedule(step.Who[0]),
		Pick:   step.Pick,
		OneWay: step.OneWay,
		Share:  float64(step.Share),
	}
	for _, other := range step.From {
		fault.From = append(fault.From, spellForSchedule(other))
	}
	return fault
}

// writeEvidence writes as many of its files as it can.
func (r *run) writeEvidence(dir string) error {
	operations := historyFile{Format: Format, Operations: r.evidence.history.ops}
	return errors.Join(
		writeJSON(filepath.Join(dir, "result.json"), r.result),
		writeJSON(filepath.Join(dir, "schedule.json"), r.scheduleFile()),
		writeJSON(filepath.Join(dir, "history.json"), operations),
		r.evidence.drawHistory(filepath.Join(dir, "history.html")),
	)
}

func writeJSON[T *Result | scheduleFile | historyFile](path string, document T) error {
	text, err := json.MarshalIndent(document, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// drawHistory draws the faults, and the operations on the names that are in question, or else on all.
func (e *evidence) drawHistory(path string) error {
	if len(e.intervals) == 0 {
		return nil
	}
	drawn := slices.Clone(e.intervals)
	suspects := slices.Concat(e.search.illegal, e.search.undecided)
	if len(suspects) > 0 {
		drawn = slices.DeleteFunc(drawn, func(op porcupine.Operation) bool { return !slices.Contains(suspects, nameOf(op)) })
	}

	var faults []porcupine.Annotation
	for _, injection := range e.injections {
		faults = append(faults, porcupine.Annotation{
			Tag:         "faults",
			Start:       int64(injection.At),
			Description: fmt.Sprintf("%s %s", injection.Action, injection.Process),
		})
	}
	model := topicModel()
	_, info := porcupine.CheckOperationsVerbose(model, drawn, searchLimit)
	info.AddAnnotations(faults)
	return porcupine.VisualizePath(model, info, path)
}
