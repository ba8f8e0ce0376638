package postgres

// This file runs one local member. The first is the primary, and the others are its standbys.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kctl/kctl/backend/kv"
)

// localRole is the only one that may log in. It is no superuser, so it cannot run programs or read files.
const localRole = "kctl"

const pollInterval = 25 * time.Millisecond

type member struct {
	kv.Member
	programs installation
}

func (m member) path(name string) string { return filepath.Join(m.Self().Dir, name) }

func (m member) isPrimary() bool { return m.Index == 0 }

func serve(ctx context.Context, given kv.Member, log *slog.Logger) error {
	programs, err := find(given.Options)
	if err != nil {
		return err
	}
	m := member{Member: given, programs: programs}
	err = m.run(ctx, log)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (m member) run(ctx context.Context, log *slog.Logger) error {
	if err := m.lock(ctx); err != nil {
		return err
	}
	if err := m.ensureData(ctx, log); err != nil {
		return err
	}
	if err := os.WriteFile(m.path("pg_hba.conf"), []byte(m.loginRules()), 0o600); err != nil {
		return err
	}
	// The lock shows that the file is stale, whoever has its pid now.
	if err := os.RemoveAll(m.path("data/postmaster.pid")); err != nil {
		return err
	}

	var helper sync.WaitGroup
	defer helper.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	helper.Go(func() { m.disownSharedMemory(ctx) })

	server := m.programs.program("postgres", m.serverArguments()...)
	server.Stop = syscall.SIGINT // On SIGTERM it would wait for its clients to leave.
	return server.Run(ctx)
}

// lock waits for every process of an earlier run to end. They all inherit the descriptor, which is never closed.
func (m member) lock(ctx context.Context) error {
	dir, err := unix.Open(m.Self().Dir, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := poll(ctx, func() error { return unix.Flock(dir, unix.LOCK_EX|unix.LOCK_NB) }); err != nil {
		return fmt.Errorf("another PostgreSQL still runs in %s: %w", m.Self().Dir, err)
	}
	return nil
}

// ensureData makes a data directory under another name, so that one that is half made is never used.
func (m member) ensureData(ctx context.Context, log *slog.Logger) error {
	if _, err := os.Stat(m.path("data/PG_VERSION")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if m.isPrimary() && m.Established {
		return fmt.Errorf("the primary has lost its data, and kctl promotes no standby; "+
			"restore %s, or start afresh with `kctl cluster down --purge`", m.path("data"))
	}

	draft := m.path("data.new")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	fill := m.initialize
	if !m.isPrimary() {
		log.Info("copying the primary's data", "from", m.All[0].Addr(0))
		fill = m.copyPrimary
	}
	if err := fill(ctx, draft); err != nil {
		return err
	}
	return os.Rename(draft, m.path("data"))
}

func (m member) initialize(ctx context.Context, dir string) error {
	initdb := m.programs.program("initdb", "--pgdata", dir, "--username", "postgres", "--auth", "reject", "--locale", "C")
	if _, err := initdb.Output(ctx); err != nil {
		return err
	}
	setUp := m.programs.program("postgres", "--single", "-D", dir, "-c", "exit_on_error=on", "postgres")
	setUp.Input = "CREATE ROLE " + localRole + " LOGIN REPLICATION IN ROLE pg_read_all_stats\n" +
		"GRANT CREATE ON DATABASE postgres TO " + localRole + "\n"
	// By a slot, the primary keeps whatever one standby has yet to receive.
	for index := 1; index < len(m.All); index++ {
		setUp.Input += "SELECT pg_create_physical_replication_slot('" + standbyName(index) + "', true)\n"
	}
	_, err := setUp.Output(ctx)
	return err
}

func (m member) copyPrimary(ctx context.Context, dir string) error {
	err := poll(ctx, func() error {
		_, err := m.programs.program("pg_isready", "--dbname", m.primaryConninfo()).Output(ctx)
		return err
	})
	if err != nil {
		return err
	}
	backup := m.programs.program("pg_basebackup", "--dbname", m.primaryConninfo(), "--pgdata", dir, "--checkpoint", "fast")
	if _, err := backup.Output(ctx); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "standby.signal"), nil, 0o600)
}

// disownSharedMemory has the kernel free the server's System V segment with its last user.
// After each SIGKILL one would otherwise stay until the next reboot.
func (m member) disownSharedMemory(ctx context.Context) {
	const segmentLine = 6
	_ = poll(ctx, func() error {
		text, _ := os.ReadFile(m.path("data/postmaster.pid"))
		lines := strings.Split(string(text), "\n")
		if len(lines) <= segmentLine+1 {
			return errors.New("the server has no segment yet")
		}
		var key, id int
		if _, err := fmt.Sscan(lines[segmentLine], &key, &id); err != nil {
			return err
		}
		_, err := unix.SysvShmCtl(id, unix.IPC_RMID, nil)
		return err
	})
}

// poll returns nil once try does, or else the last error when ctx ends.
func poll(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}
