package etcd

import (
	"errors"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// calm is a failure timeout for tests that do not wait for one.
const calm = 3 * time.Second

func TestMain(m *testing.M) { backendtest.Main(m, Driver()) }

func TestConformance(t *testing.T) {
	t.Parallel()
	// Small enough that a standby that falls behind needs a snapshot.
	backendtest.Run(t, Driver(), backendtest.WithOptions(backend.Options{"snapshot_bytes": "1048576"}))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func connect(tb testing.TB, config clientv3.Config) *clientv3.Client {
	tb.Helper()
	config.Logger, config.DialTimeout = zap.NewNop(), testcluster.Timeout
	c, err := clientv3.New(config)
	must(tb, err)
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

// admin returns etcd's own client for a local cluster.
func admin(tb testing.TB, c *testcluster.Cluster) *clientv3.Client {
	tb.Helper()
	return connect(tb, clientv3.Config{Endpoints: c.Store.(*store).target.addrs})
}

func keysUnder(t *testing.T, c *clientv3.Client, prefix string) []string {
	t.Helper()
	reply, err := c.Get(testcluster.Context(t), prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	must(t, err)
	var keys []string
	for _, kv := range reply.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys
}

// commit also applies the groups to want.
func commit(t *testing.T, l backend.Term, want testcluster.Data, groups ...testcluster.Group) {
	t.Helper()
	_, err := l.Commit(testcluster.Context(t), testcluster.NewBatch(groups...))
	must(t, err)
	want.Apply(groups...)
}

func stored(t *testing.T, s backend.Store) testcluster.Data {
	t.Helper()
	state := testcluster.NewState()
	must(t, s.Read(testcluster.Context(t), state))
	return state.Data()
}

func await(t *testing.T, done <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-done:
	case <-testcluster.Context(t).Done():
		t.Fatalf("waited in vain for %s", what)
	}
}

func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of the kind %v", err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error %q does not say %q", err, text)
		}
	}
}
