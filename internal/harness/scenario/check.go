package scenario

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kctl/kctl/internal/input/config"
)

const (
	// maxAfter is the limit of one wait.
	maxAfter = time.Hour
	// maxSlowness is the limit of a delay or an fsync. A heal does not hurry what is held up already.
	maxSlowness = 10 * time.Second
)

// fileActions lists the actions that a file may have, with the milestones that can follow from each.
var fileActions = []struct {
	action  Action
	leadsTo []Milestone
}{
	{Kill, []Milestone{NewController, Fenced, Steady}},
	{Stop, []Milestone{NewController, Released, Steady}},
	{Pause, []Milestone{NewController, Fenced, Steady}},
	{Freeze, []Milestone{NewController}},
	{Resume, []Milestone{SteppedDown, InSync, Steady}},
	{Start, []Milestone{NewController, InSync, Steady}},
	{Isolate, []Milestone{NewController, Fenced, Resigned, Steady}},
	{Cut, []Milestone{NewController, Fenced, Steady}},
	{Lose, []Milestone{Steady}},
	{Slow, []Milestone{NewController, Steady}},
	{Stall, []Milestone{NewController, Steady}},
	{Heal, []Milestone{Steady}},
	{DeleteTopics, nil},
	{CreateTopics, []Milestone{Created}},
}

var fileSelectors = []Selector{
	Controller, Standby, StoreLeader, StoreFollower, Victim, EachBroker, Brokers, ControllerZone, Everything,
}

// nameExamples has one of each kind of name.
var nameExamples = []string{"3", "store-1", InZone + "a"}

func words[T ~string](list []T) []string {
	var all []string
	for _, word := range list {
		all = append(all, string(word))
	}
	return all
}

// A mistake is what is wrong with one key of a step.
type mistake struct {
	key     string
	problem string
}

// checkStep returns the first mistake in one of a file's steps, or nil.
func (s Scenario) checkStep(index int) *mistake {
	step := s.Steps[index]
	before := Scenario{Steps: s.Steps[:index]}
	after := Scenario{Steps: s.Steps[index+1:]}

	if m := step.checkWords(); m != nil {
		return m
	}
	if m := step.checkKeys(); m != nil {
		return m
	}
	if m := step.checkMilestones(); m != nil {
		return m
	}
	if m := step.checkOrder(before, after); m != nil {
		return m
	}
	return step.checkEffect(before)
}

// checkWords looks for an action, a selector or a milestone that does not exist, or does not go with the action.
func (s Step) checkWords() *mistake {
	var (
		actions    []string
		milestones []Milestone
	)
	for _, a := range fileActions {
		actions = append(actions, string(a.action))
		if a.action == s.Do {
			milestones = a.leadsTo
		}
	}
	hint := config.Hint(string(s.Do), actions)
	if s.Do == "" {
		return &mistake{"do", "the step has no action under do" + hint}
	}
	if !slices.Contains(actions, string(s.Do)) {
		return &mistake{"do", fmt.Sprintf("unknown action %q%s", s.Do, hint)}
	}

	if m := checkSelectors("who", s.Who); m != nil {
		return m
	}
	if m := checkSelectors("from", s.From); m != nil {
		return m
	}

	for i, until := range s.Until {
		if !slices.Contains(milestones, until) {
			hint := config.Hint(string(until), words(milestones))
			return &mistake{"until", fmt.Sprintf("%s does not lead to %q%s", s.Do, until, hint)}
		}
		if slices.Contains(s.Until[:i], until) {
			return &mistake{"until", fmt.Sprintf("%s is given twice", until)}
		}
	}
	return nil
}

func checkSelectors(key string, selectors []Selector) *mistake {
	for _, who := range selectors {
		if !slices.Contains(fileSelectors, who) && !who.IsName() {
			hint := config.Hint(string(who), append(words(fileSelectors), nameExamples...))
			return &mistake{key, fmt.Sprintf("unknown selector %q%s", who, hint)}
		}
	}
	return nil
}

// CheckAmounts says what is wrong with the share, the delay or the fsync of a command's step.
func (s Step) CheckAmounts() error {
	if m := s.checkAmounts(); m != nil {
		return errors.New(m.problem)
	}
	return nil
}

func (s Step) checkAmounts() *mistake {
	switch {
	case (s.Do == Lose) != (s.Share > 0):
		return &mistake{"share", "lose needs a share, such as 5%, and no other action has it"}
	case (s.Do == Slow) != (s.Delay > 0 || s.Fsync > 0):
		return &mistake{"do", "slow needs a delay or an fsync, such as 100ms, and no other action has them"}
	case max(s.Delay, s.Fsync) > maxSlowness:
		return &mistake{"do", fmt.Sprintf("slow adds at most %v; for more, use isolate or stall", maxSlowness)}
	}
	return nil
}

