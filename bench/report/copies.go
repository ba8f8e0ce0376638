package report

// A run can be given twice: as a file and in a merged one, or as a copy from before it finished.
// Counting its trials twice would make chance differences look significant.

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kctl/kctl/bench"
)

// withoutCopies joins the runs that are one, and warns that it has.
func (s *summary) withoutCopies(runs []*run) []*run {
	var distinct []*run
	for _, r := range runs {
		i := slices.IndexFunc(distinct, r.isCopyOf)
		if i < 0 {
			distinct = append(distinct, r)
			continue
		}
		distinct[i] = distinct[i].joinedWith(r)
		s.warn(fmt.Sprintf("trials of run %d were given again, and are counted once", i+1))
	}
	return distinct
}

// isCopyOf reports whether two runs began at the same time, and have a trial in common.
func (r *run) isCopyOf(other *run) bool {
	if !r.manifest.Started.Equal(other.manifest.Started) {
		return false
	}
	return len(r.trialsNotIn(other)) < len(r.trials)
}

// joinedWith returns the copy that got further, with any trials that only the other has.
// There are such trials if both copies were resumed.
func (r *run) joinedWith(other *run) *run {
	further, behind := r, other
	if other.isFurtherThan(r) {
		further, behind = other, r
	}
	return &run{manifest: further.manifest, trials: slices.Concat(further.trials, behind.trialsNotIn(further))}
}

func (r *run) isFurtherThan(other *run) bool {
	if r.manifest.Complete != other.manifest.Complete {
		return r.manifest.Complete
	}
	return len(r.trials) > len(other.trials)
}

// trialsNotIn returns the run's trials that another run has neither kept nor run again.
func (r *run) trialsNotIn(other *run) []bench.Trial {
	known := map[string]bool{}
	for _, t := range other.trials {
		known[fingerprint(firstAttempt(t))] = true
	}
	return filter(r.trials, func(t bench.Trial) bool { return !known[fingerprint(firstAttempt(t))] })
}

func firstAttempt(t bench.Trial) bench.Trial {
	if t.Replaces != nil {
		return *t.Replaces
	}
	return t
}

func fingerprint(t bench.Trial) string {
	// What was read from JSON, or measured, always encodes.
	text, _ := json.Marshal(t)
	return string(text)
}
