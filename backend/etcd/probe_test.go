package etcd

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy"
	"google.golang.org/grpc"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

func probe(t *testing.T, c backend.Config) (backend.Report, error) {
	c.FailureTimeout = calm
	s, err := Driver().Configure(c)
	must(t, err)
	err = s.(backend.Prober).Probe(testcluster.Context(t))
	return s.Report(), err
}

// listen returns a socket that takes connections and, unless it is served, never answers.
func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestReportHasOnlyWhatTheServersSaid(t *testing.T) {
	t.Parallel()
	root, options := usersEtcd(t, smallQuota)
	options[prefixKey] = "/apps/kctl"
	config := backend.Config{ClusterID: "a", Scratch: true, Options: options}
	s, err := Driver().Configure(config)
	must(t, err)
	if r := s.Report(); r.Members != 0 || strings.Contains(fmt.Sprint(r.Settings), version.Version) {
		t.Errorf("before a probe, the report is %+v", r)
	}

	r, err := probe(t, config)
	must(t, err)
	if r.Members != 1 || r.Settings["version"] != version.Version || len(r.Warnings) > 0 {
		t.Errorf("after a probe, the report is %+v", r)
	}
	config.ClusterID = "b"
	if again, err := probe(t, config); err != nil || !maps.Equal(again.Settings, r.Settings) {
		t.Errorf("an equal run has %v, %v; want %v", again.Settings, err, r.Settings)
	}
	if keys := keysUnder(t, root, ""); len(keys) > 0 {
		t.Errorf("a probe wrote %v", keys)
	}

	silent := listen(t).Addr().String()
	config.Options = backend.Options{endpointsKey: silent + "," + olderRelease(t, root, nil)}
	r, err = probe(t, config)
	must(t, err)
	if r.Settings["version"] != "3.4.23" || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], silent) {
		t.Errorf("with a silent endpoint and an older one, the report is %+v", r)
	}

	config.Options = backend.Options{endpointsKey: olderRelease(t, root, rpctypes.ErrGRPCPermissionDenied)}
	r, err = probe(t, config)
	must(t, err)
	if r.Settings["version"] != "" || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "cannot stop before its quota") {
		t.Errorf("with a server that tells only root, the report is %+v", r)
	}
}

func TestUsersEtcdThatDoesNotServeIsNamedWithTheCause(t *testing.T) {
	t.Parallel()
	_, secure := usersEtcd(t, 0)
	c := testcluster.Start(t, Driver(), testcluster.Config{Quorum: 3})
	c.KillMember(t, 0)
	c.KillMember(t, 1)
	addrs := c.Store.(*store).target.addrs
	testcluster.Eventually(t, func() error {
		if status := c.Store.(*store).statuses(t.Context())[2]; status == nil || status.Leader != 0 {
			return fmt.Errorf("the last member has the status %v", status)
		}
		return nil
	})
	causes := map[string]string{
		addrs[0]:                  "connection refused",
		addrs[2]:                  "no leader",
		listen(t).Addr().String(): "no answer",
		strings.TrimPrefix(secure[endpointsKey], "https://"): "https://",
	}
	options := backend.Options{endpointsKey: strings.Join(slices.Collect(maps.Keys(causes)), ",")}
	s, err := Driver().Configure(backend.Config{FailureTimeout: testcluster.Timeout, Options: options})
	must(t, err)
	ctx := testcluster.Context(t)
	err = s.Ready(ctx)
	must(t, ctx.Err())
	for addr, cause := range causes {
		wantError(t, err, nil, "etcd at "+addr)
		_, said, _ := strings.Cut(err.Error(), "etcd at "+addr)
		if said, _, _ = strings.Cut(said, "etcd at "); !strings.Contains(said, cause) {
			t.Errorf("of %s, Ready says %q, want %q", addr, said, cause)
		}
	}
}

// olderRelease serves an etcd of [smallQuota] as 3.4 does, with the quota in /metrics and not in Status.
// It answers Status with refusal, unless that is nil.
func olderRelease(t *testing.T, root *clientv3.Client, refusal error) (addr string) {
	front := grpc.NewServer()
	watches, _ := grpcproxy.NewWatchProxy(t.Context(), root.GetLogger(), root)
	pb.RegisterWatchServer(front, watches)
	leases, _ := grpcproxy.NewLeaseProxy(t.Context(), root)
	pb.RegisterLeaseServer(front, leases)
	old := &olderServer{root: root.ActiveConnection(), refusal: refusal}
	pb.RegisterKVServer(front, old)
	pb.RegisterMaintenanceServer(front, old)

	l := listen(t)
	server := http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			fmt.Fprintf(w, "# TYPE etcd_server_quota_backend_bytes gauge\netcd_server_quota_backend_bytes %g\n", float64(smallQuota))
		} else {
			front.ServeHTTP(w, r)
		}
	})}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { _ = server.Close() })
	return l.Addr().String()
}

type olderServer struct {
	pb.UnimplementedKVServer
	pb.UnimplementedMaintenanceServer
	root    *grpc.ClientConn
	refusal error
}

func (s *olderServer) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	return pb.NewKVClient(s.root).Range(ctx, r)
}

func (s *olderServer) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	return pb.NewKVClient(s.root).Txn(ctx, r)
}

func (s *olderServer) Status(ctx context.Context, r *pb.StatusRequest) (*pb.StatusResponse, error) {
	status, err := pb.NewMaintenanceClient(s.root).Status(ctx, r)
	if err != nil {
		return nil, err
	}
	status.Version, status.DbSizeQuota = "3.4.23", 0
	return status, s.refusal
}

func TestLeasesAreRenewedThroughEtcdsProxy(t *testing.T) {
	t.Parallel()
	root, _ := usersEtcd(t, 0)
	s, err := Driver().Configure(backend.Config{FailureTimeout: testcluster.Timeout, Options: backend.Options{endpointsKey: olderRelease(t, root, nil)}})
	must(t, err)
	c, err := newClient(s.(*store).target, host.Dial, 0)
	must(t, err)
	defer c.close()
	for range leasesPerStream + 1 {
		_, err := c.grant(testcluster.Context(t))
		must(t, err)
	}
	if must(t, c.renew(testcluster.Context(t), c.conns[0][control], &round{})); len(c.liveLeases()) != leasesPerStream+1 {
		t.Errorf("%d leases are left", len(c.liveLeases()))
	}
}
