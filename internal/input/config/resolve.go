package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

// Target reads "backend" or "backend:mode". Its *Error names no source: pass it to Errorf for that.
func (c *Config) Target(text string) (spec.Target, error) {
	name, mode, hasMode := strings.Cut(strings.ToLower(strings.ReplaceAll(text, " ", "")), ":")
	var names, modes []string
	for _, t := range spec.Targets(c.Drivers) {
		about := t.Driver.Describe()
		names = append(names, about.Name)
		if about.Name != name {
			continue
		}
		if !hasMode || t.Mode.Name == mode {
			return t, nil
		}
		modes = append(modes, t.Mode.Name)
	}
	if modes != nil {
		return spec.Target{}, &Error{Problem: fmt.Sprintf("backend %s has no mode %q%s", name, mode, Hint(mode, modes))}
	}
	return spec.Target{}, &Error{Problem: fmt.Sprintf("unknown backend %q%s", name, Hint(name, slices.Compact(names)))}
}

// Chosen returns the target that the key "backend" names.
func (c *Config) Chosen() spec.Target {
	target, _ := c.Target(c.Backend) // Load has checked it
	return target
}

// Describe returns what c says of a cluster on a target. Its nodes are only those that c lists.
func (c *Config) Describe(target spec.Target) *spec.Cluster {
	about := target.Driver.Describe()
	d := &spec.Cluster{
		ID: c.ClusterID, Backend: target.String(), Tuning: c.Tuning, Nodes: c.Nodes, Topics: c.Topics,
		Dir: c.Dir, Target: target, Options: maps.Clone(c.Sections[about.Name]), Secrets: backend.Options{},
	}
	d.Local.Hosts, d.Local.Plaintext = c.Remote().Addresses(), c.AllowPlaintext && len(c.Hosts) > 0
	for _, option := range about.Options {
		if option.Kind == backend.Secret {
			if d.Secrets[option.Key] = d.Options[option.Key]; c.origin.of(join(about.Name, option.Key)).kind == fromEnv {
				d.Options[option.Key] = ""
			}
		}
	}
	return d
}

// Retune returns a saved cluster with each setting that c gives and that may change, and the keys of those that differ.
func (c *Config) Retune(saved *spec.Cluster) (_ *spec.Cluster, changed []string) {
	d, given := *saved, c.Describe(saved.Target)
	old := fieldsOf(reflect.ValueOf(&d.Tuning).Elem(), "")
	for i, f := range fieldsOf(reflect.ValueOf(given.Tuning), "") {
		if c.IsSet(f.key) && !f.value.Equal(old[i].value) {
			old[i].value.Set(f.value)
			changed = append(changed, f.key)
		}
	}
	d.Options, d.Secrets = maps.Clone(saved.Options), maps.Clone(saved.Secrets)
	for _, name := range slices.Sorted(maps.Keys(given.Options)) {
		key := join(saved.Target.Driver.Describe().Name, name)
		if secret, isSecret := given.Secrets[name]; isSecret && c.IsSet(key) {
			d.Options[name], d.Secrets[name] = given.Options[name], secret
		} else if c.IsSet(key) && given.Options[name] != d.Options[name] {
			d.Options[name], changed = given.Options[name], append(changed, key)
		}
	}
	return &d, changed
}

// Blame turns a description's refusal of a key into an *Error that says where the key came from.
func (c *Config) Blame(err error) error {
	if refused, ok := errors.AsType[*backend.OptionError](err); ok {
		return c.Errorf(refused.Key, "%s", refused.Problem)
	}
	return err
}

// Changed returns those of some keys that have another value than their default.
func (c *Config) Changed(keys ...string) (changed []string) {
	for _, s := range c.Settings() {
		if slices.Contains(keys, s.Key) && s.Source != "" && s.Text() != DefaultText(s.Key) {
			changed = append(changed, s.Key)
		}
	}
	return changed
}