// checkKeys looks for a key that the action needs and lacks, or has and does not take.
func (s Step) checkKeys() *mistake {
	switch {
	case !s.Do.TakesWho() && len(s.Who) > 0:
		return &mistake{"who", fmt.Sprintf("%s takes no who", s.Do)}
	case s.Do.TakesWho() && len(s.Who) == 0:
		return &mistake{"do", fmt.Sprintf("%s needs who", s.Do)}
	case (s.Do == Cut) != (len(s.From) > 0):
		return &mistake{"from", "a cut needs from, and no other action has it"}
	case s.OneWay && s.Do != Cut:
		return &mistake{"one_way", "only a cut has one_way"}
	case s.After > maxAfter:
		return &mistake{"after", fmt.Sprintf("a wait must be at most 1h, not %v", s.After)}
	case s.Do == Freeze && (!s.SelectsOnly(Controller) || len(s.Until) == 0):
		return &mistake{"who", "a freeze is of the controller alone, until new-controller"}
	}
	return s.checkAmounts()
}

// CheckMilestones says which step has a milestone that cannot follow. Parse has done so as far as it can,
// but the roles of a file's names are known only once a cluster is planned.
func (s Scenario) CheckMilestones() error {
	for i, step := range s.Steps {
		if m := step.checkMilestones(); m != nil {
			return fmt.Errorf("step %d (%s): %s", i+1, step.Do, m.problem)
		}
	}
	return nil
}

// checkMilestones looks for a milestone that cannot follow from an action on these processes.
func (s Step) checkMilestones() *mistake {
	oneBroker := s.SelectsOnly(Victim, EachBroker) || len(s.Who) == 1 && s.Who[0].kind() == nodeName
	switch {
	case s.Awaits(Released) && !oneBroker:
		return &mistake{"until", "released follows one broker, so who must be its id, victim or each-broker alone"}
	case s.Awaits(Fenced, InSync) && !slices.ContainsFunc(s.Who, Selector.mayFindBroker):
		return &mistake{"until", "only a broker is fenced or in-sync, and who names none"}
	case s.Awaits(NewController) && !slices.ContainsFunc(s.Who, Selector.mayFindController):
		return &mistake{"until", "new-controller needs the controller among who; " +
			"to see what else a fault does, wait until steady"}
	case s.Awaits(Resigned) && !s.Awaits(NewController):
		return &mistake{"until", "resigned needs new-controller beside it"}
	case s.Hits(Everything) && s.Do != Lose && s.Do != Slow && len(s.Until) > 0:
		return &mistake{"until", "nothing is left to reach a milestone; time the step that undoes this"}
	}
	return nil
}

// checkOrder looks for a step that needs another before it or after it.
func (s Step) checkOrder(before, after Scenario) *mistake {
	var undone Scenario
	for _, fault := range before.Steps {
		if s.undoes(fault) {
			undone.Steps = append(undone.Steps, fault)
		}
	}

	switch {
	case (s.Do.Revives() || s.Do == Heal) && len(undone.Steps) == 0:
		return &mistake{"do", fmt.Sprintf("no step before it does anything to these that %s could undo", s.Do)}
	case s.Awaits(SteppedDown) && !undone.Does(Freeze):
		return &mistake{"until", "stepped-down needs a freeze before it"}
	case s.Awaits(InSync) && !undone.Does(Kill) && !undone.Does(Stop) && !undone.Awaits(Fenced):
		return &mistake{"until", "in-sync needs a broker that has left: " +
			"wait until fenced in the step that pauses it, or until steady here"}
	case s.Do == Start && s.Awaits(NewController) && !undone.Hits(Everything):
		return &mistake{"until", "a start leads to new-controller only after everything was down"}
	case s.Do == CreateTopics && (len(before.Steps) != 1 || !before.Does(DeleteTopics)):
		return &mistake{"do", "create-topics must be the second step, after delete-topics"}
	case s.Do == DeleteTopics && (len(before.Steps) > 0 || !after.Does(CreateTopics)):
		return &mistake{"do", "delete-topics must be the first step, before create-topics"}
	}
	return nil
}

// checkEffect looks for a fault that is sure to find its brokers down already.
// Who the other selectors find is known only in a trial, which fails if they find nobody.
func (s Step) checkEffect(before Scenario) *mistake {
	for _, who := range s.Who {
		if !Brokers.includes(who) || !s.Do.Fault() {
			continue
		}
		for _, earlier := range before.faultsInForce(who) {
			if earlier == Kill || earlier == s.Do && earlier.TakesDown() {
				problem := fmt.Sprintf("%s would do nothing to %s after the %s before it; "+
					"undo that first, or leave out one of the two", s.Do, who, earlier)
				return &mistake{"who", problem}
			}
		}
	}

	soFar := Scenario{Steps: append(slices.Clone(before.Steps), s)}
	if s.Awaits(Steady) && slices.ContainsFunc(soFar.faultsInForce(Brokers), Action.TakesDown) {
		return &mistake{"until", "every broker is down, so the cluster cannot be steady; " +
			"time the step that brings them back"}
	}
	return nil
}

// faultsInForce returns the actions that are sure to hold for all of a selector's processes after the steps.
func (s Scenario) faultsInForce(who Selector) []Action {
	var actions []Action
	for _, step := range s.Steps {
		// Any other selector may happen to find the same process, so only the action counts here.
		actions = slices.DeleteFunc(actions, step.Do.undoes)

		covers := slices.ContainsFunc(step.Who, func(hit Selector) bool { return hit.includes(who) })
		if step.Do.Fault() && covers && !slices.Contains(actions, step.Do) {
			actions = append(actions, step.Do)
		}
	}
	return actions
}
