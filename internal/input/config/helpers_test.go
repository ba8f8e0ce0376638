package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/input/config"
)

// secret is the password of every test. No error may show it.
const secret = "hunter2"

// A fakeDriver has an option of every kind. Its store is external if it has servers.
type fakeDriver struct {
	name     string
	embedded bool
}

func fakeDrivers() []backend.Driver {
	return []backend.Driver{fakeDriver{name: "zk"}, fakeDriver{name: "raft", embedded: true}}
}

func (d fakeDriver) Describe() backend.Description {
	return backend.Description{
		Name:           d.name,
		Embedded:       d.embedded,
		Default:        d.embedded,
		PortsPerMember: 1,
		Modes:          []backend.Mode{{Name: "batched"}, {Name: "classic"}},
		Options: []backend.Option{
			{Key: "prefix", Default: "/kctl"},
			{Key: "password", Kind: backend.Secret},
			{Key: "home", Kind: backend.Path},
			{Key: "servers", Kind: backend.List},
			{Key: "batch", Kind: backend.Int},
			{Key: "sync", Kind: backend.Bool, Default: "true"},
			{Key: "tick", Kind: backend.Duration},
		},
	}
}

func (fakeDriver) Configure(c backend.Config) (backend.Store, error) {
	if c.Options["prefix"] == "/" {
		return nil, &backend.OptionError{Key: "prefix", Problem: "is everything"}
	}
	if c.Options.Int("batch") > 1000 {
		return nil, &backend.OptionError{Key: "batch", Problem: "is too many"}
	}
	return fakeStore{config: c}, nil
}

type fakeStore struct {
	backend.Store
	config backend.Config
}

func (s fakeStore) Report() backend.Report {
	return backend.Report{External: s.config.Options["servers"] != ""}
}

// setVariables makes some NAME=VALUE pairs the only KCTL_* variables that are set.
func setVariables(t *testing.T, pairs ...string) {
	t.Helper()
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "KCTL_") {
			// Setenv is called first so that the end of the test restores the variable.
			t.Setenv(name, "")
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, pair := range pairs {
		if name, value, found := strings.Cut(pair, "="); found {
			t.Setenv(name, value)
		}
	}
}

// input writes a file in the working directory, sets the variables, and returns the Input that names the file.
func input(t *testing.T, name, text string, env ...string) config.Input {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	setVariables(t, env...)
	return config.Input{File: name, Drivers: fakeDrivers()}
}

func load(t *testing.T, in config.Input) *config.Config {
	t.Helper()
	c, err := config.Load(in)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	abs, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return abs
}

// wantRefusal checks that err blames the user's input with these words, and does not show the secret.
func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*config.Error](err); !ok {
		t.Errorf("got %v\nwant a *config.Error with %q", err, want)
		return
	}
	if !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant %q", err, want)
	}
	if strings.Contains(err.Error(), secret) {
		t.Errorf("the error shows the secret: %v", err)
	}
}

// A badFile is the text of a config file, and part of the error that it must draw.
type badFile struct {
	text string
	want string
}

// wantFilesRefused checks that each text is refused, in a short error that names its file.
func wantFilesRefused(t *testing.T, name string, files []badFile) {
	t.Helper()
	const longestError = 1500
	t.Chdir(t.TempDir())
	for _, file := range files {
		_, err := config.Load(input(t, name, file.text))
		wantRefusal(t, err, name+": ")
		wantRefusal(t, err, file.want)
		if err != nil && len(err.Error()) > longestError {
			t.Errorf("the error with %q has %d bytes", file.want, len(err.Error()))
		}
	}
}
