package remote

import (
	"context"
	"sync"
	"syscall"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/host"
)

// A process runs on a site. If its machine is lost, its state is unknown, and Exited closes with the reason.
type process struct {
	on     *Machine
	id     host.ID
	once   sync.Once
	exited chan struct{}
	exit   host.Exit
}

func (s *Site) process(id host.ID) *process {
	return &process{on: s.Machine, id: id, exited: make(chan struct{})}
}

func (p *process) ID() host.ID     { return p.id }
func (p *process) Exit() host.Exit { return p.exit }

func (p *process) State() host.State {
	state, err := call[host.State](context.Background(), p.on, "State", Request{ID: p.id})
	if err != nil {
		return host.Unknown
	}
	return state
}

func (p *process) Usage() host.Usage {
	usage, _ := call[host.Usage](context.Background(), p.on, "Usage", Request{ID: p.id})
	return usage
}

func (p *process) Signal(signal syscall.Signal) (clock.Stamp, error) {
	at, err := call[clock.Stamp](context.Background(), p.on, "Signal", Request{ID: p.id, Signal: signal})
	if err != nil {
		return 0, err
	}
	if at == 0 {
		return 0, host.ErrGone
	}
	return p.on.ours(at), nil
}

func (p *process) Exited() <-chan struct{} {
	p.once.Do(func() { go p.awaitExit() })
	return p.exited
}

// awaitExit returns when the process ends, or the session with its machine does.
func (p *process) awaitExit() {
	exit, err := call[host.Exit](context.Background(), p.on, "Wait", Request{ID: p.id})
	if err != nil {
		exit.Lost = err.Error()
	}
	p.exit = exit
	close(p.exited)
}
