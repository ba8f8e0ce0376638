package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

// Aim returns the step with the names of processes in place of its parts.
func (p *Player) Aim(ctx context.Context, step scenario.Step) (m AimedStep, err error) {
	if m.Names, err = p.choose(ctx, step, step.Who); err == nil {
		m.Others, err = p.choose(ctx, step, step.From)
	}
	m.Step = step
	m.Who, m.From = scenario.Named(m.Names...), scenario.Named(m.Others...)
	return m, err
}

// choose passes over, for a fault, those of a part that are down already.
func (p *Player) choose(ctx context.Context, step scenario.Step, parts []scenario.Selector) (names []string, err error) {
	for _, who := range parts {
		chosen := []string{string(who)}
		if !slices.Contains(p.Fleet.Names(), string(who)) {
			if chosen, err = p.holders(ctx, step, who); err != nil {
				return nil, err
			}
			chosen = slices.DeleteFunc(chosen, func(name string) bool {
				state := p.Fleet.State(name)
				return step.Do.Fault() && (state == host.Gone || state == host.Paused || p.Fleet.toldToEnd(name))
			})
		}
		for _, name := range chosen {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func (p *Player) holders(ctx context.Context, step scenario.Step, who scenario.Selector) ([]string, error) {
	role, count := spec.RoleStore, 1
	switch who {
	case scenario.Everything:
		return p.Fleet.Names(), nil
	case scenario.Controller, scenario.AnyController:
		role = spec.RoleController
	case scenario.AnyBroker:
		role = spec.RoleBroker
	case scenario.Brokers:
		return p.Fleet.Names(spec.RoleBroker), nil
	case scenario.ControllerZone:
		active, err := p.holders(ctx, step, scenario.Controller)
		if err != nil {
			return nil, err
		}
		return p.zone(p.Fleet.Member(active[0]).Zone)
	case scenario.StoreLeader, scenario.StoreFollower, scenario.StoreMember, scenario.StoreMajority:
	default:
		if zone, ok := strings.CutPrefix(string(who), scenario.InZone); ok {
			return p.zone(zone)
		}
		problem := fmt.Sprintf("this cluster has no node %q; choose from controller, store-leader, zone:NAME, %s", who, strings.Join(p.Fleet.Names(), ", "))
		return nil, &config.Error{Problem: problem}
	}
	candidates := p.Fleet.Names(role)
	if len(candidates) == 0 && role == spec.RoleStore {
		candidates = p.Fleet.Names(spec.RoleController)
	}
	if who == scenario.Controller || who == scenario.StoreLeader || who == scenario.StoreFollower {
		switch leader, err := p.leader(ctx, step, role, candidates); {
		case err == nil && who == scenario.StoreFollower && step.Do != scenario.Start && step.Do != scenario.Resume:
			candidates = slices.DeleteFunc(candidates, func(name string) bool { return name == leader[0] })
		case err == nil || step.LeaderWait == 0:
			return leader, err
		}
	}
	if who == scenario.StoreMajority {
		count = len(candidates)/2 + 1
	}
	var names []string
	for i := range min(count, len(candidates)) {
		names = append(names, candidates[(step.Pick+i)%len(candidates)])
	}
	return names, nil
}

func (p *Player) zone(name string) (members []string, _ error) {
	var zones []string
	for _, m := range p.Fleet.Members {
		if m.Zone != "" && strings.EqualFold(m.Zone, name) {
			members = append(members, m.Name)
		} else if m.Zone != "" && !slices.Contains(zones, m.Zone) {
			zones = append(zones, m.Zone)
		}
	}
	if members == nil {
		has := cmp.Or(strings.Join(zones, ", "), "none, without racks or an emulated network")
		return nil, &config.Error{Problem: fmt.Sprintf("this cluster has no zone %q; it has %s", name, has)}
	}
	return members, nil
}

// leader finds who leads. To revive a leader is to undo what was done to it, although another has the title by now.
func (p *Player) leader(ctx context.Context, step scenario.Step, role spec.Role, candidates []string) ([]string, error) {
	idle := slices.DeleteFunc(slices.Clone(candidates), p.Fleet.Runs)
	unreachable := func(name string) bool { return p.Fleet.State(name) == host.Unknown }
	switch reviving := step.Do == scenario.Start || step.Do == scenario.Resume; {
	case reviving && len(idle) == 1:
		return idle, nil
	case reviving && len(idle) > 1:
		return nil, &config.Error{Problem: fmt.Sprintf("that could be any of %s; name one", strings.Join(idle, ", "))}
	case len(idle) == len(candidates) && slices.ContainsFunc(idle, unreachable):
		return nil, fmt.Errorf("cannot tell who leads: %w", p.Fleet.HostError())
	case len(idle) > 0 && len(idle) == len(candidates):
		return nil, fmt.Errorf("nobody leads, since none of %s is running", strings.Join(idle, ", "))
	case step.LeaderWait > 0:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, step.LeaderWait)
		defer cancel()
	}
	name, err := p.Subject.Leader(ctx, role)
	return []string{name}, err
}
