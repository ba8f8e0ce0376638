package etcdtest

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy"
	"google.golang.org/grpc"
)

// An OlderRelease makes the etcd behind Root look like 3.4, without TLS or auth. It has no RangeStream,
// and tells its quota, which is [SmallQuota], in /metrics and not in Status.
type OlderRelease struct {
	pb.UnimplementedKVServer
	pb.UnimplementedMaintenanceServer

	Root        *clientv3.Client
	StatusError error // if set, what Status fails with

	LinearizableReads atomic.Int32 // how many it has served
}

// Serve answers until the test ends. Watches and leases go through etcd's own gRPC proxy.
func (s *OlderRelease) Serve(t *testing.T) (addr string) {
	api := grpc.NewServer()
	pb.RegisterKVServer(api, s)
	pb.RegisterMaintenanceServer(api, s)
	watches, _ := grpcproxy.NewWatchProxy(t.Context(), s.Root.GetLogger(), s.Root)
	pb.RegisterWatchServer(api, watches)
	leases, _ := grpcproxy.NewLeaseProxy(t.Context(), s.Root)
	pb.RegisterLeaseServer(api, leases)

	handle := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/metrics" {
			api.ServeHTTP(w, r)
			return
		}
		const gauge = "etcd_server_quota_backend_bytes"
		fmt.Fprintf(w, "# TYPE %s gauge\n%s %g\n", gauge, gauge, float64(SmallQuota))
	}
	server := http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(handle)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	l := Listen(t)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { _ = server.Close() })
	return l.Addr().String()
}

// Range implements [pb.KVServer].
func (s *OlderRelease) Range(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	if !r.Serializable {
		s.LinearizableReads.Add(1)
	}
	return pb.NewKVClient(s.Root.ActiveConnection()).Range(ctx, r)
}

// Txn implements [pb.KVServer].
func (s *OlderRelease) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	return pb.NewKVClient(s.Root.ActiveConnection()).Txn(ctx, r)
}

// Status implements [pb.MaintenanceServer].
func (s *OlderRelease) Status(ctx context.Context, r *pb.StatusRequest) (*pb.StatusResponse, error) {
	status, err := pb.NewMaintenanceClient(s.Root.ActiveConnection()).Status(ctx, r)
	if err != nil {
		return nil, err
	}
	status.Version = "3.4.23"
	status.DbSizeQuota = 0
	return status, s.StatusError
}
