package postgres

// This file has what is asked of a server only now and then, each on a session of its own.

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

var (
	//go:embed create.sql
	createSQL string
	//go:embed erase.sql
	eraseSQL string
)

func create(ctx context.Context, t kv.Target) error { return runScript(ctx, t, createSQL) }

func erase(ctx context.Context, t kv.Target) error { return runScript(ctx, t, eraseSQL) }

func runScript(ctx context.Context, t kv.Target, script string) error {
	return withSession(ctx, t, primaryAddr(t), func(session *pgx.Conn) error {
		_, err := session.Exec(ctx, strings.ReplaceAll(script, "@schema", t.Place))
		return err
	})
}

func withSession(ctx context.Context, t kv.Target, addr string, use func(*pgx.Conn) error) error {
	config, err := poolConfig(t, addr)
	if err != nil {
		return err
	}
	session, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return translate(err)
	}
	defer session.Close(ctx)
	return translate(use(session))
}

func probe(ctx context.Context, t kv.Target) (kv.Findings, error) {
	const query = `SELECT current_setting('server_version'), current_setting('fsync')::bool,
		current_setting('synchronous_standby_names'), pg_is_in_recovery(),
		(SELECT count(*) FROM pg_stat_replication), (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())`
	var version, standbyNames string
	var syncs, isStandby, usesTLS bool
	var standbys int
	err := withSession(ctx, t, primaryAddr(t), func(session *pgx.Conn) error {
		return session.QueryRow(ctx, query).Scan(&version, &syncs, &standbyNames, &isStandby, &standbys, &usesTLS)
	})
	if err != nil {
		return kv.Findings{}, err
	}
	if isStandby {
		return kv.Findings{}, errors.New("it is a standby; name the primary")
	}

	findings := kv.Findings{
		Members: 1 + standbys,
		Settings: map[string]string{
			"version":                   version,
			"fsync":                     strconv.FormatBool(syncs),
			"synchronous_standby_names": standbyNames,
			"tls":                       strconv.FormatBool(usesTLS),
		},
	}
	caveat := func(lack string) {
		text := fmt.Sprintf("This PostgreSQL %s, so its commits are quicker and less safe than a quorum's.", lack)
		findings.Caveats = append(findings.Caveats, backend.Caveat{Text: text})
	}
	if !syncs {
		caveat("has fsync off")
	}
	if t.External && standbyNames == "" {
		caveat("waits for no standby")
	}
	return findings, nil
}

// follows counts a standby as following once it streams from the primary, which is always the first member.
func follows(ctx context.Context, t kv.Target) (int, error) {
	const query = `SELECT NOT pg_is_in_recovery() OR EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')`
	var isReady bool
	err := withSession(ctx, t, t.Addr, func(session *pgx.Conn) error {
		return session.QueryRow(ctx, query).Scan(&isReady)
	})
	if _, isStarting := errors.AsType[*pgconn.PgError](err); isStarting {
		return kv.NoLeader, nil
	}
	if !isReady {
		return kv.NoLeader, err
	}
	return 0, nil
}
