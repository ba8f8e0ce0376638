package etcd

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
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

const password = "open-sesame"

// usersEtcd starts a stock etcd with TLS and auth. It returns root's client, and the options
// of a user who is confined to /apps/.
func usersEtcd(t *testing.T, quota int64) (*clientv3.Client, backend.Options) {
	var pool host.Loopback
	t.Cleanup(func() { _ = pool.Close() })
	taken, err := pool.Ports(2)
	must(t, err)
	certs, config := testcert.New(t), embed.NewConfig()
	config.Dir, config.BcryptCost, config.EnableGRPCGateway = t.TempDir(), uint(bcrypt.MinCost), false
	config.QuotaBackendBytes = quota
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ListenClientUrls = []url.URL{{Scheme: "https", Host: testcluster.Addr(taken[0])}}
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: testcluster.Addr(taken[1])}}
	config.AdvertiseClientUrls, config.AdvertisePeerUrls = config.ListenClientUrls, config.ListenPeerUrls
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.ClientTLSInfo = transport.TLSInfo{TrustedCAFile: certs.CA, CertFile: certs.Cert, KeyFile: certs.Key, ClientCertAuth: true}
	server, err := embed.StartEtcd(config)
	must(t, err)
	t.Cleanup(server.Close)
	await(t, server.Server.ReadyNotify(), "etcd to start")

	endpoint, ctx := config.ListenClientUrls[0].String(), testcluster.Context(t)
	access := clientv3.Config{Endpoints: []string{endpoint}, TLS: certs.Config(t)}
	setup := connect(t, access)
	for _, user := range []string{"root", "kctl"} {
		_, err = setup.UserAdd(ctx, user, password)
		must(t, err)
		_, err = setup.RoleAdd(ctx, user)
		must(t, err)
		_, err = setup.UserGrantRole(ctx, user, user)
		must(t, err)
	}
	_, err = setup.RoleGrantPermission(ctx, "kctl", "/apps/", clientv3.GetPrefixRangeEnd("/apps/"), clientv3.PermissionType(clientv3.PermReadWrite))
	must(t, err)
	_, err = setup.AuthEnable(ctx)
	must(t, err)
	access.Username, access.Password = "root", password
	return connect(t, access), backend.Options{
		endpointsKey: endpoint, userKey: "kctl", passwordKey: password,
		modes.CAFileKey: certs.CA, modes.CertFileKey: certs.Cert, modes.KeyFileKey: certs.Key,
	}
}

func with(o backend.Options, key, value string) backend.Options {
	o = maps.Clone(o)
	o[key] = value
	return o
}

