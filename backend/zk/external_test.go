package zk

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/backend/zk/internal/zktest"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/testcert"
)

const password = "correct-horse"

// A usersEnsemble is one server that speaks only TLS, and takes smaller requests than a stock server.
type usersEnsemble struct {
	addr  string
	certs testcert.Files
}

// startUsersEnsemble takes the lines of zoo.cfg that say who may log in. It does not wait for the server.
func startUsersEnsemble(t *testing.T, logins ...string) usersEnsemble {
	port := zktest.FreePort(t)
	u := usersEnsemble{addr: testcluster.Addr(port), certs: testcert.New(t)}
	key, err := os.ReadFile(u.certs.Key)
	must(t, err)
	cert, err := os.ReadFile(u.certs.Cert)
	must(t, err)
	keyStore := filepath.Join(t.TempDir(), "server.pem")
	must(t, os.WriteFile(keyStore, append(key, cert...), 0o600))

	config := []string{
		"dataDir=" + t.TempDir(),
		"tickTime=2000",
		"secureClientPortAddress=127.0.0.1",
		"secureClientPort=" + strconv.Itoa(port),
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
		"ssl.keyStore.location=" + keyStore,
		"ssl.trustStore.location=" + u.certs.CA,
	}
	zktest.StartServer(t, strings.Join(append(config, logins...), "\n"), "-Djute.maxbuffer=200000")
	return u
}

// A configChange alters the Config of a user who has a digest login and a certificate.
type configChange func(*backend.Config)

func withOption(key, value string) configChange {
	return func(c *backend.Config) { c.Options[key] = value }
}

func withoutOptions(keys ...string) configChange {
	return func(c *backend.Config) {
		for _, key := range keys {
			delete(c.Options, key)
		}
	}
}

func withoutLogin() configChange { return withoutOptions(client.UserKey, client.PasswordKey) }

func asScratch(clusterID string) configChange {
	return func(c *backend.Config) {
		c.ClusterID = clusterID
		c.Scratch = true
	}
}

func (u usersEnsemble) store(t *testing.T, chroot string, changes ...configChange) *store {
	c := backend.Config{
		ClusterID:      "mine",
		FailureTimeout: 3 * time.Second,
		Options: backend.Options{
			client.ConnectKey:  u.addr + chroot,
			client.UserKey:     "kctl",
			client.PasswordKey: password,
			modes.CAFileKey:    u.certs.CA,
			modes.CertFileKey:  u.certs.Cert,
			modes.KeyFileKey:   u.certs.Key,
		},
	}
	for _, change := range changes {
		change(&c)
	}
	return configure(t, c)
}

// tree returns the data of every znode from root down.
func tree(t *testing.T, from client.Source, root string) map[string]string {
	znodes := map[string]string{root: string(get(t, from, root).Data)}
	for _, name := range read(t, from, root, client.GetChildren).Children {
		maps.Copy(znodes, tree(t, from, path.Join(root, name)))
	}
	return znodes
}

func TestUsersEnsemble(t *testing.T) {
	need.ZooKeeper(t)
	u := startUsersEnsemble(t, "enforce.auth.enabled=true", "enforce.auth.schemes=digest")
	awaitProbed(t, u.store(t, ""))

	t.Run("ProbeWritesNothingAndLearnsTheVersion", u.probe)
	t.Run("BenchWritesOnlyUnderItsPathAndErasesExactlyThat", u.scratchCluster)
	t.Run("ReportGivesTheGrantedTimeoutAndNoSecret", u.report)
	t.Run("ForeignDataIsRefusedAndUntouched", u.foreignData)
	t.Run("OtherLoginsAreKeptOutAndToldWhy", u.otherLogins)
	t.Run("UntrustedCertificateIsNamed", u.untrustedCertificate)
	t.Run("TLSMismatchIsNamed", u.tlsMismatch)
	t.Run("WriteOverTheServersLimitFailsInsteadOfLooping", u.oversizedWrite)
}

func (u usersEnsemble) probe(t *testing.T) {
	first := u.store(t, "/probed", asScratch("first"))
	second := u.store(t, "/probed", asScratch("second"))
	if r := first.Report(); r.Members != 0 || r.Settings["version"] != "" {
		t.Errorf("before it has asked, the report is %+v", r)
	}
	session := admin(t, first).Data
	before := tree(t, session, "/")

	awaitProbed(t, first)
	awaitProbed(t, second)

	if after := tree(t, session, "/"); !maps.Equal(after, before) {
		t.Errorf("Probe turned %v into %v", before, after)
	}
	zookeeper, err := jvm.ZooKeeper().Find("")
	must(t, err)
	r := first.Report()
	if r.Members != 1 || r.Settings["version"] != zookeeper.Version {
		t.Errorf("on one server of %s the report is %+v", zookeeper.Version, r)
	}
	if other := second.Report(); !maps.Equal(r.Settings, other.Settings) {
		t.Errorf("two equal runs report %+v and %+v", r, other)
	}
}

