package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kctl/kctl/backend"
)

type driver struct{}

func (driver) Describe() backend.Description {
	return backend.Description{
		Name:  "files",
		Modes: []backend.Mode{{Name: "log", Pull: true}},
		Options: []backend.Option{
			{
				Key:     "poll_interval",
				Kind:    backend.Duration,
				Default: "10ms",
				Help:    "how often a node looks for changes",
			},
		},
	}
}

func (driver) Configure(c backend.Config) (backend.Store, error) {
	s := store{config: c, pollInterval: c.Options.Duration("poll_interval")}
	if s.pollInterval == 0 {
		return nil, &backend.OptionError{Key: "poll_interval", Problem: "must be above 0"}
	}
	return s, nil
}

// A store is a directory, so there is nothing to start, and kctl removes it with the cluster.
type store struct {
	config       backend.Config
	pollInterval time.Duration
}

func (store) Check() error                          { return nil }
func (store) Processes() ([]backend.Process, error) { return nil, nil }
func (store) Leader(context.Context) (int, error)   { return 0, errors.ErrUnsupported }
func (store) Erase(context.Context) error           { return nil }

func (s store) Report() backend.Report {
	return backend.Report{
		FailureTimeout: s.config.FailureTimeout,
		Settings:       map[string]string{"fsync": "every entry", "poll_interval": s.pollInterval.String()},
	}
}

func (s store) logDir() string   { return filepath.Join(s.config.Dir, "log") }
func (s store) leaseDir() string { return filepath.Join(s.config.Dir, "leases") }

// Ready marks the directory as this cluster's, or finds that it is already.
func (s store) Ready(context.Context) error {
	for _, dir := range []string{s.logDir(), s.leaseDir()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}

	path := filepath.Join(s.config.Dir, "owner")
	want := "format 1, cluster " + s.config.ClusterID
	err := publish(path, []byte(want))
	if errors.Is(err, fs.ErrExist) {
		return checkOwner(path, want)
	}
	return err
}

func checkOwner(path, want string) error {
	owner, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if string(owner) != want {
		return fmt.Errorf("%w: %s says %q, not %q", backend.ErrUnusable, path, owner, want)
	}
	return nil
}

func (s store) Read(_ context.Context, into backend.State) error {
	l := &log{dir: s.logDir(), state: into}
	_, err := l.follow()
	return err
}

func (s store) Open(ctx context.Context, n backend.Node) (backend.Coordinator, error) {
	if err := s.Ready(ctx); err != nil {
		return nil, err
	}
	c := &coordinator{store: s, node: n, log: &log{dir: s.logDir(), state: n.State}}
	c.ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	if n.State != nil {
		c.wg.Go(c.followLog)
	}
	return c, nil
}
