package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/clock"
	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// An AimedStep is a step whose selectors have been replaced by the names of processes.
type AimedStep struct {
	scenario.Step
	// Names has the processes under who, and Others those under from.
	Names, Others []string
	// Missed has the selectors that found no process which the step can affect.
	Missed []scenario.Selector
	// At is the stamp of the step's first injection, once it has been played.
	At clock.Stamp
}

// Aim finds the processes that a step's selectors mean now.
func (p *Player) Aim(ctx context.Context, step scenario.Step) (AimedStep, error) {
	who := aim{player: p, step: step, canAffect: func(name string) bool { return p.canAffect(step, name) }}
	if err := who.findAll(ctx, step.Who); err != nil {
		return AimedStep{Step: step}, err
	}
	from := aim{player: p, step: step, canAffect: func(name string) bool { return p.canCut(step, who.names, name) }}
	if err := from.findAll(ctx, step.From); err != nil {
		return AimedStep{Step: step}, err
	}

	step.Who = scenario.Named(who.names...)
	step.From = scenario.Named(from.names...)
	return AimedStep{
		Step:   step,
		Names:  who.names,
		Others: from.names,
		Missed: slices.Concat(who.missed, from.missed),
	}, nil
}

// An aim is the search for the processes of one list of selectors.
type aim struct {
	player    *Player
	step      scenario.Step
	canAffect func(name string) bool

	names  []string
	missed []scenario.Selector
}

func (a *aim) findAll(ctx context.Context, selectors []scenario.Selector) error {
	for _, selector := range selectors {
		isName := slices.Contains(a.player.Fleet.Names(), string(selector))
		found := []string{string(selector)}
		if !isName {
			var err error
			if found, err = a.find(ctx, selector); err != nil {
				return err
			}
		}

		affected := a.affected(found)
		if len(affected) == 0 {
			a.missed = append(a.missed, selector)
		}
		// A command may name a process that is down already, and may start or resume one that runs.
		if !isName && a.step.Do.Fault() {
			found = affected
		}
		for _, name := range found {
			if !slices.Contains(a.names, name) {
				a.names = append(a.names, name)
			}
		}
	}
	return nil
}

func (a *aim) affected(names []string) []string {
	return filter(names, a.canAffect)
}

func (a *aim) find(ctx context.Context, selector scenario.Selector) ([]string, error) {
	fleet := a.player.Fleet
	switch selector {
	case scenario.Everything:
		return fleet.Names(), nil
	case scenario.Brokers:
		return fleet.Names(spec.RoleBroker), nil
	case scenario.AnyBroker:
		return a.pickOne(fleet.Names(spec.RoleBroker)), nil
	case scenario.AnyController:
		return a.pickOne(fleet.Names(spec.RoleController)), nil
	case scenario.StoreMember:
		return a.pickOne(a.holders(spec.RoleStore)), nil
	case scenario.StoreMajority:
		members := a.holders(spec.RoleStore)
		return a.pick(members, len(members)/2+1), nil
	case scenario.Controller:
		return a.leaderOrAny(ctx, spec.RoleController)
	case scenario.StoreLeader:
		return a.leaderOrAny(ctx, spec.RoleStore)
	case scenario.StoreFollower:
		return a.follower(ctx, spec.RoleStore)
	case scenario.Standby:
		return a.follower(ctx, spec.RoleController)
	case scenario.ControllerZone:
		active, err := a.leaderOrAny(ctx, spec.RoleController)
		if err != nil || len(active) == 0 {
			return nil, err
		}
		return a.zone(fleet.Member(active[0]).Zone)
	}

	if zone, ok := selector.Zone(); ok {
		return a.zone(zone)
	}
	problem := fmt.Sprintf("this cluster has no node %q; choose from controller, standby, store-leader, zone:NAME, %s",
		selector, strings.Join(fleet.Names(), ", "))
	return nil, &config.Error{Problem: problem}
}

