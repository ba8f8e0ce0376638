package report

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A run is the results of one kctl bench.
type run struct {
	manifest bench.Manifest
	trials   []bench.Trial
	setup    *setup
}

// A setup is the settings of runs that are alike, and whose trials may therefore be pooled.
type setup struct {
	manifest bench.Manifest // the first run's, with the targets and scenario files of all
	firstRun int            // that run's number
	labels   []string       // what tells the setup from the others in the report
}

// maxLabels is how many of the differences between two setups go into their titles.
const maxLabels = 3

// splitIntoRuns returns the runs that a results file was merged from, or else the one run that it holds.
func splitIntoRuns(file *bench.Results) []*run {
	manifests := file.Runs
	if len(manifests) == 0 {
		manifests = []bench.Manifest{file.Manifest}
	}
	var runs []*run
	for _, m := range manifests {
		runs = append(runs, &run{manifest: m})
	}

	for _, t := range file.Trials {
		// Runs are numbered from 1. The trials of a file that was not merged have the number 0.
		number := min(max(t.Run, 1), len(runs))
		r := runs[number-1]
		t.Run = 0
		t.FailureTimeoutMS = cmp.Or(t.FailureTimeoutMS, r.manifest.FailureTimeoutMS)
		r.trials = append(r.trials, t)
	}
	return runs
}

// addRun puts a run into the first setup that it is like, or into a new one.
func (s *summary) addRun(r *run) {
	s.runs = append(s.runs, r)
	number := len(s.runs)

	if cutShort(r.manifest) {
		s.warn("the run did not finish, so trials may be missing")
	}
	s.warn(r.warningsThatApply()...)

	r.setup = s.setupLike(r.manifest)
	if r.setup == nil {
		r.setup = s.addSetup(r.manifest, number)
	} else {
		s.pool(r.setup, r.manifest, number)
	}
}

// setupLike returns the first setup that a run's settings do not differ from, or nil.
func (s *summary) setupLike(m bench.Manifest) *setup {
	for _, su := range s.setups {
		if len(differences(su.manifest, m)) == 0 {
			return su
		}
	}
	return nil
}

// pool adds a run to a setup that it is like, and warns if its machine was much slower or faster at the time.
func (s *summary) pool(su *setup, m bench.Manifest, runNumber int) {
	su.addTargets(m.Targets)
	// Clipping keeps the append from writing into the caller's results.
	su.manifest.Scenarios = appendNew(slices.Clip(su.manifest.Scenarios), m.Scenarios...)
	su.manifest.Properties = slices.Concat(su.manifest.Properties, m.Properties)

	subject := fmt.Sprintf("runs %d and %d are pooled, but", su.firstRun, runNumber)
	s.warn(explainDifferences(subject, measuredDifferences(su.manifest, m))...)
}

// addSetup starts a setup for a run that is unlike all the earlier ones, and labels each setup with what differs.
func (s *summary) addSetup(m bench.Manifest, runNumber int) *setup {
	added := &setup{manifest: m, firstRun: runNumber}
	added.manifest.Targets = []bench.Target{}
	added.addTargets(m.Targets)

	if len(s.setups) > 0 {
		subject := fmt.Sprintf("runs 1 and %d are not pooled or ranked together, as they", runNumber)
		s.warn(explainDifferences(subject, differences(s.setups[0].manifest, m))...)
	}
	for _, earlier := range s.setups {
		all := differences(earlier.manifest, m)
		for _, d := range all[:min(len(all), maxLabels)] {
			earlier.labels = appendNew(earlier.labels, d.name+" "+d.first)
			added.labels = appendNew(added.labels, d.name+" "+d.second)
		}
	}

	s.setups = append(s.setups, added)
	return added
}

func (su *setup) addTargets(targets []bench.Target) {
	for _, t := range targets {
		_, listed := findTarget(su.manifest, keyOfTarget(t), t.Partitions, timeoutOfTarget(t))
		if listed {
			continue
		}
		// The counts of unplanned events belong to one run, and not to its setup.
		t.Unplanned = nil
		su.manifest.Targets = append(su.manifest.Targets, t)
	}
}

// merged returns the runs as one results file.
func (s *summary) merged() *bench.Results {
	file := &bench.Results{Format: bench.Format, Manifest: s.sharedManifest(), Trials: []bench.Trial{}}
	for i, r := range s.runs {
		file.Runs = append(file.Runs, r.manifest)
		for _, t := range r.trials {
			t.Run = i + 1
			file.Trials = append(file.Trials, t)
		}
	}
	return file
}

// sharedManifest has only what holds for all the runs.
func (s *summary) sharedManifest() bench.Manifest {
	first := s.runs[0].manifest
	shared := first
	for _, r := range s.runs {
		zeroDifferingFields(reflect.ValueOf(&shared).Elem(), reflect.ValueOf(r.manifest))
	}

	shared.Started = first.Started
	shared.Command = s.commands()
	shared.Complete = !s.cutShort()
	shared.Warnings = append([]string{}, s.warnings...)
	shared.Targets = []bench.Target{}
	if len(s.setups) == 1 {
		shared.Targets = s.setups[0].manifest.Targets
	}
	return shared
}

// zeroDifferingFields zeroes each field of a struct in which another differs. It looks into a field that is a Machine.
func zeroDifferingFields(shared, other reflect.Value) {
	for i := range shared.NumField() {
		field := shared.Field(i)
		switch {
		case field.Type() == reflect.TypeFor[bench.Machine]():
			zeroDifferingFields(field, other.Field(i))
		case !reflect.DeepEqual(field.Interface(), other.Field(i).Interface()):
			field.SetZero()
		}
	}
}

// provenances says when and where the runs were made.
func (s *summary) provenances() []string {
	var all []string
	for _, r := range s.runs {
		all = appendNew(all, provenance(r.manifest))
	}
	return withoutEmpty(all)
}

// commands returns the commands that repeat the runs, one to a line.
func (s *summary) commands() string {
	var all []string
	for _, r := range s.runs {
		all = appendNew(all, strings.TrimSpace(r.manifest.Command))
	}
	return strings.Join(withoutEmpty(all), "\n")
}

// cutShort reports whether any run is known not to have finished.
func (s *summary) cutShort() bool {
	return slices.ContainsFunc(s.runs, func(r *run) bool { return cutShort(r.manifest) })
}
