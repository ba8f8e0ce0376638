package postgres

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/baseline"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

func BenchmarkBaseline(b *testing.B) { baseline.Run(b, Driver(), newBare) }

// bare is pgx alone, on the same table and procedure.
type bare struct{ pool *pgxpool.Pool }

func newBare(b *testing.B, c *testcluster.Cluster, addr string, work baseline.Work) baseline.Bare {
	url := "postgres://kctl@" + addr + "/postgres?sslmode=disable&pool_max_conns=24&enable_seqscan=off&jit=off"
	pool, err := pgxpool.New(b.Context(), url)
	must(b, err)
	b.Cleanup(pool.Close)
	plain := bare{pool}
	return baseline.NewKV(b, c, baseline.KVClient{Write: plain.write, Get: plain.get, Scan: plain.scan}, work)
}

func (c bare) write(ctx context.Context, ifKey string, ifVersion int64, entries []backend.Entry) (int64, error) {
	var ifKeys []string
	if ifKey != "" {
		ifKeys = []string{ifKey}
	}
	keys := make([]string, len(entries))
	values := make([][]byte, len(entries))
	for i, e := range entries {
		keys[i] = e.Key
		values[i] = e.Value
	}

	var version int64
	const call = "CALL kctl.kctl_apply($1, $2, $3, $4, NULL, NULL, NULL)"
	err := c.pool.QueryRow(ctx, call, ifKeys, []int64{ifVersion}, keys, values).Scan(&version)
	if err == nil && version == 0 {
		return 0, errors.New("the write was fenced")
	}
	return version, err
}

func (c bare) get(ctx context.Context, key string) error {
	var value []byte
	return c.pool.QueryRow(ctx, "SELECT value FROM kctl.kctl_keys WHERE key = $1", key).Scan(&value)
}

func (c bare) scan(ctx context.Context, prefix string, values bool) ([]string, error) {
	column := "NULL::bytea"
	if values {
		column = "value"
	}
	query := "SELECT key, " + column + " FROM kctl.kctl_keys WHERE key >= $1 AND key < $2"
	rows, _ := c.pool.Query(ctx, query, prefix, prefix+"~")

	var keys []string
	var key string
	var value []byte
	_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
		keys = append(keys, key)
		return nil
	})
	return keys, err
}