// holders returns the processes of a role. Where the store has none of its own, the controllers stand in for them.
func (a *aim) holders(role spec.Role) []string {
	names := a.player.Fleet.Names(role)
	if len(names) == 0 && role == spec.RoleStore {
		return a.player.Fleet.Names(spec.RoleController)
	}
	return names
}

// pickOne chooses a process that the step can still affect, and that no other of its selectors has found.
// A fault goes to one that runs, if there is one.
func (a *aim) pickOne(candidates []string) []string {
	candidates = filter(a.affected(candidates), func(name string) bool { return !slices.Contains(a.names, name) })
	if running := filter(candidates, a.player.Fleet.Runs); len(running) > 0 {
		candidates = running
	}
	return a.pick(candidates, 1)
}

func (a *aim) pick(candidates []string, count int) []string {
	var names []string
	for i := range min(count, len(candidates)) {
		names = append(names, candidates[(a.step.Pick+i)%len(candidates)])
	}
	return names
}

// leaderOrAny finds who leads. A step with a limit on the wait for that takes any holder of the role instead.
func (a *aim) leaderOrAny(ctx context.Context, role spec.Role) ([]string, error) {
	leader, err := a.leader(ctx, role)
	switch {
	case err == nil:
		return []string{leader}, nil
	case a.step.LeaderWait > 0:
		return a.pickOne(a.holders(role)), nil
	default:
		return nil, err
	}
}

// follower finds a holder of a role that does not lead.
func (a *aim) follower(ctx context.Context, role spec.Role) ([]string, error) {
	members := a.holders(role)
	// A member that is down does not lead, and there may be no quorum to ask.
	if a.step.Do.Revives() {
		return a.pickOne(members), nil
	}

	leader, err := a.leader(ctx, role)
	if err != nil && a.step.LeaderWait == 0 {
		return nil, err
	}
	return a.pickOne(filter(members, func(name string) bool { return name != leader })), nil
}

func (a *aim) leader(ctx context.Context, role spec.Role) (string, error) {
	fleet := a.player.Fleet
	holders := a.holders(role)
	down := slices.DeleteFunc(slices.Clone(holders), fleet.Runs)

	// To revive the leader is to undo what was done to it, although another leads by now.
	if a.step.Do.Revives() && len(down) == 1 {
		return down[0], nil
	}
	if a.step.Do.Revives() && len(down) > 1 {
		return "", &config.Error{Problem: fmt.Sprintf("that could be any of %s; name one", strings.Join(down, ", "))}
	}

	if len(down) > 0 && len(down) == len(holders) {
		for _, name := range down {
			if fleet.State(name) == host.Unknown {
				return "", fmt.Errorf("cannot tell who leads: %w", fleet.HostError())
			}
		}
		return "", fmt.Errorf("nobody leads, since none of %s is running", strings.Join(down, ", "))
	}

	if a.step.LeaderWait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.step.LeaderWait)
		defer cancel()
	}
	name, err := a.player.Subject.Leader(ctx, role)
	if err != nil {
		return "", err
	}
	return name, nil
}

func (a *aim) zone(name string) ([]string, error) {
	var members, otherZones []string
	for _, m := range a.player.Fleet.Members {
		switch {
		case m.Zone == "":
		case strings.EqualFold(m.Zone, name):
			members = append(members, m.Name)
		case !slices.Contains(otherZones, m.Zone):
			otherZones = append(otherZones, m.Zone)
		}
	}
	if members == nil {
		has := cmp.Or(strings.Join(otherZones, ", "), "none, without racks or an emulated network")
		return nil, &config.Error{Problem: fmt.Sprintf("this cluster has no zone %q; it has %s", name, has)}
	}
	return members, nil
}

// filter returns the names that pass a test, in a new slice.
func filter(names []string, keep func(string) bool) []string {
	var kept []string
	for _, name := range names {
		if keep(name) {
			kept = append(kept, name)
		}
	}
	return kept
}
