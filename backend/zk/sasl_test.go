package zk

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/testing/need"
)

const saslProvider = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"

// awaitRefusal waits until Ready fails for good, since a server that is still starting gives other errors.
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

	zktest.WantText(t, err, want)
	if strings.Contains(err.Error(), "stored data") || strings.Contains(err.Error(), password) {
		t.Errorf("%q blames the data, or gives the password away", err)
	}
}

func TestRefusalSaysThatTheEnsembleDemandsSASL(t *testing.T) {
	need.ZooKeeper(t)
	u := startUsersEnsemble(t, saslProvider, "sessionRequireClientSASLAuth=true")

	awaitRefusal(t, u.store(t, ""), "demands SASL or another scheme")
	awaitRefusal(t, u.store(t, "", withoutLogin()), "if it demands SASL")
}

func TestEnsembleWithoutDigestLetsACertificateInAsAdvised(t *testing.T) {
	need.ZooKeeper(t)
	u := startUsersEnsemble(t,
		saslProvider,
		"enforce.auth.enabled=true",
		"enforce.auth.schemes=sasl,x509",
		"DigestAuthenticationProvider.enabled=false")

	awaitRefusal(t, u.store(t, ""), "digest logins turned off")
	certified := u.store(t, "", withoutLogin())
	must(t, certified.Ready(testcluster.Context(t)))

	// The certificate does not open a chroot that belongs to a SASL user.
	saslOnly := []zk.ACL{{Perms: zk.PermAll, Scheme: "sasl", ID: "kafka"}}
	apply(t, admin(t, certified).Data, client.Multi{&zk.CreateRequest{Path: "/theirs", Acl: saslOnly}})
	awaitRefusal(t, u.store(t, "/theirs/kctl", withoutLogin()), "a znode's ACL denies access")
}
