package hosting

// This file has what loopback and emulated hosts have in common, since both are on this machine.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kctl/kctl/internal/datadir"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/host/machine"
	"github.com/kctl/kctl/internal/spec"
)

// localProvider is the part of a Provider that has no other machine to deal with.
type localProvider struct{}

func (localProvider) CheckPlaintext() error                         { return nil }
func (localProvider) CheckJava(jvm.Program, spec.Role) error        { return nil }
func (localProvider) Connect(context.Context, func([]string)) error { return nil }
func (localProvider) Room(here machine.Info) machine.Info           { return here }
func (localProvider) Logins() []Login                               { return nil }
func (localProvider) Err() error                                    { return nil }
func (localProvider) Close()                                        {}

// localHosts is the part of Hosts whose files and clock are this machine's.
type localHosts struct {
	dir  datadir.Dir
	here host.Host
}

func (h localHosts) Here() host.Host        { return h.here }
func (h localHosts) Machine(string) Machine { return thisMachine(h) }
func (localHosts) Tunnel() host.Dialer      { return nil }
func (h localHosts) DiskUsage() int64       { return h.dir.Usage() }
func (localHosts) FetchLogs()               {}
func (h localHosts) Purge() error           { return h.dir.Purge() }

func (localHosts) SyncClocks(context.Context) (host.ClockError, error) {
	return host.ClockError{}, nil
}

// findOn looks for a process on one host, and tells the user what to do if that fails.
func findOn(on host.Host, dir datadir.Dir, name string, id host.ID) (host.Process, error) {
	found, err := on.Find(id, dir.Log(name))
	if err != nil {
		return found, unidentified(dir, name, err)
	}
	return found, nil
}

func unidentified(dir datadir.Dir, name string, cause error) error {
	return fmt.Errorf("%s is missing or damaged, and %w; stop the process by hand, and remove %s",
		dir.PID(name), cause, dir.Log(name))
}

// thisMachine is the Machine on which kctl itself runs.
type thisMachine struct {
	dir  datadir.Dir
	here host.Host
}

func (m thisMachine) Dir() datadir.Dir                          { return m.dir }
func (thisMachine) Zone() string                                { return "" }
func (thisMachine) Share(context.Context, ...string) error      { return nil }
func (m thisMachine) Start(how host.Spec) (host.Process, error) { return m.here.Start(how) }
func (thisMachine) WallOffset() time.Duration                   { return 0 }

func (thisMachine) WriteFile(_ context.Context, path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func (thisMachine) IsEmpty(_ context.Context, dir string) (bool, error) {
	return datadir.IsEmpty(dir), nil
}

func (thisMachine) Locate(path string) string { return path }

func (thisMachine) Run(ctx context.Context, path string, args ...string) (string, error) {
	return host.Run(ctx, "", path, args...)
}

func (thisMachine) Java(ctx context.Context, program jvm.Program, install jvm.Install) (JavaCommand, error) {
	path, _, err := program.Java(ctx)
	return JavaCommand{Path: path, Classpath: install.Classpath}, err
}
