package config

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kctl/kctl/backend"
)

// Input is everything that settings come from, beside the process's own KCTL_* variables.
type Input struct {
	File    string // optional
	Drivers []backend.Driver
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
	c, err := defaultsFor(in.Drivers)
	if err != nil {
		return nil, err
	}
	fields := c.fields()
	given, err := newLayers(in, fields, in.checkFile)
	if err != nil {
		return nil, err
	}
	if err := given.readFile(); err != nil {
		return nil, err
	}
	c.origin, err = given.decode(fields)
	if err != nil {
		return nil, err
	}
	keys := keysOf(fields)
	for key := range in.Flags {
		if !slices.Contains(keys, key) {
			return nil, &Error{Problem: fmt.Sprintf("unknown key %q%s", key, Suggest(key, keys))}
		}
	}
	c.Dir, err = resolve("", c.Dir)
	if err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

// Dir returns only the directory, so that no fault in another setting keeps a user from a cluster that runs.
// For the same reason, it does not read the file if a flag or a variable names the directory.
func Dir(in Input) (string, error) {
	c, err := defaultsFor(in.Drivers)
	if err != nil {
		return "", err
	}
	fields := slices.DeleteFunc(c.fields(), func(f field) bool { return f.key != "dir" })
	given, err := newLayers(in, fields, in.checkFileForDir)
	if err != nil {
		return "", err
	}
	if !given.viper.IsSet("dir") {
		if err := given.readFile(); err != nil {
			return "", err
		}
	}
	c.origin, err = given.decode(fields)
	if err != nil {
		return "", err
	}
	if c.Dir == "" {
		return "", c.Errorf("dir", "is empty; name a directory")
	}
	return resolve("", c.Dir)
}

// defaultsFor returns the defaults, with a section for each driver.
func defaultsFor(drivers []backend.Driver) (*Config, error) {
	c := new(Default())
	taken := namesBelow("", c.fields())
	c.Drivers = drivers
	c.Sections = map[string]backend.Options{}
	for _, driver := range drivers {
		about := driver.Describe()
		if slices.Contains(taken, about.Name) || len(about.Modes) == 0 {
			return nil, fmt.Errorf("backend %q needs a mode, and a name that no other backend or config key has", about.Name)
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
	return c, nil
}

// checkFile refuses an unknown key or a malformed value, even one that a flag or a variable overrides.
func (in Input) checkFile(tree table) error { return in.decodeAlone(tree, false) }

// checkFileForDir refuses an unknown key in a file that names no directory, since it may be a misspelt dir.
func (in Input) checkFileForDir(tree table) error {
	if tree["dir"] != nil {
		return nil
	}
	return in.decodeAlone(tree, true)
}

// decodeAlone decodes the file into settings that it then drops, to find its faults.
func (in Input) decodeAlone(tree table, keysOnly bool) error {
	scratch, err := defaultsFor(in.Drivers)
	if err != nil {
		return err
	}
	d := decoder{
		layer:    layer{kind: fromFile, name: in.File},
		base:     filepath.Dir(in.File),
		set:      map[string]layer{},
		keysOnly: keysOnly,
	}
	if _, saved := tree["saved_format"]; saved {
		return d.errorf("", "is what a local cluster has saved, not a config file; name the cluster's directory with --dir")
	}
	// A section that a backend leaves empty is no mistake, even if the backend has no options.
	for name := range scratch.Sections {
		if section, isTable := tree[name].(table); tree[name] == nil || isTable && len(section) == 0 {
			delete(tree, name)
		}
	}
	return d.section(tree, "", scratch.fields())
}
