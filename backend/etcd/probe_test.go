package etcd

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/api/v3/version"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/testcluster"
)

// probe returns the report of a scratch cluster after a probe, which must succeed.
func probe(t *testing.T, clusterID string, o backend.Options) backend.Report {
	t.Helper()
	s := configure(t, backend.Config{ClusterID: clusterID, Scratch: true, Options: o})
	must(t, s.Probe(testcluster.Context(t)))
	return s.Report()
}

func hasOnlyWarning(r backend.Report, text string) bool {
	return len(r.Warnings) == 1 && strings.Contains(r.Warnings[0], text)
}

func TestReportHasOnlyWhatTheServersSaid(t *testing.T) {
	t.Parallel()
	root, options := etcdtest.Start(t, etcdtest.SmallQuota)

	r := configure(t, backend.Config{ClusterID: "a", Scratch: true, Options: options}).Report()
	if r.Members != 0 || strings.Contains(fmt.Sprint(r.Settings), version.Version) {
		t.Errorf("before a probe, the report is %+v", r)
	}

	r = probe(t, "a", options)
	if r.Members != 1 || r.Settings["version"] != version.Version || len(r.Warnings) > 0 {
		t.Errorf("after a probe, the report is %+v", r)
	}
	if again := probe(t, "b", options); !maps.Equal(again.Settings, r.Settings) {
		t.Errorf("an equal run has %v, want %v", again.Settings, r.Settings)
	}
	wantEmpty(t, root)

	silent := etcdtest.Listen(t).Addr().String()
	older := &etcdtest.OlderRelease{Root: root}
	r = probe(t, "b", backend.Options{client.EndpointsKey: silent + "," + older.Serve(t)})
	if r.Settings["version"] != "3.4.23" || !hasOnlyWarning(r, silent) {
		t.Errorf("with a silent endpoint and an older one, the report is %+v", r)
	}

	tellsOnlyRoot := &etcdtest.OlderRelease{Root: root, StatusError: rpctypes.ErrGRPCPermissionDenied}
	r = probe(t, "b", backend.Options{client.EndpointsKey: tellsOnlyRoot.Serve(t)})
	if r.Settings["version"] != "" || !hasOnlyWarning(r, "cannot stop before its quota") {
		t.Errorf("with a server that tells only root, the report is %+v", r)
	}
}

func TestUsersEtcdThatDoesNotServeIsNamedWithTheCause(t *testing.T) {
	t.Parallel()
	_, secure := etcdtest.Start(t, etcdtest.StockQuota)
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3})
	c.KillMember(t, 0)
	c.KillMember(t, 1)
	testcluster.Eventually(t, func() error {
		status := statusOf(t, c, 2)
		if status == nil || status.Leader != 0 {
			return fmt.Errorf("the last member has the status %v", status)
		}
		return nil
	})

	addrs := c.Store.(*store).servers.Addrs
	silent := etcdtest.Listen(t).Addr().String()
	wantsTLS := strings.TrimPrefix(secure[client.EndpointsKey], "https://")
	causes := map[string]string{
		addrs[0]: "connection refused",
		addrs[2]: "no leader",
		silent:   "no answer",
		wantsTLS: "https://",
	}
	options := backend.Options{client.EndpointsKey: strings.Join(slices.Collect(maps.Keys(causes)), ",")}
	s, err := Driver().Configure(backend.Config{FailureTimeout: testcluster.Timeout, Options: options})
	must(t, err)

	ctx := testcluster.Context(t)
	err = s.Ready(ctx)
	must(t, ctx.Err())

	for addr, cause := range causes {
		wantText(t, err, "etcd at "+addr)
		_, rest, _ := strings.Cut(err.Error(), "etcd at "+addr)
		said, _, _ := strings.Cut(rest, "etcd at ")
		if !strings.Contains(said, cause) {
			t.Errorf("of %s, Ready says %q, want %q", addr, said, cause)
		}
	}
}