func TestUsersOwnEtcd(t *testing.T) {
	t.Parallel()
	root, options := usersEtcd(t, 0)
	options[prefixKey] = "/apps/kctl"
	put := func(t *testing.T, key, value string) {
		_, err := root.Put(testcluster.Context(t), key, value)
		must(t, err)
	}
	configure := func(t *testing.T, c backend.Config) backend.Store {
		c.FailureTimeout = calm
		s, err := Driver().Configure(c)
		must(t, err)
		return s
	}
	wantKeys := func(t *testing.T, prefix string, want ...string) {
		t.Helper()
		if got := keysUnder(t, root, prefix); !slices.Equal(got, want) {
			t.Fatalf("etcd holds %v, want %v", got, want)
		}
	}

	for _, mode := range []string{modes.Batched, modes.LogMode} {
		t.Run("ScratchClusterFitsStockLimitsAndLeavesNothing/"+mode, func(t *testing.T) {
			c := testcluster.Start(t, Driver(), testcluster.Config{Mode: mode, Options: options, FailureTimeout: calm})
			if c.Members() != 0 {
				t.Fatal("kctl started members beside the user's etcd")
			}
			testcluster.Open(t, c.Controllers[0])
			l, want := testcluster.Elect(t, c.Controllers[0]), testcluster.Data{}
			commit(t, l, want, testcluster.Fill("many", 600, 10), testcluster.Fill("large", 4, testcluster.MaxValueBytes), testcluster.Fill("middling", 100, 20_000))
			must(t, stored(t, c.Store).Diff(want))
			for _, key := range keysUnder(t, root, "") {
				if !strings.HasPrefix(key, "/apps/kctl/scratch/"+c.Config.ClusterID+"/") {
					t.Fatalf("kctl wrote %s", key)
				}
			}
			testcluster.Close(t, l.Node)
			must(t, c.Store.Erase(testcluster.Context(t)))
			wantKeys(t, "")
		})
	}

	t.Run("TermOutlivesItsAuthToken", func(t *testing.T) {
		c := testcluster.Start(t, Driver(), testcluster.Config{Options: options, FailureTimeout: calm})
		testcluster.Open(t, c.Controllers[0])
		l := testcluster.Elect(t, c.Controllers[0])
		_, err := root.UserChangePassword(testcluster.Context(t), "kctl", password) // which revokes the user's tokens
		must(t, err)
		commit(t, l, testcluster.Data{}, testcluster.Fill("k", 1, 1))
	})

	t.Run("EraseLeavesEveryoneElsesKeys", func(t *testing.T) {
		o := with(options, prefixKey, "/apps/shared/")
		scratch := configure(t, backend.Config{ClusterID: "a", Options: o, Scratch: true})
		lasting := configure(t, backend.Config{ClusterID: "b", Options: o})
		longer := configure(t, backend.Config{ClusterID: "ab", Options: o, Scratch: true})
		for _, s := range []backend.Store{scratch, lasting, longer} {
			must(t, s.Ready(testcluster.Context(t)))
		}
		put(t, "/apps/shared-not", "theirs")
		put(t, "/apps/shared/note", "theirs")
		must(t, scratch.Erase(testcluster.Context(t)))
		must(t, lasting.Erase(testcluster.Context(t)))
		wantKeys(t, "/apps/shared", "/apps/shared-not", "/apps/shared/note", "/apps/shared/scratch/ab/cluster")
	})

	t.Run("PrefixThatHoldsOtherDataIsRefusedAndUntouched", func(t *testing.T) {
		put(t, "/apps/taken/data/x", "theirs")
		o := with(options, prefixKey, "/apps/taken")
		s := configure(t, backend.Config{ClusterID: "a", Options: o})
		wantError(t, s.Ready(testcluster.Context(t)), backend.ErrUnusable, "/apps/taken/", "not kctl's")
		wantError(t, s.Erase(testcluster.Context(t)), backend.ErrUnusable)
		wantError(t, configure(t, backend.Config{ClusterID: "a", Options: o, Scratch: true}).Ready(testcluster.Context(t)), backend.ErrUnusable)
		wantKeys(t, "/apps/taken", "/apps/taken/data/x")
	})

	t.Run("CertificateIsNamedWhereItIsTheLogin", func(t *testing.T) {
		certified := with(with(options, userKey, ""), passwordKey, "")
		s := configure(t, backend.Config{ClusterID: "a", Options: certified})
		wantError(t, s.Ready(testcluster.Context(t)), nil, "the common name in cert_file")

		_, err := root.UserAddWithOptions(testcluster.Context(t), "certified", "", &clientv3.UserAddOptions{NoPassword: true})
		must(t, err)
		s = configure(t, backend.Config{ClusterID: "a", Options: with(options, userKey, "certified")})
		wantError(t, s.Ready(testcluster.Context(t)), nil, "leave out user and password")
	})

	t.Run("MissingCertificateIsNamed", func(t *testing.T) {
		s := configure(t, backend.Config{ClusterID: "a", Options: with(with(options, modes.CertFileKey, ""), modes.KeyFileKey, "")})
		wantError(t, s.Ready(testcluster.Context(t)), nil, modes.CertFileKey)
	})

	for name, c := range map[string]struct{ key, value, want string }{
		"WrongPassword":    {passwordKey, "not-" + password, "check user and password"},
		"ForbiddenPrefix":  {prefixKey, "/elsewhere", "permission denied"},
		"UnknownAuthority": {modes.CAFileKey, testcert.New(t).CA, "x509"},
	} {
		t.Run(name+"FailsWithoutWaitingOrShowingTheSecret", func(t *testing.T) {
			s, ctx := configure(t, backend.Config{ClusterID: "a", Options: with(options, c.key, c.value)}), testcluster.Context(t)
			err := s.Ready(ctx)
			wantError(t, err, nil, c.want)
			must(t, ctx.Err())
			if shown := fmt.Sprint(err, s.Report()); strings.Contains(shown, password) {
				t.Errorf("the password is in %s", shown)
			}
		})
	}
}

func TestOlderServersAreReadInPagesAtOneRevision(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, Driver(), testcluster.Config{FailureTimeout: calm})
	testcluster.Open(t, c.Controllers[0])
	l := testcluster.Elect(t, c.Controllers[0])
	commit(t, l, testcluster.Data{}, testcluster.Fill("k", 5, 1))
	request := under("/kctl/data/").request()
	request.Limit = 2
	var keys []string
	must(t, scanByLimit(testcluster.Context(t), pb.NewKVClient(admin(t, c).ActiveConnection()), request, func(page []*mvccpb.KeyValue) bool {
		commit(t, l, testcluster.Data{}, testcluster.Group{testcluster.Delete("k-4"), testcluster.Put("late", "x")})
		for _, kv := range page {
			keys = append(keys, strings.TrimPrefix(string(kv.Key), "/kctl/data/"))
		}
		return true
	}))
	if want := []string{"k-0", "k-1", "k-2", "k-3", "k-4"}; !slices.Equal(keys, want) {
		t.Errorf("read %v, want %v", keys, want)
	}
}
