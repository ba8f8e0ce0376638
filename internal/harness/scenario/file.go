package scenario

import (
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kctl/kctl/internal/input/config"
)

// Each file's name is the scenario's place in a list, a hyphen, and then the scenario's own name.
//
//go:embed builtin/*.yaml
var builtInFiles embed.FS

// parsedBuiltIns is kept, since the help text needs it several times at the start of every process.
var parsedBuiltIns = sync.OnceValue(parseBuiltIns)

// parseBuiltIns panics on a mistake, since the files are part of the program.
func parseBuiltIns() []Scenario {
	files, err := builtInFiles.ReadDir("builtin")
	if err != nil {
		panic(err)
	}

	var all []Scenario
	for _, file := range files {
		text, err := builtInFiles.ReadFile("builtin/" + file.Name())
		if err != nil {
			panic(err)
		}
		s, err := Parse(&config.Document{Name: file.Name(), Text: string(text)})
		if err != nil {
			panic(err)
		}
		_, s.Name, _ = strings.Cut(s.Name, "-")
		all = append(all, s)
	}
	return all
}

// BuiltIn returns the scenarios that come with kctl.
func BuiltIn() []Scenario {
	all := slices.Clone(parsedBuiltIns())
	for i := range all {
		all[i].Steps = slices.Clone(all[i].Steps)
	}
	return all
}

// Find returns a built-in scenario, or reads a user's file.
// The error for an unknown name is a *config.Error without a source.
func Find(name string) (Scenario, error) {
	var builtInNames []string
	for _, s := range BuiltIn() {
		if s.Name == strings.ToLower(name) {
			return s, nil
		}
		builtInNames = append(builtInNames, s.Name)
	}
	if !config.IsFile(name) {
		problem := fmt.Sprintf("unknown scenario %q%s (there are %s, and all; a file's name needs a dot or a slash)",
			name, config.Suggest(name, builtInNames), strings.Join(builtInNames, ", "))
		return Scenario{}, &config.Error{Problem: problem}
	}

	doc, err := config.ReadDocument(name)
	if err != nil {
		return Scenario{}, err
	}
	s, err := Parse(doc)
	if err != nil {
		return Scenario{}, err
	}
	s.Own = true

	// Reports know what the built-in names mean, so a user's scenario must not take one.
	if s.Name == "" || slices.Contains(builtInNames, s.Name) {
		s.Name = filepath.Base(name)
	}
	if slices.Contains(builtInNames, s.Name) {
		s.Name = "./" + s.Name
	}
	return s, nil
}

// Parse refuses, by its line, a step that cannot be played or a milestone that cannot follow.
func Parse(doc *config.Document) (Scenario, error) {
	var file struct {
		Summary string     `key:"summary"`
		Steps   []fileStep `key:"steps"`
	}
	if err := config.Decode(doc, &file, "steps:"); err != nil {
		return Scenario{}, err
	}
	placed, err := writeOut(doc, file.Steps)
	if err != nil {
		return Scenario{}, err
	}

	s := Scenario{
		Name:    strings.TrimSuffix(filepath.Base(doc.Name), filepath.Ext(doc.Name)),
		Summary: file.Summary,
		Text:    doc.Text,
	}
	for _, step := range placed {
		s.Steps = append(s.Steps, step.Step)
	}
	for i, step := range placed {
		if m := s.checkStep(i); m != nil {
			return s, doc.Errorf(step.key+"."+m.key, "%s", m.problem)
		}
	}
	if s.FirstTimed() < 0 {
		return s, doc.Errorf("steps", "no step has a milestone under until, so there is nothing to time")
	}
	return s, nil
}

// Legend returns a comment that says what a file may hold.
func Legend() string {
	lines := []string{
		"# Steps are played in order. The clock runs from each that has `until` to its last milestone.",
		"#   who, and a cut's from: " + strings.Join(words(fileSelectors), ", "),
		"#     or a name, such as " + strings.Join(nameExamples, ", "),
		"#   after: a wait before the step, such as 200ms    share: of the packets, for lose    one_way: for a cut",
		"#   delay, fsync: what slow adds to a round trip or an fsync    {repeat: 3, steps: [...]} is a step too",
		"#   do             until",
	}
	for _, a := range fileActions {
		line := fmt.Sprintf("#   %-14s %s", a.action, strings.Join(words(a.leadsTo), ", "))
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n") + "\n"
}