func (u usersEnsemble) scratchCluster(t *testing.T) {
	ctx := testcluster.Context(t)
	lasting := u.store(t, "/apps/kctl")
	must(t, lasting.Ready(ctx))
	session := admin(t, lasting).Data
	create(t, session, "/apps/other", "theirs")
	before := tree(t, session, "/")

	bench := u.store(t, "/apps/kctl", asScratch("bench"))
	must(t, bench.Ready(ctx))
	node, state := openController(t, bench, 1)
	term := zktest.Lead(t, node)
	for i := range 3 {
		zktest.Commit(t, term, testcluster.Fill(fmt.Sprint("key", i), 100, 64)...)
	}
	_, err := node.Join(ctx, backend.Member{ID: 7})
	must(t, err)
	must(t, zktest.Stored(t, bench).Diff(state.Data()))

	outside := tree(t, session, "/")
	maps.DeleteFunc(outside, func(znode, _ string) bool {
		return strings.HasPrefix(znode+"/", "/apps/kctl/scratch-bench/")
	})
	if !maps.Equal(outside, before) {
		t.Errorf("outside its path the bench changed %d znodes into %d", len(before), len(outside))
	}

	must(t, bench.Erase(ctx))
	must(t, bench.Erase(ctx))
	if after := tree(t, session, "/"); !maps.Equal(after, before) {
		t.Errorf("there were %d znodes before the bench, and there are %d after Erase", len(before), len(after))
	}
}

func (u usersEnsemble) report(t *testing.T) {
	withUnusedMembers := func(c *backend.Config) { c.Members = make([]backend.StoreMember, 2) }
	s := u.store(t, "/reported", withUnusedMembers)
	must(t, s.Check())
	must(t, s.Ready(testcluster.Context(t)))

	r := s.Report()
	if !r.External || r.FailureTimeout != 4*time.Second || len(r.Warnings) != 1 {
		t.Errorf("for a server that grants at least 4 s the report is %+v", r)
	}
	if strings.Contains(fmt.Sprint(r), password) {
		t.Errorf("the password is in %+v", r)
	}
	if processes, err := s.Processes(); len(processes) > 0 || err != nil {
		t.Errorf("Processes returned %v, %v", processes, err)
	}
	if _, err := s.Leader(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Leader returned %v", err)
	}
}

func (u usersEnsemble) foreignData(t *testing.T) {
	ctx := testcluster.Context(t)
	session := admin(t, u.store(t, "")).Data
	create(t, session, "/children", "")
	create(t, session, "/children/brokers", "")

	create(t, session, "/data", "theirs")

	create(t, session, "/namesake", "")
	create(t, session, "/namesake/cluster", "")
	create(t, session, "/namesake/cluster/id", "theirs")

	create(t, session, "/newer", "")
	create(t, session, "/newer/cluster", `{"kctl_format":999,"cluster":"mine"}`)

	for _, chroot := range []string{"/children", "/data", "/namesake", "/newer"} {
		before := tree(t, session, chroot)
		s := u.store(t, chroot)

		zktest.WantUnusable(t, s.Ready(ctx), chroot)
		_ = s.Erase(ctx) // Erase may refuse, or find nothing of kctl's.

		if after := tree(t, session, chroot); !maps.Equal(after, before) {
			t.Errorf("%s held %v and now holds %v", chroot, before, slices.Sorted(maps.Keys(after)))
		}
	}
}

func (u usersEnsemble) otherLogins(t *testing.T) {
	ctx := testcluster.Context(t)
	ours := u.store(t, "/locked")
	must(t, ours.Ready(ctx))

	wrong := u.store(t, "/locked", withOption(client.PasswordKey, "wrong-horse"))
	wantDenied := func(err error) {
		t.Helper()
		zktest.WantUnusable(t, err, "check user and password")
		if strings.Contains(err.Error(), "horse") {
			t.Errorf("%q gives a password away", err)
		}
	}
	wantDenied(wrong.Ready(ctx))
	wantDenied(wrong.Erase(ctx))
	wantDenied(wrong.Read(ctx, testcluster.NewState()))

	err := client.Multi{client.Delete(ours.layout.epoch)}.Apply(ctx, admin(t, wrong).Data)
	if !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("a delete with the wrong password returned %v", err)
	}

	anonymous := u.store(t, "/locked", withoutLogin())
	zktest.WantText(t, anonymous.Ready(ctx), "set user and password")
}

func (u usersEnsemble) untrustedCertificate(t *testing.T) {
	s := u.store(t, "/untrusted", withOption(modes.CAFileKey, testcert.New(t).CA))
	zktest.WantText(t, s.Ready(testcluster.Context(t)), "check ca_file")
}

func (u usersEnsemble) tlsMismatch(t *testing.T) {
	noCertificate := withoutOptions(modes.CertFileKey, modes.KeyFileKey)
	noTLS := withoutOptions(modes.CAFileKey, modes.CertFileKey, modes.KeyFileKey)
	for _, change := range []configChange{noCertificate, noTLS} {
		c := admin(t, u.store(t, "", change))
		// This waits, since a server that is starved is rightly said not to answer.
		testcluster.Eventually(t, func() error {
			diagnosis := c.Diagnose(t.Context())
			if !strings.Contains(diagnosis.Error(), modes.CertFileKey) {
				return diagnosis
			}
			return nil
		})
	}
}

func (u usersEnsemble) oversizedWrite(t *testing.T) {
	s := u.store(t, "/oversized", func(c *backend.Config) { c.FailureTimeout = zktest.LongTimeout })
	node, _ := openController(t, s, 1)
	term := zktest.Lead(t, node)

	_, err := term.Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Fill("large", 1, 300_000)))

	zktest.WantText(t, err, "jute.maxbuffer")
}
