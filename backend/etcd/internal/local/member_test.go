package local

import (
	"context"
	"log/slog"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A testMember is a cluster of one, which runs in the test's own process.
type testMember struct {
	cluster *Cluster
	spec    memberSpec
	args    []string
	etcd    *clientv3.Client

	cancel  context.CancelFunc
	stopped chan struct{}
}

// startMember returns once the member has taken a write. change may alter its tuning first.
func startMember(t *testing.T, change func(*tuning)) *testMember {
	var pool host.Loopback
	t.Cleanup(func() { _ = pool.Close() })
	ports, err := pool.Ports(PortsPerMember)
	must(t, err)
	config := backend.Config{ClusterID: "a", Members: []backend.StoreMember{{Dir: t.TempDir(), Ports: ports}}}
	settings := modes.Settings{Mode: modes.Batched, Limits: modes.Limits{Ops: 1000, Bytes: 2 << 20}}

	m := &testMember{cluster: New(config, settings, time.Second), stopped: make(chan struct{})}
	change(&m.cluster.tuning)
	processes, err := m.cluster.Processes()
	must(t, err)
	m.args = processes[0].Args
	m.spec, err = parseSpec(m.args)
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	m.cancel = cancel
	go func() {
		defer close(m.stopped)
		if err := Serve(ctx, m.args, slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-m.stopped })

	m.etcd = etcdtest.Connect(t, clientv3.Config{Endpoints: []string{m.spec.Client}})
	testcluster.Eventually(t, func() error {
		_, err := m.etcd.Put(testcluster.Context(t), "first", "")
		return err
	})
	return m
}

func (m *testMember) put(t *testing.T, key, value string) {
	t.Helper()
	_, err := m.etcd.Put(testcluster.Context(t), key, value)
	must(t, err)
}

func (m *testMember) stop(t *testing.T) {
	t.Helper()
	m.cancel()
	select {
	case <-m.stopped:
	case <-testcluster.Context(t).Done():
		t.Fatal("waited in vain for the member to stop")
	}
}
