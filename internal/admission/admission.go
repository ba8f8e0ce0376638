// Package admission decides when a voter with a new directory may take part in its quorum.
//
// Raft and KRaft count on a voter to remember its votes, its epoch and the records that it has acknowledged.
// An empty directory may be a new cluster's, or may have replaced one that held all three. Such a voter therefore
// surveys every other voter to learn what data it has, and neither follows nor votes until they have answered.
//
//   - If all are empty, the cluster is new, and they found it together.
//   - If a majority has its data, a leader refills the voter. The voter follows no leader of an earlier epoch than
//     the others had. It votes once its epoch and its log reach as far as theirs did, and only in later epochs.
//   - Otherwise acknowledged changes may be lost, and the voter goes on only if the operator accepts that.
//
// The rules have no I/O or clock, so that both backends and the simulation share them.
package admission

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The losses of data that no waiting can mend.
var (
	ErrMajorityLost = errors.New("the others are no majority")
	ErrAllLost      = errors.New("no voter has any left")
)

// A Point is where a log ends. The zero value is the end of an empty log.
type Point struct{ Epoch, Offset int64 }

// compare orders logs as a vote does: by the last record's epoch, and then by length.
func (p Point) compare(q Point) int {
	return cmp.Or(cmp.Compare(p.Epoch, q.Epoch), cmp.Compare(p.Offset, q.Offset))
}

// A Record is the part of a voter's State that it keeps on disk.
type Record struct {
	// Directory is an id that is drawn at random when the voter's directory is made.
	Directory string `json:"directory"`
	// Admitted says that the voter has everything that it has ever acknowledged, and so is an ordinary voter.
	Admitted bool `json:"admitted"`
	// Founders are the ids of the directories that were empty together, when the cluster was new.
	Founders []string `json:"founders,omitempty"`
	// SpentEpoch is the last epoch in which the voter may have voted from a directory that is now lost.
	SpentEpoch int64 `json:"spent_epoch,omitempty"`
	// AcceptsLoss says that the operator lets the voter go on although a majority has lost its data.
	AcceptsLoss bool `json:"accepts_loss,omitempty"`
}

// A Report is a voter's answer to a survey.
type Report struct {
	ID int32
	Record
	// Refilling says that the voter has finished its own survey, and only waits for a leader's records.
	Refilling bool
	Epoch     int64
	// End is how far the voter's log is synced.
	End Point
}

// A State is one voter's progress towards admission.
// The After methods return the next State, whose Record must be durable before the voter acts on it.
type State struct {
	Record
	// Voters has the ids of all voters, including this one.
	Voters []int32
	// Established says that the cluster is known to have served, so that it must not be founded again.
	Established bool

	// refilling says that the survey is over, and that the voter is admitted once it reaches SpentEpoch and goal.
	refilling bool
	goal      Point
	// fromMinority says that only a minority has data, which cannot elect a leader without this voter.
	fromMinority bool
	// emptyDirectories has the directories that the last complete survey found, if all of them were empty.
	emptyDirectories []string
	// unheard has the voters that have not answered the latest survey.
	unheard []int32
}

// MayFollow says whether the voter may take and acknowledge the records of an epoch's leader.
// A leader of an earlier epoch than the other voters had is deposed, though it may not know that.
func (s State) MayFollow(epoch int64) bool {
	return (s.Admitted || s.refilling) && epoch >= s.SpentEpoch
}

// MayVote says whether the voter may vote in an epoch for a candidate whose log ends at the given point.
// The candidate may be the voter itself.
func (s State) MayVote(epoch int64, candidateEnd Point) bool {
	if epoch <= s.SpentEpoch {
		return false
	}
	if s.Admitted {
		return true
	}
	return s.fromMinority && candidateEnd.compare(s.goal) >= 0
}

// Surveying says that the voter has yet to hear enough from the others.
func (s State) Surveying() bool { return !s.Admitted && !s.refilling }

// Report returns the voter's answer to a survey.
func (s State) Report(id int32, epoch int64, end Point) Report {
	return Report{ID: id, Record: s.Record, Refilling: s.refilling, Epoch: epoch, End: end}
}

