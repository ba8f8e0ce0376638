package kraft

import (
	"cmp"
	"fmt"

	"github.com/kctl/kctl/internal/admission"
)

// machineAdmission implements Admission with a machine's admission state.
type machineAdmission struct{ machine *machine }

func (a machineAdmission) MayFollow(epoch int32) bool {
	return a.machine.admission.MayFollow(int64(epoch))
}

func (a machineAdmission) MayVote(epoch int32, candidateEnd Point) bool {
	return a.machine.admission.MayVote(int64(epoch), admissionPoint(candidateEnd))
}

func admissionPoint(p Point) admission.Point {
	return admission.Point{Epoch: int64(p.Epoch), Offset: p.Offset}
}

// empty gives a machine that is down a new directory.
func (m *machine) empty() {
	*m = machine{id: m.id, incarnation: m.incarnation, election: UnattachedIn(0)}
	m.admission.Directory = fmt.Sprint(m.id, "-", m.incarnation)
}

// report is a running machine's answer to a survey.
func (c *cluster) report(m *machine) admission.Report {
	c.sync(m, len(m.records))
	return m.admission.Report(m.id, int64(m.election.Epoch), admissionPoint(m.end(m.synced)))
}

// damage harms something that a machine has synced. Its disk then refuses to open, and the operator empties it.
// A majority always keeps its data, since no protocol survives a greater loss.
func (s *simulation) damage(m *machine) {
	othersWithData := 0
	for _, other := range s.machines {
		if other != m && other.admission.Admitted {
			othersWithData++
		}
	}
	if othersWithData <= len(s.machines)/2 {
		return
	}

	s.crash(m)
	if s.bug == bugDamageAsTornWrite {
		m.synced = max(m.synced-1, int(m.snapshot.Offset))
		m.records = m.records[:m.synced]
		return
	}
	m.empty()
	if s.bug == bugEmptiedVoterVotes {
		m.admission.Admitted = true
	}
}

// seekAdmission has a machine survey the others again and again, and then watch its own log,
// until it is admitted or loses power.
func (s *simulation) seekAdmission(m *machine, incarnation int) {
	if m.incarnation != incarnation || m.admission.Admitted {
		return
	}
	own := s.report(m)
	if s.bug == bugVoteBeforeRefill {
		own.End.Epoch = 1 << 30
	}
	m.admission = m.admission.AfterSync(own.Epoch, own.End)
	if m.admission.Admitted {
		s.reached["refilled"]++
		return
	}

	reports := []admission.Report{s.report(m)}
	timedOut := false
	receive := func(report admission.Report) {
		if timedOut || m.incarnation != incarnation {
			return
		}
		reports = append(reports, report)
		// Errors arise only in a cluster that is known to be established.
		m.admission, _ = m.admission.AfterReports(reports)
	}
	for _, other := range s.machines {
		if other != m && m.admission.Surveying() {
			s.askForReport(m, other, receive)
		}
	}
	s.after(20*ms, func() {
		timedOut = true
		s.seekAdmission(m, incarnation)
	})
}

func (s *simulation) askForReport(from, to *machine, receive func(admission.Report)) {
	s.transmit(link{from: from.id, to: to.id}, func() {
		if to.node == nil {
			return
		}
		report := s.report(to)
		s.transmit(link{from: to.id, to: from.id}, func() { receive(report) })
	})
}

// survey has a machine of a story make one survey, which every running machine answers.
func (s *story) survey(m *machine) {
	own := s.report(m)
	m.admission = m.admission.AfterSync(own.Epoch, own.End)
	var reports []admission.Report
	for _, other := range s.machines {
		if other.node != nil {
			reports = append(reports, s.report(other))
		}
	}
	m.admission, _ = m.admission.AfterReports(reports)
	fmt.Fprintf(&s.out, "%d: %s\n", m.id, cmp.Or(m.admission.Abstains(), "admitted"))
}
