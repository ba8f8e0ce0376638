package scenario

import (
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kctl/kctl/internal/input/config"
)

// Limits on a file.
const (
	maxSteps = 100
	maxAfter = time.Hour
)

// Each file's name is the scenario's place in a list, and then its own name.
//
//go:embed builtin/*.yaml
var builtin embed.FS

// BuiltIn returns the scenarios that come with kctl.
func BuiltIn() []Scenario {
	all := slices.Clone(parsed())
	for i := range all {
		all[i].Steps = slices.Clone(all[i].Steps)
	}
	return all
}

// parsed is kept, since the help text needs it several times at the start of every process.
var parsed = sync.OnceValue(func() (all []Scenario) {
	files, _ := builtin.ReadDir("builtin")
	for _, file := range files {
		text, _ := builtin.ReadFile("builtin/" + file.Name())
		s, err := Parse(&config.Document{Name: file.Name(), Text: string(text)})
		if err != nil {
			panic(err)
		}
		_, s.Name, _ = strings.Cut(s.Name, "-")
		all = append(all, s)
	}
	return all
})

// Find returns a built-in scenario, or reads a user's file. The error for a name is an *config.Error without a source.
func Find(name string) (Scenario, error) {
	all, names := BuiltIn(), []string{}
	for _, s := range all {
		names = append(names, s.Name)
	}
	if i := slices.Index(names, strings.ToLower(name)); i >= 0 {
		return all[i], nil
	} else if !config.IsFile(name) {
		return Scenario{}, &config.Error{Problem: fmt.Sprintf("unknown scenario %q%s (there are %s, and all; a file's name needs a dot or a slash)",
			name, config.Suggest(name, names), strings.Join(names, ", "))}
	}
	doc, err := config.ReadDocument(name)
	if err != nil {
		return Scenario{}, err
	}
	s, err := Parse(doc)
	// Reports know what the built-in names mean.
	if s.Own = true; s.Name == "" || slices.Contains(names, s.Name) {
		s.Name = filepath.Base(name)
	}
	if slices.Contains(names, s.Name) {
		s.Name = "./" + s.Name
	}
	return s, err
}

// Parse refuses, by its line, a step that cannot be played or a milestone that cannot follow.
func Parse(doc *config.Document) (s Scenario, err error) {
	s.Name, s.Text = strings.TrimSuffix(filepath.Base(doc.Name), filepath.Ext(doc.Name)), doc.Text
	if err := config.Decode(doc, &s, "steps:"); err != nil {
		return s, err
	}
	if len(s.Steps) > maxSteps {
		return s, doc.Errorf("steps", "there are %d steps, more than the limit of %d", len(s.Steps), maxSteps)
	}
	for i, step := range s.Steps {
		key, problem := step.checkWords()
		if problem == "" {
			key, problem = step.checkForm()
		}
		if problem == "" {
			key, problem = step.checkPlace(Scenario{Steps: s.Steps[:i]}, Scenario{Steps: s.Steps[i+1:]})
		}
		if problem != "" {
			return s, doc.Errorf(fmt.Sprintf("steps[%d].%s", i, key), "%s", problem)
		}
	}
	if s.FirstTimed() < 0 {
		return s, doc.Errorf("steps", "no step has a milestone under until, so there is nothing to time")
	}
	return s, nil
}

// reaches lists the actions of a scenario, with the milestones that can follow from each.
var reaches = []struct {
	Action
	milestones []Milestone
}{
	{Kill, []Milestone{NewController, Fenced, Steady}}, {Stop, []Milestone{NewController, Released, Steady}},
	{Pause, []Milestone{NewController, Fenced, Steady}}, {Freeze, []Milestone{NewController}},
	{Resume, []Milestone{SteppedDown, InSync, Steady}}, {Start, []Milestone{NewController, InSync, Steady}},
	{Isolate, []Milestone{NewController, Fenced, Resigned, Steady}}, {Cut, []Milestone{NewController, Fenced, Steady}},
	{Lose, []Milestone{Steady}}, {Stall, []Milestone{NewController, Steady}}, {Heal, []Milestone{Steady}},
	{DeleteTopics, nil}, {CreateTopics, []Milestone{Created}},
}

var (
	parts       = []Selector{Controller, StoreLeader, StoreFollower, Victim, EachBroker, Brokers, ControllerZone, Everything}
	brokerParts = []Selector{Victim, EachBroker, Brokers, ControllerZone, Everything}
)

func words[T ~string](list []T) (all []string) {
	for _, word := range list {
		all = append(all, string(word))
	}
	return all
}

