package config

import (
	"os"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

// A Stray is a variable that looks like one of kctl's, and sets no key.
type Stray struct {
	Name string
	Hint string // the variable that may have been meant, worded as [Suggest] does
}

// Strays returns the process's stray variables, sorted by name. An empty variable counts as unset.
func Strays(drivers []backend.Driver) ([]Stray, error) {
	c, err := defaultsFor(drivers)
	if err != nil {
		return nil, err
	}
	var known []string
	for _, f := range c.fields() {
		known = append(known, f.variables()...)
	}

	var strays []Stray
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(pair, "=")
		if value == "" || slices.Contains(known, name) {
			continue
		}
		if hint, isStray := suggestVariable(name, known); isStray {
			strays = append(strays, Stray{Name: name, Hint: hint})
		}
	}
	return strays, nil
}

// suggestVariable says whether an unknown variable looks like one of kctl's, and if so which.
func suggestVariable(name string, known []string) (hint string, isStray bool) {
	prefix := spec.Variable("")
	name = strings.ToUpper(name)
	rest, hasPrefix := strings.CutPrefix(name, prefix)
	if !hasPrefix {
		// Other programs have prefixes close to kctl's, so a slip in the prefix itself
		// is looked for only in the variable that chooses the cluster.
		dir := spec.Variable("dir")
		return didYouMean(dir), distance(name, dir) <= 1
	}

	// The names are compared without their common prefix, with which any two short ones would seem alike.
	var endings []string
	for _, variable := range known {
		endings = append(endings, strings.ToLower(strings.TrimPrefix(variable, prefix)))
	}
	best := nearest(rest, endings)
	if best == "" {
		return "", true
	}
	return didYouMean(spec.Variable(best)), true
}
