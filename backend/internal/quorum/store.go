package quorum

import (
	"context"
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
)

// NewStore returns a Store with no process to run or wait for, since the controllers are the store.
func NewStore(s *Settings, p Protocol) backend.Store { return store{settings: s, protocol: p} }

type store struct {
	settings *Settings
	protocol Protocol
}

func (store) Check() error                              { return nil }
func (store) Processes() ([]backend.Process, error)     { return nil, nil }
func (store) Ready(context.Context) error               { return nil }
func (store) Leader(context.Context) (int, error)       { return 0, errors.ErrUnsupported }
func (store) Read(context.Context, backend.State) error { return errors.ErrUnsupported }
func (store) Erase(context.Context) error               { return nil }
func (s store) Report() backend.Report                  { return s.protocol.Report() }

func (s store) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, p := range s.settings.Controllers {
		if p.Addr == "" {
			return nil, fmt.Errorf("%s controller %d has no address", s.settings.Name, p.ID)
		}
	}
	c, err := openCoordinator(s.settings, n, s.protocol)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// AcceptLoss implements backend.Recoverer.
func (s store) AcceptLoss(n backend.Node) (lost bool, err error) {
	dir := s.settings.voterDir(n)
	if err := s.settings.prepareVoterDir(n, s.protocol); err != nil {
		return false, s.settings.withRemedy(err, dir)
	}
	record, err := loadAdmission(dir)
	if err != nil {
		return false, s.settings.withRemedy(err, dir)
	}
	if record.Admitted {
		return false, nil
	}

	record.AcceptsLoss = true
	return true, saveAdmission(dir, record)
}
