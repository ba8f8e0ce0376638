package admission

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func empty(id int32) Report {
	return Report{ID: id, Record: Record{Directory: fmt.Sprint("dir-", id)}}
}

func admitted(id int32, epoch int64, end Point) Report {
	a := empty(id)
	a.Admitted = true
	a.Epoch = epoch
	a.End = end
	return a
}

// newVoter returns voter 1 of a quorum of the given size, with an empty directory.
func newVoter(quorumSize int32) State {
	s := State{Record: empty(1).Record}
	for id := range quorumSize {
		s.Voters = append(s.Voters, id+1)
	}
	return s
}

func withOwnReport(s State, others ...Report) []Report {
	return append(others, s.Report(1, 0, Point{}))
}

// survey returns the state after one survey that the given voters have answered.
func survey(t *testing.T, s State, others ...Report) State {
	t.Helper()
	s, err := s.AfterReports(withOwnReport(s, others...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantAbstains(t *testing.T, s State, why string) {
	t.Helper()
	far := Point{99, 99}
	if s.MayFollow(99) || s.MayVote(99, far) || s.AfterSync(99, far).Admitted || !strings.Contains(s.Abstains(), why) {
		t.Fatalf("%+v takes part, or does not say %q: %s", s, why, s.Abstains())
	}
}

func TestClusterIsFoundedOnceAllVotersWereEmptyTogether(t *testing.T) {
	// While voter 3 does not answer, no number of surveys is enough.
	s := survey(t, newVoter(3), empty(2))
	s = survey(t, s, empty(2))
	wantAbstains(t, s, "voters [3]")

	// Two surveys that find different directories are not enough either.
	s = survey(t, s, empty(2), empty(3))
	replaced := empty(3)
	replaced.Directory = "another"
	s = survey(t, s, empty(2), replaced)
	wantAbstains(t, s, "is new")

	s = survey(t, s, empty(2), replaced)
	if !s.MayVote(1, Point{}) || s.Abstains() != "" {
		t.Fatalf("two surveys alike have left %+v", s)
	}
}

func TestFounderThatWasSlowNeedsOneOtherToNameItsDirectory(t *testing.T) {
	other := admitted(2, 5, Point{5, 50})
	other.Founders = []string{"dir-1", "dir-2", "dir-3"}
	if s := survey(t, newVoter(3), other); !s.Admitted {
		t.Fatalf("got %+v", s)
	}
	other.Founders[0] = "the lost directory"
	wantAbstains(t, survey(t, newVoter(3), other), "voters [3]")
}

func TestEmptiedVoterVotesOnlyOnceItHasWhatTheOthersHad(t *testing.T) {
	s := survey(t, newVoter(3), admitted(2, 7, Point{5, 40}), admitted(3, 5, Point{4, 90}))
	if s.MayFollow(6) || !s.MayFollow(7) {
		t.Error("it must follow from the others' highest epoch on")
	}
	for _, short := range []Point{{}, {4, 90}, {5, 39}} {
		if s.AfterSync(7, short).MayVote(8, Point{7, 100}) {
			t.Errorf("it votes with a log to %v", short)
		}
	}
	s = s.AfterSync(7, Point{5, 40})
	if s.MayVote(7, Point{5, 40}) || !s.MayVote(8, Point{5, 40}) {
		t.Error("it must vote only after the epoch in which it may have voted already")
	}
}

func TestEmptiedVoterIsAdmittedOnlyOnceItCanPassOnTheEpoch(t *testing.T) {
	// Voter 2 has elected the lost directory in epoch 1, whose first record reached nobody.
	s := survey(t, newVoter(3), admitted(2, 1, Point{}), admitted(3, 0, Point{}))
	if s.AfterSync(0, Point{}).Admitted {
		t.Error("in epoch 0 it is admitted, so epoch 1 is forgotten if voter 2 is emptied next")
	}
	if !s.AfterSync(1, Point{}).Admitted {
		t.Error("in epoch 1 it is not admitted")
	}
}

func TestEmptiedVoterWaitsForEveryOtherSinceAnyMayHoldItsVote(t *testing.T) {
	end := Point{5, 40}
	wantAbstains(t, survey(t, newVoter(5), admitted(2, 5, end), admitted(3, 5, end), admitted(4, 5, end)), "voters [5]")
}

func TestLostMajorityGoesOnOnlyWithTheOperatorsConsentAndFromTheLongestLog(t *testing.T) {
	others := []Report{empty(2), empty(3), admitted(4, 5, Point{5, 30}), admitted(5, 5, Point{5, 40})}
	s := survey(t, newVoter(5), others...)
	wantAbstains(t, s, "majority")

	s.AcceptsLoss = true
	s = survey(t, s, others...)
	if s.MayVote(6, Point{5, 30}) || s.MayVote(6, Point{}) || !s.MayVote(6, Point{5, 40}) {
		t.Error("it must vote for the longest log alone")
	}

	s = s.AfterSync(6, Point{6, 41})
	if !s.Admitted || s.AcceptsLoss {
		t.Errorf("the operator's consent must be used up: %+v", s)
	}
}

func TestEstablishedClusterNamesItsLossAndIsNeverFoundedAgain(t *testing.T) {
	for _, c := range []struct {
		voters      int32
		acceptsLoss bool
		others      []Report
		want        error
	}{
		{voters: 1, want: ErrAllLost},
		{voters: 3, others: []Report{empty(2)}, want: ErrMajorityLost},
		{voters: 3, others: []Report{empty(2), empty(3)}, want: ErrAllLost},
		{voters: 3, others: []Report{empty(2), empty(3)}, acceptsLoss: true, want: ErrAllLost},
		{voters: 3, others: []Report{admitted(2, 1, Point{1, 1})}, want: nil},
	} {
		s := newVoter(c.voters)
		s.Established = true
		s.AcceptsLoss = c.acceptsLoss
		s, err := s.AfterReports(withOwnReport(s, c.others...))
		if !errors.Is(err, c.want) || s.Admitted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
