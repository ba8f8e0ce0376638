package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/record"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/wait"
)

// A Player plays steps on a cluster: those of a scenario, of a check's schedule, or of one command.
type Player struct {
	Fleet   *Fleet
	Subject Subject

	mu    sync.Mutex
	blows []record.Injection
}

// A AimedStep is a step that has been aimed.
type AimedStep struct {
	scenario.Step
	Names, Others []string // Who and From
	// At is when its first blow fell.
	At clock.Stamp
}

// A Waiter waits for a milestone of a move. The player itself knows only scenario.Exited.
type Waiter func(context.Context, AimedStep, scenario.Milestone) error

// Blows returns all that has been done to processes, in order.
func (p *Player) Injections() []record.Injection {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.blows)
}

// Play waits, acts, and waits for the step's milestones. Without any, it returns once a kill, a pause or
// a resumption has taken effect.
func (p *Player) Play(ctx context.Context, step scenario.Step, reach Waiter) (m AimedStep, err error) {
	if step.After > 0 && !wait.For(ctx, step.After) {
		return m, context.Cause(ctx)
	}
	if m, err = p.Aim(ctx, step); err != nil {
		return m, err
	}
	before := len(p.Injections())
	m.At = clock.Now()
	if err := p.act(ctx, m); err != nil {
		return m, err
	}
	if blows := p.Injections(); len(blows) > before {
		m.At = blows[before].At
	}
	effects := map[scenario.Action]host.State{scenario.Kill: host.Gone, scenario.Pause: host.Paused, scenario.Resume: host.Running}
	if state, ok := effects[step.Do]; ok && len(step.Until) == 0 {
		return m, p.Fleet.Await(ctx, state, m.Names...)
	}
	for _, milestone := range step.Until {
		if milestone == scenario.Exited {
			err = p.awaitExit(ctx, m.Names...)
		} else {
			err = reach(ctx, m, milestone)
		}
		if err != nil {
			return m, err
		}
	}
	return m, nil
}

func (p *Player) act(ctx context.Context, m AimedStep) error {
	switch m.Do {
	case scenario.Start:
		return p.revive(ctx, m.Names)
	case scenario.DeleteTopics, scenario.CreateTopics:
		return p.Subject.(Actor).Act(ctx, m.Do, "")
	case scenario.Heal:
		return p.heal()
	}
	if m.Do.Emulated() {
		return p.disturb(m)
	}
	for _, name := range m.Names {
		var err error
		if m.Do == scenario.Freeze {
			err = p.freeze(ctx, name)
		} else {
			err = p.signal(m.Do, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Player) note(at clock.Stamp, do scenario.Action, name string, from ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blows = append(p.blows, record.Injection{At: at, Action: do, Process: name, From: from})
}

func (p *Player) signal(do scenario.Action, name string) error {
	signals := map[scenario.Action]syscall.Signal{
		scenario.Kill: syscall.SIGKILL, scenario.Stop: syscall.SIGTERM, scenario.Pause: syscall.SIGSTOP, scenario.Resume: syscall.SIGCONT,
	}
	paused := p.Fleet.State(name) == host.Paused
	at, err := p.Fleet.Signal(name, signals[do])
	switch {
	case errors.Is(err, host.ErrGone) && (do == scenario.Kill || do == scenario.Stop):
		return nil
	case err != nil:
		return err
	}
	if p.note(at, do, name); paused && do == scenario.Stop {
		return p.signal(scenario.Resume, name) // or it would not act on SIGTERM
	}
	return nil
}

// ErrNotFrozen means that a controller lost its term before it had a write in hand.
var ErrNotFrozen = errors.New("the controller did not stop itself")

func (p *Player) freeze(ctx context.Context, name string) error {
	if err := p.Subject.(Actor).Act(ctx, scenario.Freeze, name); err != nil {
		// It might freeze at any later time.
		return errors.Join(fmt.Errorf("%w: %w", ErrNotFrozen, err), p.signal(scenario.Kill, name))
	}
	p.note(clock.Now(), scenario.Freeze, name)
	return nil
}

// ErrHung means that a process did not exit on SIGTERM.
var ErrHung = errors.New("SIGTERM did not end it")

func (p *Player) awaitExit(ctx context.Context, names ...string) error {
	err := p.Fleet.Await(ctx, host.Gone, names...)
	if err != nil && ctx.Err() != nil { // the other way to fail is a lost host
		return fmt.Errorf("%w; %w", err, ErrHung)
	}
	return err
}

// revive resumes and starts processes. Each that got SIGTERM is waited for by itself, since it may need the others.
func (p *Player) revive(ctx context.Context, names []string) error {
	start := func(name string) error {
		p.note(clock.Now(), scenario.Start, name)
		return p.Fleet.Launch(name)
	}
	var leaving []string
	for _, name := range names {
		var err error
		switch state := p.Fleet.State(name); {
		case !state.Alive():
			err = start(name)
		case p.Fleet.toldToEnd(name):
			leaving = append(leaving, name)
		case state == host.Paused:
			err = p.signal(scenario.Resume, name)
		}
		if err != nil {
			return err
		}
	}
	var waits errgroup.Group
	for _, name := range leaving {
		waits.Go(func() error {
			if err := p.awaitExit(ctx, name); err != nil {
				return err
			}
			return start(name)
		})
	}
	return waits.Wait()
}
