package postgres

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

// A conn is a pool of sessions on the primary. It is a [kv.Conn] and a [kv.Watcher].
type conn struct {
	pool   *pgxpool.Pool
	schema string // quoted
}

func connect(ctx context.Context, t kv.Target) (kv.Conn, error) {
	config, err := poolConfig(t, primaryAddr(t))
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	session, err := pool.Acquire(ctx)
	if err != nil {
		pool.Close()
		return nil, translate(err)
	}
	session.Release()
	return &conn{pool: pool, schema: pgx.Identifier{t.Place}.Sanitize()}, nil
}

func (c *conn) Close() error {
	c.pool.Close()
	return nil
}

func (c *conn) Get(ctx context.Context, key string) (kv.Item, error) {
	item := kv.Item{Key: key}
	query := "SELECT value, version FROM " + c.schema + ".kctl_keys WHERE key = $1"
	err := c.pool.QueryRow(ctx, query, key).Scan(&item.Value, (*int64)(&item.Version))
	if errors.Is(err, pgx.ErrNoRows) {
		return item, nil
	}
	return item, translate(err)
}

func (c *conn) Scan(ctx context.Context, r kv.Range) iter.Seq2[kv.Item, error] {
	value := "value"
	if r.KeysOnly {
		value = "''::bytea"
	}
	query := "SELECT key, " + value + ", version FROM " + c.schema + ".kctl_keys WHERE key >= $1 AND key < $2"
	afterPrefix := strings.TrimSuffix(r.Prefix, "/") + "0" // The character after '/' is '0'.

	return func(yield func(kv.Item, error) bool) {
		rows, _ := c.pool.Query(ctx, query, r.Prefix, afterPrefix) // The rows have the error too.
		defer rows.Close()
		var item kv.Item
		columns := []any{&item.Key, &item.Value, (*int64)(&item.Version)}
		for rows.Next() && rows.Scan(columns...) == nil {
			if !yield(item, nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(kv.Item{}, translate(err))
		}
	}
}

// applyArguments are those of the procedure in create.sql.
type applyArguments struct {
	ifKeys      []string
	ifVersions  []int64
	putKeys     []string
	putValues   [][]byte
	deletedKeys []string
	watchedKeys []string
}

func newApplyArguments(when []kv.Condition, changes []backend.Entry) applyArguments {
	a := applyArguments{putKeys: make([]string, 0, len(changes)), putValues: make([][]byte, 0, len(changes))}
	for _, condition := range when {
		a.ifKeys = append(a.ifKeys, condition.Key)
		a.ifVersions = append(a.ifVersions, int64(condition.Version))
	}
	for _, change := range changes {
		if change.Value == nil {
			a.deletedKeys = append(a.deletedKeys, change.Key)
		} else {
			a.putKeys = append(a.putKeys, change.Key)
			a.putValues = append(a.putValues, change.Value)
		}
		if strings.HasPrefix(change.Key, kv.Watched) {
			a.watchedKeys = append(a.watchedKeys, change.Key)
		}
	}
	return a
}

func (c *conn) Apply(ctx context.Context, when []kv.Condition, changes []backend.Entry) ([]kv.Version, error) {
	session, err := c.pool.Acquire(ctx)
	if err != nil {
		return nil, translate(err)
	}
	defer session.Release()

	a := newApplyArguments(when, changes)
	var version int64
	err = session.QueryRow(ctx, "CALL "+c.schema+".kctl_apply($1, $2, $3, $4, $5, $6, NULL)",
		a.ifKeys, a.ifVersions, a.putKeys, a.putValues, a.deletedKeys, a.watchedKeys).Scan(&version)
	warning := takeWarning(session.Conn().PgConn())
	switch {
	case err != nil:
		return nil, translate(err)
	case warning != nil:
		// A commit that is cancelled while it waits for a standby succeeds, and says so only in a warning.
		return nil, fmt.Errorf("the commit may not be on a standby: %s", warning.Message)
	case version == 0:
		return nil, kv.ErrConflict
	}
	return slices.Repeat([]kv.Version{kv.Version(version)}, len(changes)), nil
}

const warningKey = "warning"

func keepWarning(session *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" {
		session.CustomData()[warningKey] = notice
	}
}

func takeWarning(session *pgconn.PgConn) *pgconn.Notice {
	notice, _ := session.CustomData()[warningKey].(*pgconn.Notice)
	delete(session.CustomData(), warningKey)
	return notice
}

// Watch takes a session out of the pool, to listen on a channel that is named for the schema.
func (c *conn) Watch(ctx context.Context) (iter.Seq2[string, error], error) {
	pooled, err := c.pool.Acquire(ctx)
	if err != nil {
		return nil, translate(err)
	}
	session := pooled.Hijack()
	if _, err := session.Exec(ctx, "LISTEN "+c.schema); err != nil {
		return nil, errors.Join(translate(err), session.Close(ctx))
	}

	return func(yield func(string, error) bool) {
		defer session.Close(ctx)
		for {
			notification, err := session.WaitForNotification(ctx)
			if err != nil {
				yield("", translate(err))
				return
			}
			if !yield(notification.Payload, nil) {
				return
			}
		}
	}, nil
}

// translate picks out the errors that another connection would not mend.
func translate(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	switch refusal.Code {
	case "3F000", "42P01", "42883": // There is no such schema, table or procedure.
		return fmt.Errorf("%w: %s", kv.ErrNoPlace, refusal.Message)
	case "28000", "28P01":
		return kv.Permanent(fmt.Errorf("the login was refused: %s", refusal.Message))
	case "53100":
		return kv.Permanent(fmt.Errorf("its disk is full: %s", refusal.Message))
	case "3D000", "42501", "42P06": // There is no such database, a privilege is missing, or the schema is taken.
		return kv.Permanent(errors.New(refusal.Message))
	}
	return refusal
}
