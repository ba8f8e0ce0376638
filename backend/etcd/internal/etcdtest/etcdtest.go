// Package etcdtest starts, for tests, the kinds of etcd that a user may bring. All listen on loopback.
package etcdtest

import (
	"net"
	"net/url"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"golang.org/x/crypto/bcrypt"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/testing/testcert"
)

const (
	// Password is that of every user.
	Password = "open-sesame"
	// StockQuota leaves the quota at etcd's default.
	StockQuota = 0
	// SmallQuota is a quota that a test can fill quickly.
	SmallQuota = 8 << 20
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Connect returns etcd's own client, which is closed when the test ends.
func Connect(tb testing.TB, config clientv3.Config) *clientv3.Client {
	tb.Helper()
	config.Logger = zap.NewNop()
	config.DialTimeout = testcluster.Timeout
	c, err := clientv3.New(config)
	must(tb, err)
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

// Start starts a stock etcd with TLS and auth. It returns root's client, and the backend's options
// for a user who is confined to /apps/.
func Start(t *testing.T, quota int64) (root *clientv3.Client, options backend.Options) {
	certs := testcert.New(t)
	endpoint := startServer(t, certs, quota)
	access := clientv3.Config{Endpoints: []string{endpoint}, TLS: certs.Config(t)}
	enableAuth(t, Connect(t, access))

	access.Username = "root"
	access.Password = Password
	return Connect(t, access), backend.Options{
		"endpoints":       endpoint,
		"prefix":          "/apps/kctl",
		"user":            "kctl",
		"password":        Password,
		modes.CAFileKey:   certs.CA,
		modes.CertFileKey: certs.Cert,
		modes.KeyFileKey:  certs.Key,
	}
}

func startServer(t *testing.T, certs testcert.Files, quota int64) (endpoint string) {
	var pool host.Loopback
	t.Cleanup(func() { _ = pool.Close() })
	ports, err := pool.Ports(2)
	must(t, err)

	config := embed.NewConfig()
	config.Dir = t.TempDir()
	config.BcryptCost = uint(bcrypt.MinCost)
	config.EnableGRPCGateway = false
	config.QuotaBackendBytes = quota
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ListenClientUrls = []url.URL{{Scheme: "https", Host: testcluster.Addr(ports[0])}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: testcluster.Addr(ports[1])}}
	config.AdvertisePeerUrls = config.ListenPeerUrls
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.ClientTLSInfo = transport.TLSInfo{
		TrustedCAFile:  certs.CA,
		CertFile:       certs.Cert,
		KeyFile:        certs.Key,
		ClientCertAuth: true,
	}

	server, err := embed.StartEtcd(config)
	must(t, err)
	t.Cleanup(server.Close)
	select {
	case <-server.Server.ReadyNotify():
	case <-testcluster.Context(t).Done():
		t.Fatal("waited in vain for etcd to start")
	}
	return config.ListenClientUrls[0].String()
}

func enableAuth(t *testing.T, etcd *clientv3.Client) {
	ctx := testcluster.Context(t)
	for _, user := range []string{"root", "kctl"} {
		_, err := etcd.UserAdd(ctx, user, Password)
		must(t, err)
		_, err = etcd.RoleAdd(ctx, user)
		must(t, err)
		_, err = etcd.UserGrantRole(ctx, user, user)
		must(t, err)
	}

	readWrite := clientv3.PermissionType(clientv3.PermReadWrite)
	_, err := etcd.RoleGrantPermission(ctx, "kctl", "/apps/", clientv3.GetPrefixRangeEnd("/apps/"), readWrite)
	must(t, err)
	_, err = etcd.AuthEnable(ctx)
	must(t, err)
}

// Listen returns a socket that takes connections and, unless it is served, never answers.
func Listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}