// Abstains says why the voter is not admitted yet. It returns "" once the voter is admitted.
func (s State) Abstains() string {
	switch {
	case s.Admitted:
		return ""
	case s.refilling:
		return "it waits for a leader to refill it"
	case len(s.unheard) > 0:
		return fmt.Sprintf("its directory is new, and it waits to hear from the voters %v", s.unheard)
	}
	return "its directory is new, and it has not found a majority of the voters with their data"
}

// AfterSync returns the state once the voter's own epoch is durable, and its log up to end.
//
// The epoch must have caught up too, even if the log had nothing to gain. The next voter to be emptied may have
// only this one left from which to learn that an epoch has been used.
func (s State) AfterSync(epoch int64, end Point) State {
	if s.refilling && epoch >= s.SpentEpoch && end.compare(s.goal) >= 0 {
		return s.admit()
	}
	return s
}

// AfterReports returns the state given the reports that one survey has brought so far, including the voter's own.
// A survey must begin after the one before it has ended.
func (s State) AfterReports(reports []Report) (State, error) {
	if !s.Surveying() {
		return s, nil
	}
	// The others may have founded the cluster with this directory, before this voter had heard from all of them.
	for _, r := range reports {
		if slices.Contains(r.Founders, s.Directory) {
			s.Founders = r.Founders
			return s.admit(), nil
		}
	}

	allEmpty := len(votersWhere(reports, isEmpty)) == len(s.Voters)
	lost := votersWhere(reports, needsMajority)
	if s.Established && s.isMajority(lost) && !allEmpty {
		return s, lostData(lost, ErrMajorityLost)
	}

	s.unheard = s.votersMissingFrom(reports)
	switch {
	case len(s.unheard) > 0:
		// Any of them may be a candidate that holds a vote from this voter's lost directory.
		return s, nil
	case allEmpty:
		return s.foundCluster(reports)
	case s.isMajority(votersWhere(reports, isAdmitted)):
		return s.startRefill(reports), nil
	case s.AcceptsLoss:
		s.fromMinority = true
		return s.startRefill(reports), nil
	}
	return s, nil
}

// foundCluster admits the voter once two surveys have found the same empty directories. The answers to one survey
// come at different times, and only a second shows that there was a moment at which all directories were empty.
func (s State) foundCluster(reports []Report) (State, error) {
	if s.Established {
		return s, lostData(s.Voters, ErrAllLost)
	}
	var directories []string
	for _, r := range reports {
		directories = append(directories, r.Directory)
	}
	slices.Sort(directories)

	lone := len(reports) == 1
	if !lone && !slices.Equal(directories, s.emptyDirectories) {
		s.emptyDirectories = directories
		return s, nil
	}
	s.Founders = directories
	return s.admit(), nil
}

// startRefill makes the most up-to-date log among the reports the goal.
// Whatever the lost directory had acknowledged, its leader had too, so that log has it.
func (s State) startRefill(reports []Report) State {
	s.refilling = true
	for _, r := range reports {
		s.SpentEpoch = max(s.SpentEpoch, r.Epoch)
		if r.End.compare(s.goal) > 0 {
			s.goal = r.End
		}
	}
	return s
}

func (s State) admit() State {
	s.Admitted = true
	s.AcceptsLoss = false
	s.refilling = false
	return s
}

func (s State) isMajority(ids []int32) bool { return len(ids) > len(s.Voters)/2 }

func (s State) votersMissingFrom(reports []Report) []int32 {
	var missing []int32
	for _, id := range s.Voters {
		answered := slices.ContainsFunc(reports, func(r Report) bool { return r.ID == id })
		if !answered {
			missing = append(missing, id)
		}
	}
	return missing
}

func isAdmitted(r Report) bool { return r.Admitted }
func isEmpty(r Report) bool    { return !r.Admitted && r.End == Point{} }

// needsMajority says that the voter has a new directory, and cannot go on unless a majority has its data.
func needsMajority(r Report) bool { return !r.Admitted && !r.Refilling && !r.AcceptsLoss }

// votersWhere returns the ids, in ascending order, of the voters whose reports pass a test.
func votersWhere(reports []Report, test func(Report) bool) []int32 {
	var ids []int32
	for _, r := range reports {
		if test(r) {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func lostData(ids []int32, outcome error) error {
	return fmt.Errorf("the voters %v have lost their data, and %w", ids, outcome)
}
