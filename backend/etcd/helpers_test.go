package etcd

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

// longTimeout is a failure timeout for tests that do not wait for one.
const longTimeout = 3 * time.Second

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// start starts a cluster with longTimeout.
func start(t *testing.T, config testcluster.Config) *testcluster.Cluster {
	t.Helper()
	config.FailureTimeout = longTimeout
	return testcluster.Start(t, Driver(), config)
}

// electFirst opens only the first controller, and returns its term.
func electFirst(t *testing.T, c *testcluster.Cluster) testcluster.Leader {
	t.Helper()
	testcluster.Open(t, c.Controllers[0])
	return testcluster.Elect(t, c.Controllers[0])
}

// configure returns a store with longTimeout.
func configure(t *testing.T, c backend.Config) *store {
	t.Helper()
	c.FailureTimeout = longTimeout
	s, err := Driver().Configure(c)
	must(t, err)
	return s.(*store)
}

// reconfigure has a cluster take up a change of its Config.
func reconfigure(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	s, err := Driver().Configure(c.Config)
	must(t, err)
	c.Store = s
}

// with returns a copy of o in which key has this value.
func with(o backend.Options, key, value string) backend.Options {
	o = maps.Clone(o)
	o[key] = value
	return o
}

// without returns a copy of o in which keys are not set.
func without(o backend.Options, keys ...string) backend.Options {
	for _, key := range keys {
		o = with(o, key, "")
	}
	return o
}

func coordinatorOf(n *testcluster.Node) *coordinator { return n.Coordinator.(*coordinator) }

// admin returns etcd's own client for a local cluster.
func admin(tb testing.TB, c *testcluster.Cluster) *clientv3.Client {
	tb.Helper()
	return etcdtest.Connect(tb, clientv3.Config{Endpoints: c.Store.(*store).servers.Addrs})
}

// statusOf returns nil for a local member that does not answer.
func statusOf(t *testing.T, c *testcluster.Cluster, member int) *pb.StatusResponse {
	return client.Statuses(t.Context(), c.Store.(*store).servers, host.Dial)[member]
}

func keysUnder(t *testing.T, etcd *clientv3.Client, prefix string) []string {
	t.Helper()
	reply, err := etcd.Get(testcluster.Context(t), prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	must(t, err)
	var keys []string
	for _, kv := range reply.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys
}

// wantKeys expects exactly these keys under prefix.
func wantKeys(t *testing.T, etcd *clientv3.Client, prefix string, want ...string) {
	t.Helper()
	if got := keysUnder(t, etcd, prefix); !slices.Equal(got, want) {
		t.Fatalf("etcd holds %v, want %v", got, want)
	}
}

func wantEmpty(t *testing.T, etcd *clientv3.Client) {
	t.Helper()
	wantKeys(t, etcd, "")
}

func put(t *testing.T, etcd *clientv3.Client, key, value string) {
	t.Helper()
	_, err := etcd.Put(testcluster.Context(t), key, value)
	must(t, err)
}

// revoke ends a lease behind its client's back.
func revoke(t *testing.T, etcd *clientv3.Client, lease *client.Lease) {
	t.Helper()
	_, err := etcd.Revoke(testcluster.Context(t), clientv3.LeaseID(lease.ID))
	must(t, err)
}

// commit also applies the groups to want.
func commit(t *testing.T, term backend.Term, want testcluster.Data, groups ...testcluster.Group) {
	t.Helper()
	_, err := term.Commit(testcluster.Context(t), testcluster.NewBatch(groups...))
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

// wantError expects an error of this kind that has all of texts.
func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of the kind %v", err, kind)
	}
	wantText(t, err, texts...)
}

// wantText expects an error that has all of texts.
func wantText(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error %q does not say %q", err, text)
		}
	}
}
