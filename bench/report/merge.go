package report

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kctl/kctl/bench"
)

// A setup is the settings of runs that are alike, and whose trials may therefore be pooled.
type setup struct {
	manifest bench.Manifest // the first run's, with the targets of all
	first    int            // that run's number
	label    []string       // what tells it from the report's other setups
}

func (su *setup) addTargets(targets []bench.Target) {
	for _, t := range targets {
		if _, listed := about(su.manifest, keyOf(t), t.Partitions, t.AskedTimeoutMS); !listed {
			t.Unplanned = nil // each run has its own
			su.manifest.Targets = append(su.manifest.Targets, t)
		}
	}
}

type run struct {
	bench.Results
	setup *setup
}

// split returns the runs that results were merged from, or else the one that they are.
func split(r *bench.Results) []*run {
	var runs []*run
	for _, m := range r.Runs {
		runs = append(runs, &run{Results: bench.Results{Manifest: m}})
	}
	if runs == nil {
		runs = []*run{{Results: bench.Results{Manifest: r.Manifest}}}
	}
	for _, t := range r.Trials {
		from := runs[min(max(t.Run, 1), len(runs))-1]
		t.Run, t.FailureTimeoutMS = 0, cmp.Or(t.FailureTimeoutMS, from.Manifest.FailureTimeoutMS)
		from.Trials = append(from.Trials, t)
	}
	return runs
}

func sameTrials(a, b *run) bool { return len(a.Trials) > 0 && reflect.DeepEqual(a.Trials, b.Trials) }

// addRun puts a run into the first setup that it is like, or into a new one.
func (s *summary) addRun(r *run) {
	// Counting trials twice would make chance differences look significant.
	if i := slices.IndexFunc(s.runs, func(o *run) bool { return sameTrials(o, r) }); i >= 0 {
		s.warn(fmt.Sprintf("the trials of run %d were given again, and are counted once", i+1))
		return
	}
	s.runs = append(s.runs, r)
	m, n := r.Manifest, len(s.runs)
	if cutShort(m) {
		s.warn("the run did not finish, so trials may be missing")
	}
	s.warn(m.Warnings...)
	for _, su := range s.setups {
		if len(differences(su.manifest, m)) == 0 {
			r.setup = su
			su.addTargets(m.Targets)
			su.manifest.Scenarios = appendNew(slices.Clip(su.manifest.Scenarios), m.Scenarios...)
			s.warn(explain(fmt.Sprintf("runs %d and %d are pooled, but", su.first, n), drift(slowest(su.manifest), slowest(m)))...)
			return
		}
	}
	r.setup = &setup{manifest: m, first: n}
	r.setup.manifest.Targets = []bench.Target{}
	r.setup.addTargets(m.Targets)
	for i, su := range s.setups {
		all := differences(su.manifest, m)
		if i == 0 {
			s.warn(explain(fmt.Sprintf("runs 1 and %d are not pooled or ranked together, as they", n), all)...)
		}
		for _, d := range all[:min(len(all), 3)] {
			su.label, r.setup.label = appendNew(su.label, d.name+" "+d.ours), appendNew(r.setup.label, d.name+" "+d.theirs)
		}
	}
	s.setups = append(s.setups, r.setup)
}

// merged returns the runs as one results file, whose own manifest has only what they all share.
func (s *summary) merged() *bench.Results {
	all := &bench.Results{Format: bench.Format, Manifest: s.runs[0].Manifest, Trials: []bench.Trial{}}
	m := &all.Manifest
	for i, r := range s.runs {
		keepShared(reflect.ValueOf(m).Elem(), reflect.ValueOf(r.Manifest))
		all.Runs = append(all.Runs, r.Manifest)
		for _, t := range r.Trials {
			t.Run = i + 1
			all.Trials = append(all.Trials, t)
		}
	}
	m.Started, m.Command, m.Targets = s.runs[0].Manifest.Started, s.commands(), []bench.Target{}
	m.Complete, m.Warnings = !s.cutShort(), append([]string{}, s.warnings...)
	if len(s.setups) == 1 {
		m.Targets = s.setups[0].manifest.Targets
	}
	return all
}

// keepShared zeroes the fields of a manifest in which another differs.
func keepShared(ours, theirs reflect.Value) {
	for i := range ours.NumField() {
		if field := ours.Field(i); field.Type() == reflect.TypeFor[bench.Machine]() {
			keepShared(field, theirs.Field(i))
		} else if !reflect.DeepEqual(field.Interface(), theirs.Field(i).Interface()) {
			field.SetZero()
		}
	}
}

// ofRuns lists each distinct value that the runs have.
func (s *summary) ofRuns(value func(bench.Manifest) string) []string {
	var out []string
	for _, r := range s.runs {
		out = appendNew(out, value(r.Manifest))
	}
	return slices.DeleteFunc(out, func(v string) bool { return v == "" })
}

func (s *summary) commands() string {
	return strings.Join(s.ofRuns(func(m bench.Manifest) string { return strings.TrimSpace(m.Command) }), "\n")
}

func (s *summary) cutShort() bool {
	return slices.ContainsFunc(s.runs, func(r *run) bool { return cutShort(r.Manifest) })
}
