package seat

import (
	"context"
	"errors"
	"fmt"

	"github.com/kctl/kctl/backend"
)

// Store returns one that has nothing to run or wait for, since the controllers are the store.
// open returns a Log even with an error.
func (s *Settings) Store(report func() backend.Report, open func(*Voter) (Log, error)) backend.Store {
	return store{s, report, open}
}

type store struct {
	settings *Settings
	report   func() backend.Report
	open     func(*Voter) (Log, error)
}

func (store) Check() error                              { return nil }
func (store) Processes() ([]backend.Process, error)     { return nil, nil }
func (store) Ready(context.Context) error               { return nil }
func (store) Leader(context.Context) (int, error)       { return 0, errors.ErrUnsupported }
func (store) Read(context.Context, backend.State) error { return errors.ErrUnsupported }
func (store) Erase(context.Context) error               { return nil }
func (s store) Report() backend.Report                  { return s.report() }

func (s store) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, p := range s.settings.Controllers {
		if p.Addr == "" {
			return nil, fmt.Errorf("%s controller %d has no address", s.settings.Name, p.ID)
		}
	}
	c, err := openCoordinator(s.settings, n, s.open)
	if err != nil {
		return nil, err
	}
	return c, nil
}
