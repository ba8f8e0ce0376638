package quorum

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum/wire"
	"github.com/kctl/kctl/internal/admission"
	"github.com/kctl/kctl/internal/sealed"
	"github.com/kctl/kctl/internal/wait"
)

const admissionFile = "admission"

// maxSurveyTime keeps a voter that does not answer from delaying the next survey of the others for long.
const maxSurveyTime = 5 * time.Second

// An Admission holds a voter's state under the rules of package admission, and keeps it on disk.
// The log must consult that state before it follows a leader or votes.
type Admission struct {
	dir   string
	state atomic.Pointer[admission.State] // Only Voter.tryAdmission changes it.
}

func openAdmission(s *Settings, dir string) (*Admission, error) {
	record, err := loadAdmission(dir)
	if err != nil {
		return nil, err
	}
	a := &Admission{dir: dir}
	a.state.Store(&admission.State{Record: record, Voters: s.Voters(), Established: s.Established})
	return a, nil
}

// State returns the current state.
func (a *Admission) State() admission.State { return *a.state.Load() }

// set makes a state the current one, after it has made the state's record durable.
func (a *Admission) set(next admission.State) error {
	if !bytes.Equal(encodeAdmission(next.Record), encodeAdmission(a.State().Record)) {
		if err := saveAdmission(a.dir, next.Record); err != nil {
			return err
		}
	}
	a.state.Store(&next)
	return nil
}

func saveAdmission(dir string, r admission.Record) error {
	return sealed.Write(filepath.Join(dir, admissionFile), encodeAdmission(r))
}

func encodeAdmission(r admission.Record) []byte {
	text, _ := json.Marshal(r) // Strings and numbers always encode.
	return text
}

func loadAdmission(dir string) (admission.Record, error) {
	path := filepath.Join(dir, admissionFile)
	text, err := sealed.Read(path)
	if err != nil {
		return admission.Record{}, Damaged(path, err)
	}
	var r admission.Record
	if err := json.Unmarshal(text, &r); err != nil {
		return admission.Record{}, Damaged(path, err)
	}
	return r, nil
}

// seekAdmission runs until the voter is admitted, and tells the operator what the voter is waiting for.
func (v *Voter) seekAdmission() {
	loggedReason := ""
	for {
		if err := v.tryAdmission(); err != nil {
			v.Stop(err)
			return
		}

		reason := v.Admission.State().Abstains()
		if reason == "" {
			v.Node.Log.Info("this voter takes part in elections")
			return
		}
		if reason != loggedReason {
			loggedReason = reason
			v.Node.Log.Info("this voter takes no part in elections yet", "why", reason)
		}

		if !wait.For(v.Lifetime, v.Settings.RedialInterval()) {
			return
		}
	}
}

// tryAdmission takes one step: it surveys the other voters, or once that is done, checks how far its log is refilled.
func (v *Voter) tryAdmission() error {
	own, err := v.admissionReport(v.Lifetime)
	if err != nil {
		return err
	}
	state := v.Admission.State()
	if state.Surveying() {
		return v.survey(own)
	}
	return v.Admission.set(state.AfterSync(own.Epoch, own.End))
}

// survey asks every other voter what data it has, and applies the rules again after each answer.
func (v *Voter) survey(own admission.Report) error {
	var requests sync.WaitGroup
	defer requests.Wait()
	ctx, cancel := context.WithTimeout(v.Lifetime, min(v.Settings.ConnectTimeout(), maxSurveyTime))
	defer cancel()
	answers := make(chan *wire.SurveyResponse, len(v.peers))
	for _, p := range v.peers {
		requests.Go(func() {
			// A voter that is down gives nil, and is asked again in the next survey.
			answer, _ := p.client.Survey(ctx, &wire.SurveyRequest{})
			answers <- answer
		})
	}

	reports := []admission.Report{own}
	if err := v.applyReports(reports); err != nil {
		return err
	}
	for range v.peers {
		if !v.Admission.State().Surveying() {
			break
		}
		answer := <-answers
		if answer == nil {
			continue
		}
		reports = append(reports, decodeReport(answer))
		if err := v.applyReports(reports); err != nil {
			return err
		}
	}
	return nil
}

func (v *Voter) applyReports(reports []admission.Report) error {
	next, err := v.Admission.State().AfterReports(reports)
	if err != nil {
		return fmt.Errorf("%w: %w; %s", backend.ErrUnusable, err, remedyForLoss(err))
	}
	return v.Admission.set(next)
}

// admissionReport says what data this voter has. It reads the admission state before the log,
// so that a voter that reports itself admitted also reports at least the log that got it admitted.
func (v *Voter) admissionReport(ctx context.Context) (admission.Report, error) {
	state := v.Admission.State()
	epoch, end, err := v.Log.Sync(ctx)
	return state.Report(v.Node.ID, epoch, end), err
}

func encodeReport(r admission.Report) *wire.SurveyResponse {
	return &wire.SurveyResponse{
		Id:          r.ID,
		Directory:   r.Directory,
		Admitted:    r.Admitted,
		Founders:    r.Founders,
		AcceptsLoss: r.AcceptsLoss,
		Refilling:   r.Refilling,
		Epoch:       r.Epoch,
		LastEpoch:   r.End.Epoch,
		EndOffset:   r.End.Offset,
	}
}

func decodeReport(r *wire.SurveyResponse) admission.Report {
	return admission.Report{
		ID: r.GetId(),
		Record: admission.Record{
			Directory:   r.GetDirectory(),
			Admitted:    r.GetAdmitted(),
			Founders:    r.GetFounders(),
			AcceptsLoss: r.GetAcceptsLoss(),
		},
		Refilling: r.GetRefilling(),
		Epoch:     r.GetEpoch(),
		End:       admission.Point{Epoch: r.GetLastEpoch(), Offset: r.GetEndOffset()},
	}
}
