package zk

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/testing/need"
)

func withoutLogin(c *backend.Config) {
	delete(c.Options, userKey)
	delete(c.Options, passwordKey)
}

// awaitRefusal waits, since a server that is still starting gives other errors.
func awaitRefusal(t *testing.T, s *store, want string) {
	t.Helper()
	var err error
	testcluster.Eventually(t, func() error {
		err = s.Ready(testcluster.Context(t))
		if !errors.Is(err, backend.ErrUnusable) {
			return fmt.Errorf("Ready returned %w", err)
		}
		return nil
	})
	wantText(t, err, want)
	if strings.Contains(err.Error(), "stored data") || strings.Contains(err.Error(), password) {
		t.Errorf("%q blames the data, or gives the password away", err)
	}
}

func TestEnsembleThatDemandsSASLIsSaidTo(t *testing.T) {
	need.ZooKeeper(t)
	u := launchUsersEnsemble(t, "sessionRequireClientSASLAuth=true\n"+
		"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
	awaitRefusal(t, u.store(t, "", nil), "demands SASL or another scheme")
	awaitRefusal(t, u.store(t, "", withoutLogin), "if it demands SASL")
}

func TestEnsembleWithoutDigestLetsACertificateInAsAdvised(t *testing.T) {
	need.ZooKeeper(t)
	u := launchUsersEnsemble(t, "enforce.auth.enabled=true\nenforce.auth.schemes=sasl,x509\n"+
		"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider\n"+
		"DigestAuthenticationProvider.enabled=false")
	awaitRefusal(t, u.store(t, "", nil), "digest logins turned off")
	certified := u.store(t, "", withoutLogin)
	must(t, certified.Ready(testcluster.Context(t)))

	theirs := &zk.CreateRequest{Path: "/theirs", Acl: []zk.ACL{{Perms: zk.PermAll, Scheme: "sasl", ID: "kafka"}}}
	must(t, multi{theirs}.apply(testcluster.Context(t), visitor(t, certified.ensemble)))
	awaitRefusal(t, u.store(t, "/theirs/kctl", withoutLogin), "a znode's ACL denies access")
}
