package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/spec"
)

// Input is everything that settings come from.
type Input struct {
	File    string // optional
	Drivers []backend.Driver
	Env     []string        // as os.Environ returns it
	Flags   map[string]Flag // by dotted key, such as "bench.trials"
}

// A Flag is a value from the command line.
type Flag struct {
	Name  string // such as "--trials", for messages
	Value string
}

// Load returns the defaults, overridden by the file, then by KCTL_* variables, then by flags.
// Every fault in those is an *Error.
func Load(in Input) (*Config, error) {
	c, err := load(in, false)
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Dir returns only the directory, so that no fault in another setting keeps a user from a cluster that runs.
func Dir(in Input) (string, error) {
	c, err := load(in, true)
	if err != nil {
		return "", err
	}
	return c.Dir, nil
}

// Strays describes the KCTL_* variables that set no key. They are no error, since they may be another program's.
func Strays(in Input) (warnings []string) {
	c := new(Default())
	if c.addDrivers(in.Drivers) != nil {
		return nil // Load says why
	}
	var known []string
	for _, f := range c.fields() {
		known = append(known, spec.Variable(f.key), spec.Variable(f.standsFor()))
	}
	for _, pair := range in.Env {
		if name, value, _ := strings.Cut(pair, "="); value != "" && strings.HasPrefix(name, spec.Variable("")) && !slices.Contains(known, name) {
			warnings = append(warnings, name+" is no setting, and is ignored"+Suggest(name, known))
		}
	}
	return warnings
}

func load(in Input, onlyDir bool) (*Config, error) {
	c := new(Default())
	c.origin = origin{file: in.File, keys: map[string]layer{}}
	if err := c.addDrivers(in.Drivers); err != nil {
		return nil, err
	}
	fields := slices.DeleteFunc(c.fields(), func(f field) bool { return onlyDir && f.key != "dir" })
	if in.File != "" {
		if err := c.loadFile(in.File, fields, onlyDir); err != nil {
			return nil, err
		}
	}
	env := map[string]string{}
	for _, pair := range in.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	flags := maps.Clone(in.Flags)
	for _, f := range fields {
		from := layer{fromEnv, spec.Variable(f.key)}
		if env[from.name] == "" {
			from.name = spec.Variable(f.standsFor())
		}
		text := env[from.name]
		if flag, ok := flags[f.key]; ok {
			from, text = layer{fromFlag, flag.Name}, flag.Value
			delete(flags, f.key)
			if flag.Name == "" {
				from.name = f.key
			}
		} else if text == "" {
			continue
		}
		if err := (decoder{layer: from, set: c.origin.keys}).field(f, text); err != nil {
			return nil, err
		}
	}
	for key := range flags {
		return nil, &Error{Problem: fmt.Sprintf("unknown key %q%s", key, Suggest(key, keysOf(fields)))}
	}
	var err error
	c.Dir, err = resolve("", c.Dir)
	return c, err
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

func (c *Config) addDrivers(drivers []backend.Driver) error {
	taken := namesBelow("", c.fields())
	c.Drivers, c.Sections = drivers, map[string]backend.Options{}
	for _, driver := range drivers {
		about := driver.Describe()
		if slices.Contains(taken, about.Name) || len(about.Modes) == 0 {
			return fmt.Errorf("backend %q needs a mode, and a name that no other backend or config key has", about.Name)
		}
		taken = append(taken, about.Name)
		c.Sections[about.Name] = backend.Options{}
		for _, option := range about.Options {
			c.Sections[about.Name][option.Key] = option.Default
		}
	}
	if _, builtIn := c.Sections[c.Backend]; !builtIn && len(drivers) > 0 {
		c.Backend = drivers[0].Describe().Name
	}
	return nil
}

func (c *Config) loadFile(path string, fields []field, onlyDir bool) error {
	tree, err := readFile(path)
	if err != nil {
		return &Error{Source: path, Problem: err.Error()}
	}
	d := decoder{layer: layer{fromFile, path}, base: filepath.Dir(path), set: c.origin.keys}
	if onlyDir {
		return d.field(fields[0], tree["dir"])
	}
	if _, saved := tree["saved_format"]; saved {
		return d.errorf("", "is what a local cluster has saved, not a config file; name the cluster's directory with --dir")
	}
	// A section that a backend leaves empty is no mistake, even if the backend has no options.
	for name := range c.Sections {
		if section, isTable := tree[name].(table); tree[name] == nil || isTable && len(section) == 0 {
			delete(tree, name)
		}
	}
	return d.section(tree, "", fields)
}
