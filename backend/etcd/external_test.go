package etcd

import (
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/etcd/internal/etcdtest"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/testing/testcert"
)

// A usersEtcd is a stock etcd with TLS and auth. Its methods are the checks of TestUsersOwnEtcd.
type usersEtcd struct {
	root    *clientv3.Client
	options backend.Options
}

func TestUsersOwnEtcd(t *testing.T) {
	t.Parallel()
	var u usersEtcd
	u.root, u.options = etcdtest.Start(t, etcdtest.StockQuota)

	// These come first, because they expect an etcd that is otherwise empty.
	for _, mode := range []string{modes.Batched, modes.LogMode} {
		t.Run("ScratchClusterFitsStockLimitsAndLeavesNothing/"+mode, func(t *testing.T) { u.scratchCluster(t, mode) })
	}
	t.Run("TermOutlivesItsAuthToken", u.revokedToken)
	t.Run("EraseLeavesEveryoneElsesKeys", u.eraseBesideOthers)
	t.Run("PrefixThatHoldsOtherDataIsRefusedAndUntouched", u.foreignData)
	t.Run("CertificateIsNamedWhereItIsTheLogin", u.certificateAsLogin)
	t.Run("MissingCertificateIsNamed", u.missingCertificate)
	t.Run("BadAccessFailsWithoutWaitingOrShowingTheSecret", u.badAccess)
	t.Run("BatchSizeAboveTheServersLimitIsRefusedAtOnce", u.largeBatchSize)
}

func (u usersEtcd) largeBatchSize(t *testing.T) {
	o := with(u.options, client.PrefixKey, "/apps/large")
	must(t, ready(t, with(o, modes.BatchSizeKey, "128")))
	wantText(t, ready(t, with(o, modes.BatchSizeKey, "129")), "a txn of 129 operations", "lower etcd.batch_size")
}

// ready returns the error of Ready for a new cluster with these options.
func ready(t *testing.T, o backend.Options) error {
	return configure(t, backend.Config{ClusterID: "a", Options: o}).Ready(testcluster.Context(t))
}

func (u usersEtcd) scratchCluster(t *testing.T, mode string) {
	c := start(t, testcluster.Config{Mode: mode, Options: u.options})
	if c.Members() != 0 {
		t.Fatal("kctl started members beside the user's etcd")
	}

	controller := electFirst(t, c)
	want := testcluster.Data{}
	commit(t, controller, want,
		testcluster.Fill("many", 600, 10),
		testcluster.Fill("large", 4, testcluster.MaxValueBytes),
		testcluster.Fill("middling", 100, 20_000))
	must(t, stored(t, c.Store).Diff(want))
	for _, key := range keysUnder(t, u.root, "") {
		if !strings.HasPrefix(key, "/apps/kctl/scratch/"+c.Config.ClusterID+"/") {
			t.Fatalf("kctl wrote %s", key)
		}
	}

	testcluster.Close(t, controller.Node)
	must(t, c.Store.Erase(testcluster.Context(t)))
	wantEmpty(t, u.root)
}

func (u usersEtcd) revokedToken(t *testing.T) {
	controller := electFirst(t, start(t, testcluster.Config{Options: u.options}))

	// Setting a password revokes the user's tokens.
	_, err := u.root.UserChangePassword(testcluster.Context(t), "kctl", etcdtest.Password)
	must(t, err)

	commit(t, controller, testcluster.Data{}, testcluster.Fill("k", 1, 1))
}

func (u usersEtcd) eraseBesideOthers(t *testing.T) {
	ctx := testcluster.Context(t)
	o := with(u.options, client.PrefixKey, "/apps/shared/")
	scratch := configure(t, backend.Config{ClusterID: "a", Options: o, Scratch: true})
	lasting := configure(t, backend.Config{ClusterID: "b", Options: o})
	withALongerID := configure(t, backend.Config{ClusterID: "ab", Options: o, Scratch: true})
	for _, s := range []*store{scratch, lasting, withALongerID} {
		must(t, s.Ready(ctx))
	}
	put(t, u.root, "/apps/shared-not", "theirs")
	put(t, u.root, "/apps/shared/note", "theirs")

	must(t, scratch.Erase(ctx))
	must(t, lasting.Erase(ctx))

	wantKeys(t, u.root, "/apps/shared", "/apps/shared-not", "/apps/shared/note", "/apps/shared/scratch/ab/cluster")
}

func (u usersEtcd) foreignData(t *testing.T) {
	ctx := testcluster.Context(t)
	put(t, u.root, "/apps/taken/data/x", "theirs")
	o := with(u.options, client.PrefixKey, "/apps/taken")

	lasting := configure(t, backend.Config{ClusterID: "a", Options: o})
	wantError(t, lasting.Ready(ctx), backend.ErrUnusable, "/apps/taken/", "not kctl's")
	wantError(t, lasting.Erase(ctx), backend.ErrUnusable)
	scratch := configure(t, backend.Config{ClusterID: "a", Options: o, Scratch: true})
	wantError(t, scratch.Ready(ctx), backend.ErrUnusable)

	wantKeys(t, u.root, "/apps/taken", "/apps/taken/data/x")
}

func (u usersEtcd) certificateAsLogin(t *testing.T) {
	certificateOnly := without(u.options, client.UserKey, client.PasswordKey)
	wantText(t, ready(t, certificateOnly), "the common name in cert_file")

	noPassword := &clientv3.UserAddOptions{NoPassword: true}
	_, err := u.root.UserAddWithOptions(testcluster.Context(t), "certified", "", noPassword)
	must(t, err)
	wantText(t, ready(t, with(u.options, client.UserKey, "certified")), "leave out user and password")
}

func (u usersEtcd) missingCertificate(t *testing.T) {
	wantText(t, ready(t, without(u.options, modes.CertFileKey, modes.KeyFileKey)), modes.CertFileKey)
}

func (u usersEtcd) badAccess(t *testing.T) {
	cases := map[string]struct{ key, value, want string }{
		"WrongPassword":    {key: client.PasswordKey, value: "not-" + etcdtest.Password, want: "check user and password"},
		"ForbiddenPrefix":  {key: client.PrefixKey, value: "/elsewhere", want: "permission denied"},
		"UnknownAuthority": {key: modes.CAFileKey, value: testcert.New(t).CA, want: "x509"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := configure(t, backend.Config{ClusterID: "a", Options: with(u.options, c.key, c.value)})
			ctx := testcluster.Context(t)

			err := s.Ready(ctx)

			wantText(t, err, c.want)
			must(t, ctx.Err())
			if shown := fmt.Sprint(err, s.Report()); strings.Contains(shown, etcdtest.Password) {
				t.Errorf("the password is in %s", shown)
			}
		})
	}
}
