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
// Every mistake in those is an *Error.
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
	if err := in.checkFlagKeys(fields); err != nil {
		return nil, err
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

// Dir returns only the directory, so that no mistake in another setting keeps a user from a cluster that runs.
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
	takenNames := namesIn("", c.fields())
	c.Drivers = drivers
	c.Sections = map[string]backend.Options{}
	for _, driver := range drivers {
		about := driver.Describe()
		if slices.Contains(takenNames, about.Name) || len(about.Modes) == 0 {
			return nil, fmt.Errorf("backend %q needs a mode, and a name that no other backend or config key has", about.Name)
		}
		takenNames = append(takenNames, about.Name)

		section := backend.Options{}
		for _, option := range about.Options {
			section[option.Key] = option.Default
		}
		c.Sections[about.Name] = section
	}

	if len(drivers) > 0 {
		preferred := slices.IndexFunc(drivers, func(d backend.Driver) bool { return d.Describe().Default })
		c.Backend = drivers[max(preferred, 0)].Describe().Name
	}
	return c, nil
}

// checkFlagKeys refuses a flag for a key that does not exist, which a program that calls package bench could pass.
func (in Input) checkFlagKeys(fields []field) error {
	keys := keysOf(fields)
	for key := range in.Flags {
		if !slices.Contains(keys, key) {
			return &Error{Problem: fmt.Sprintf("unknown key %q%s", key, Suggest(key, keys))}
		}
	}
	return nil
}

// checkFile refuses an unknown key or a malformed value, even one that a flag or a variable overrides.
func (in Input) checkFile(file table) error {
	return in.decodeAndDiscard(in.fileDecoder(), file)
}

// checkFileForDir refuses an unknown key in a file that names no directory, since it may be a misspelt dir.
func (in Input) checkFileForDir(file table) error {
	if file["dir"] != nil {
		return nil
	}
	d := in.fileDecoder()
	d.keysOnly = true
	return in.decodeAndDiscard(d, file)
}

func (in Input) fileDecoder() decoder {
	return decoder{
		from:    layer{kind: fromFile, name: in.File},
		baseDir: filepath.Dir(in.File),
		given:   map[string]layer{},
	}
}

// decodeAndDiscard decodes the file by itself, only to find its mistakes.
func (in Input) decodeAndDiscard(d decoder, file table) error {
	scratch, err := defaultsFor(in.Drivers)
	if err != nil {
		return err
	}
	if _, saved := file["saved_format"]; saved {
		return d.from.errorf("",
			"is what a local cluster has saved, not a config file; name the cluster's directory with --dir")
	}

	// An empty section for a backend is no mistake, even if that backend has no keys in the schema.
	for name := range scratch.Sections {
		section, isTable := file[name].(table)
		if file[name] == nil || (isTable && len(section) == 0) {
			delete(file, name)
		}
	}
	return d.decodeSection("", scratch.fields(), file)
}
