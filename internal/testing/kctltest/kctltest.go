// Package kctltest makes a test binary double as kctl, so that its tests can start real nodes.
package kctltest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kctl/kctl"
	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness"
	"github.com/kctl/kctl/internal/harness/own"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/input/config"
)

// Main runs kctl if the binary was given a command, and otherwise the tests.
func Main(m *testing.M, drivers ...backend.Driver) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		kctl.Main(drivers...)
		return
	}
	clearVariables()
	os.Exit(m.Run())
}

// clearVariables keeps the developer's own settings, which may name a real store, out of the tests.
func clearVariables() {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "KCTL_") {
			_ = os.Unsetenv(name) // This cannot fail on Linux or macOS.
		}
	}
}

// Context ends with the test, or after long enough that only a hang gets there.
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), 5*time.Minute)
	tb.Cleanup(cancel)
	return ctx
}

// Processes returns the processes of the clusters in the directories that match a pattern.
func Processes(pattern string) []host.Process {
	var all []host.Process
	dirs, _ := filepath.Glob(pattern)
	for _, dir := range dirs {
		fleet := harness.NewFleet(dir, &host.Loopback{})
		for _, name := range fleet.Dir.Names() {
			all = append(all, fleet.Process(name))
		}
	}
	return all
}

// Up brings up a cluster that ends with the test, from settings by their dotted keys.
func Up(tb testing.TB, drivers []backend.Driver, settings map[string]string) *own.Cluster {
	tb.Helper()
	in := config.Input{Drivers: drivers, Flags: map[string]config.Flag{}}
	for key, value := range settings {
		in.Flags[key] = config.Flag{Name: key, Value: value}
	}
	cfg, err := config.Load(in)
	if err != nil {
		tb.Fatal(err)
	}

	c, err := own.Up(Context(tb), own.Options{
		Config:   cfg,
		Host:     Host(tb),
		Progress: func(string) {},
		Warn:     func(text string) { tb.Log(text) },
	})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(c.Release)
	return c
}

// Host returns a host whose processes and ports end with the test.
func Host(tb testing.TB) host.Host {
	h := &host.Loopback{}
	tb.Cleanup(func() {
		if err := h.Close(); err != nil {
			tb.Error(err)
		}
	})
	return h
}
