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

var (
	// ErrNotFrozen means that a controller lost its term before it had a write in hand.
	ErrNotFrozen = errors.New("the controller did not stop itself")
	// ErrHung means that a process did not exit on SIGTERM.
	ErrHung = errors.New("SIGTERM did not end it")
)

// A Player plays steps on a cluster: those of a scenario, of a check's schedule, or of one command.
type Player struct {
	Fleet   *Fleet
	Subject Subject

	mu         sync.Mutex
	injections []record.Injection
}

// A Waiter waits for one milestone of a step. The player itself knows only scenario.Exited.
type Waiter func(context.Context, AimedStep, scenario.Milestone) error

// Injections returns all that has been done to processes, in order.
func (p *Player) Injections() []record.Injection {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.injections)
}

// Play waits, acts, and waits for the step's milestones.
// If the step has none, Play returns once a kill, a pause or a resumption has taken effect.
func (p *Player) Play(ctx context.Context, step scenario.Step, await Waiter) (AimedStep, error) {
	if step.After > 0 && !wait.For(ctx, step.After) {
		return AimedStep{}, context.Cause(ctx)
	}
	aimed, err := p.Aim(ctx, step)
	if err != nil {
		return aimed, err
	}
	if _, err := p.inject(ctx, &aimed); err != nil {
		return aimed, err
	}
	if len(step.Until) == 0 {
		return aimed, p.awaitEffect(ctx, aimed)
	}

	for _, milestone := range step.Until {
		if milestone == scenario.Exited {
			err = p.awaitExit(ctx, aimed.Names...)
		} else {
			err = await(ctx, aimed, milestone)
		}
		if err != nil {
			return aimed, err
		}
	}
	return aimed, nil
}

// inject does a step's action, sets the step's stamp, and returns the injections that it made.
func (p *Player) inject(ctx context.Context, step *AimedStep) ([]record.Injection, error) {
	earlier := len(p.Injections())
	step.At = clock.Now()
	err := p.act(ctx, *step)

	made := p.Injections()[earlier:]
	if len(made) > 0 {
		step.At = made[0].At
	}
	return made, err
}

func (p *Player) act(ctx context.Context, step AimedStep) error {
	switch {
	case step.Do == scenario.Start:
		return p.revive(ctx, step.Names)
	case step.Do == scenario.DeleteTopics, step.Do == scenario.CreateTopics:
		return p.Subject.(Actor).Act(ctx, step.Do, "")
	case step.Do == scenario.Heal:
		return p.heal()
	case step.Do.Emulated():
		return p.disturb(step)
	}

	for _, name := range step.Names {
		var err error
		if step.Do == scenario.Freeze {
			err = p.freeze(ctx, name)
		} else {
			err = p.signal(step.Do, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitEffect waits until the processes have acted on a signal that they cannot put off.
func (p *Player) awaitEffect(ctx context.Context, step AimedStep) error {
	switch step.Do {
	case scenario.Kill:
		return p.Fleet.Await(ctx, host.Gone, step.Names...)
	case scenario.Pause:
		return p.Fleet.Await(ctx, host.Paused, step.Names...)
	case scenario.Resume:
		return p.Fleet.Await(ctx, host.Running, step.Names...)
	default:
		return nil
	}
}

func (p *Player) note(at clock.Stamp, do scenario.Action, name string, from ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.injections = append(p.injections, record.Injection{At: at, Action: do, Process: name, From: from})
}

var signals = map[scenario.Action]syscall.Signal{
	scenario.Kill:   syscall.SIGKILL,
	scenario.Stop:   syscall.SIGTERM,
	scenario.Pause:  syscall.SIGSTOP,
	scenario.Resume: syscall.SIGCONT,
}

func (p *Player) signal(do scenario.Action, name string) error {
	wasPaused := p.Fleet.State(name) == host.Paused
	at, err := p.Fleet.Signal(name, signals[do])
	if errors.Is(err, host.ErrGone) && do.EndsProcess() {
		return nil
	}
	if err != nil {
		return err
	}
	p.note(at, do, name)

	// A paused process does not act on SIGTERM until it runs again.
	if wasPaused && do == scenario.Stop {
		return p.signal(scenario.Resume, name)
	}
	return nil
}

func (p *Player) freeze(ctx context.Context, name string) error {
	asked := clock.Now()
	if err := p.Subject.(Actor).Act(ctx, scenario.Freeze, name); err != nil {
		// Left alone, the controller might freeze at any later time.
		killErr := p.signal(scenario.Kill, name)
		return errors.Join(fmt.Errorf("%w: %w", ErrNotFrozen, err), killErr)
	}
	p.note(asked, scenario.Freeze, name)
	return nil
}

func (p *Player) awaitExit(ctx context.Context, names ...string) error {
	err := p.Fleet.Await(ctx, host.Gone, names...)
	// If the wait failed before its time was up, it is the host that was lost.
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; %w", err, ErrHung)
	}
	return err
}

// revive resumes the processes that are paused, and starts those that are gone or on their way out.
func (p *Player) revive(ctx context.Context, names []string) error {
	var leaving []string
	for _, name := range names {
		var err error
		switch state := p.Fleet.State(name); {
		case !state.Alive():
			err = p.start(name)
		case p.Fleet.ToldToEnd(name):
			leaving = append(leaving, name)
		case state == host.Paused:
			err = p.signal(scenario.Resume, name)
		}
		if err != nil {
			return err
		}
	}

	// Each is started as soon as it has exited, since another's controlled shutdown may need it.
	var restarts errgroup.Group
	for _, name := range leaving {
		restarts.Go(func() error {
			if err := p.awaitExit(ctx, name); err != nil {
				return err
			}
			return p.start(name)
		})
	}
	return restarts.Wait()
}

func (p *Player) start(name string) error {
	p.note(clock.Now(), scenario.Start, name)
	return p.Fleet.Launch(name)
}