// Legend returns a comment that says what a file may hold.
func Legend() string {
	text := "# Steps are played in order. The clock runs from each that has `until` to its last milestone.\n" +
		"#   who, and a cut's from: " + strings.Join(words(parts), ", ") + "\n" +
		"#   after: a wait before the step, such as 200ms    share: of the packets, for lose    one_way: for a cut\n" +
		"#   do             until\n"
	for _, r := range reaches {
		text += strings.TrimSpace(fmt.Sprintf("#   %-14s %s", r.Action, strings.Join(words(r.milestones), ", "))) + "\n"
	}
	return text
}

func (s Step) checkWords() (key, problem string) {
	var actions []string
	var milestones []Milestone
	for _, r := range reaches {
		if actions = append(actions, string(r.Action)); r.Action == s.Do {
			milestones = r.milestones
		}
	}
	if s.Do == "" {
		return "do", "the step has no action under do" + config.Hint("", actions)
	} else if !slices.Contains(actions, string(s.Do)) {
		return "do", fmt.Sprintf("unknown action %q%s", s.Do, config.Hint(string(s.Do), actions))
	}
	for i, who := range slices.Concat(s.Who, s.From) {
		if !slices.Contains(parts, who) {
			return map[bool]string{true: "who", false: "from"}[i < len(s.Who)], fmt.Sprintf("unknown part %q%s", who, config.Hint(string(who), words(parts)))
		}
	}
	for i, until := range s.Until {
		if !slices.Contains(milestones, until) {
			return "until", fmt.Sprintf("%s does not lead to %q%s", s.Do, until, config.Hint(string(until), words(milestones)))
		} else if slices.Contains(s.Until[:i], until) || slices.Contains(s.Until[:i], Steady) {
			return "until", fmt.Sprintf("%s is given twice, or after steady, which is the last", until)
		}
	}
	return "", ""
}

func (s Step) checkForm() (key, problem string) {
	only := func(some ...Selector) bool { return len(s.Who) == 1 && slices.Contains(some, s.Who[0]) }
	switch impersonal := s.Do == DeleteTopics || s.Do == CreateTopics || s.Do == Heal; {
	case impersonal && len(s.Who) > 0:
		return "who", fmt.Sprintf("%s takes no who", s.Do)
	case !impersonal && len(s.Who) == 0:
		return "do", fmt.Sprintf("%s needs who", s.Do)
	case (s.Do == Cut) != (len(s.From) > 0):
		return "from", "a cut needs from, and no other action has it"
	case s.OneWay && s.Do != Cut:
		return "one_way", "only a cut has one_way"
	case (s.Do == Lose) != (s.Share > 0):
		return "share", "lose needs a share, such as 5%, and no other action has it"
	case s.After > maxAfter:
		return "after", fmt.Sprintf("a wait must be at most 1h, not %v", s.After)
	case s.Do == Freeze && (!only(Controller) || len(s.Until) == 0):
		return "who", "a freeze is of the controller alone, until new-controller"
	case s.awaits(Released) && !only(Victim, EachBroker):
		return "until", "released follows one broker, so who must be victim or each-broker alone"
	case s.awaits(Fenced, InSync) && !s.names(brokerParts...):
		return "until", "only a broker is fenced or in-sync, and who names none"
	case s.awaits(NewController) && !s.names(Controller, ControllerZone, StoreLeader, Everything):
		return "until", "new-controller needs the controller among who; to see what else a fault does, wait until steady"
	case s.awaits(Resigned) && slices.Index(s.Until, NewController) != 0:
		return "until", "resigned comes after new-controller"
	case s.Hits(Everything) && s.Do != Lose && len(s.Until) > 0:
		return "until", "nothing is left to reach a milestone; time the step that undoes this"
	}
	return "", ""
}

func (s Step) checkPlace(before, after Scenario) (key, problem string) {
	undone := Scenario{Steps: slices.DeleteFunc(slices.Clone(before.Steps), func(fault Step) bool { return !s.undoes(fault) })}
	switch {
	case (s.Do == Start || s.Do == Resume || s.Do == Heal) && len(undone.Steps) == 0:
		return "do", fmt.Sprintf("no step before it does anything to these that %s could undo", s.Do)
	case s.awaits(SteppedDown) && !undone.Does(Freeze):
		return "until", "stepped-down needs a freeze before it"
	case s.awaits(InSync) && !undone.Does(Kill) && !undone.Does(Stop) && !undone.Awaits(Fenced):
		return "until", "in-sync needs a broker that has left: wait until fenced in the step that pauses it, or until steady here"
	case s.Do == Start && s.awaits(NewController) && !undone.Hits(Everything):
		return "until", "a start leads to new-controller only after everything was down"
	case s.Do == CreateTopics && (len(before.Steps) != 1 || !before.Does(DeleteTopics)):
		return "do", "create-topics must be the second step, after delete-topics"
	case s.Do == DeleteTopics && (len(before.Steps) > 0 || !after.Does(CreateTopics)):
		return "do", "delete-topics must be the first step, before create-topics"
	}
	return "", ""
}
