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
	normal := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	name, modeName, hasMode := strings.Cut(normal, ":")
	driver, err := c.driverNamed(name)
	if err != nil {
		return spec.Target{}, err
	}

	var modeNames []string
	for _, mode := range driver.Describe().Modes {
		// The first mode is the default.
		if !hasMode || mode.Name == modeName {
			return spec.Target{Driver: driver, Mode: mode}, nil
		}
		modeNames = append(modeNames, mode.Name)
	}
	problem := fmt.Sprintf("backend %s has no mode %q%s\n%s", name, modeName, Hint(modeName, modeNames), WhichAreKafka)
	return spec.Target{}, &Error{Problem: problem}
}

// WhichAreKafka is in the help and in errors, since the names zk and kraft would pass for Kafka's two controllers.
const WhichAreKafka = `Real Kafka is kafka:zk-full and kafka:full (whole clusters, on ZooKeeper and on KRaft),
and kafka:zk and kafka (their controllers alone). kctl migration compares them. All other
targets, zk and kraft too, are kctl's own controller.`

func (c *Config) driverNamed(name string) (backend.Driver, error) {
	var names []string
	for _, driver := range c.Drivers {
		if driver.Describe().Name == name {
			return driver, nil
		}
		names = append(names, driver.Describe().Name)
	}
	return nil, &Error{Problem: fmt.Sprintf("unknown backend %q%s\n%s", name, Hint(name, names), WhichAreKafka)}
}

// Chosen returns the target that the key "backend" names. Load has checked that there is one.
func (c *Config) Chosen() spec.Target {
	target, _ := c.Target(c.Backend)
	return target
}

// Describe returns what c says of a cluster on a target. Its nodes are only those that c lists.
func (c *Config) Describe(target spec.Target) *spec.Cluster {
	about := target.Driver.Describe()
	described := &spec.Cluster{
		ID:      c.ClusterID,
		Backend: target.String(),
		Tuning:  c.Tuning,
		Options: maps.Clone(c.Sections[about.Name]),
		Nodes:   c.Nodes,
		Topics:  c.Topics,
		Local: spec.Local{
			Hosts:     c.Remote().Addresses(),
			Plaintext: c.AllowPlaintext && len(c.Hosts) > 0,
		},
		Dir:     c.Dir,
		Target:  target,
		Secrets: backend.Options{},
	}
	for _, option := range about.Options {
		if option.Kind != backend.Secret {
			continue
		}
		described.Secrets[option.Key] = described.Options[option.Key]
		// The options are saved, and a secret that comes from the environment must not be.
		if c.origin.of(join(about.Name, option.Key)).kind == fromEnv {
			described.Options[option.Key] = ""
		}
	}
	return described
}

// Retune returns a copy of a saved cluster, with each setting that c gives and that may change between starts.
// It also returns the keys of those that differ from the saved ones.
func (c *Config) Retune(saved *spec.Cluster) (*spec.Cluster, []string) {
	given := c.Describe(saved.Target)
	tuned := *saved
	tuned.Options = maps.Clone(saved.Options)
	tuned.Secrets = maps.Clone(saved.Secrets)

	changed := c.takeTuning(&tuned.Tuning, given.Tuning)
	changed = append(changed, c.takeOptions(&tuned, given)...)
	return &tuned, changed
}

// takeTuning copies the keys that are set, and returns those whose value that changes.
func (c *Config) takeTuning(into *spec.Tuning, given spec.Tuning) []string {
	var changed []string
	old := fieldsOf(reflect.ValueOf(into).Elem(), "")
	for i, f := range fieldsOf(reflect.ValueOf(given), "") {
		if c.IsSet(f.key) && !f.value.Equal(old[i].value) {
			old[i].value.Set(f.value)
			changed = append(changed, f.key)
		}
	}
	return changed
}

// takeOptions is takeTuning for the backend's section. A secret never counts as changed.
func (c *Config) takeOptions(into, given *spec.Cluster) []string {
	var changed []string
	section := into.Target.Driver.Describe().Name
	for _, name := range slices.Sorted(maps.Keys(given.Options)) {
		key := join(section, name)
		if !c.IsSet(key) {
			continue
		}
		secret, isSecret := given.Secrets[name]
		if isSecret {
			into.Secrets[name] = secret
		} else if given.Options[name] != into.Options[name] {
			changed = append(changed, key)
		}
		into.Options[name] = given.Options[name]
	}
	return changed
}

// Blame turns a description's refusal of a key into an *Error that says where the key came from.
func (c *Config) Blame(err error) error {
	if refused, ok := errors.AsType[*backend.OptionError](err); ok {
		return c.Errorf(refused.Key, "%s", refused.Problem)
	}
	return err
}

// Changed returns those of some keys that have another value than their default.
func (c *Config) Changed(keys ...string) []string {
	var changed []string
	for _, s := range c.Settings() {
		if slices.Contains(keys, s.Key) && s.Changed() {
			changed = append(changed, s.Key)
		}
	}
	return changed
}
