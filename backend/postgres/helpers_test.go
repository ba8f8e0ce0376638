package postgres

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/kvcluster"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/kv"
	"github.com/kctl/kctl/internal/testing/need"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func start(t *testing.T, config testcluster.Config) *kvcluster.Cluster {
	t.Helper()
	need.PostgreSQL(t)
	t.Parallel()
	return kvcluster.Start(t, spec(), config)
}

// session opens a plain one on the primary.
func session(tb testing.TB, target kv.Target) *pgx.Conn {
	tb.Helper()
	config, err := poolConfig(target, primaryAddr(target))
	must(tb, err)
	conn, err := pgx.ConnectConfig(testcluster.Context(tb), config.ConnConfig)
	must(tb, err)
	tb.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func exec(tb testing.TB, conn *pgx.Conn, sql string) {
	tb.Helper()
	_, err := conn.Exec(testcluster.Context(tb), sql)
	must(tb, err)
}

func count(tb testing.TB, conn *pgx.Conn, from string) int {
	tb.Helper()
	var n int
	must(tb, conn.QueryRow(testcluster.Context(tb), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func put(key, value string) []backend.Entry { return []backend.Entry{testcluster.Put(key, value)} }

// fence writes a key, and returns the condition that it stays so.
func fence(tb testing.TB, conn kv.Conn) []kv.Condition {
	tb.Helper()
	versions, err := conn.Apply(testcluster.Context(tb), nil, put("f", "1"))
	must(tb, err)
	return []kv.Condition{{Key: "f", Version: versions[0]}}
}

// postmasterLine returns the fields of a line of the primary's postmaster.pid, as numbers.
func postmasterLine(t *testing.T, c *kvcluster.Cluster, line int) []int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(c.Config.Members[0].Dir, "data", "postmaster.pid"))
	must(t, err)
	var numbers []int
	for field := range strings.FieldsSeq(strings.Split(string(text), "\n")[line]) {
		n, err := strconv.Atoi(field)
		must(t, err)
		numbers = append(numbers, n)
	}
	return numbers
}
