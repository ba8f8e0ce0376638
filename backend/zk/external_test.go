package zk

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
	"github.com/kctl/kctl/internal/host/jvm"
	"github.com/kctl/kctl/internal/testing/need"
	"github.com/kctl/kctl/internal/testing/testcert"
)

const password = "correct-horse"

// A usersEnsemble speaks only TLS, requires a login, and takes smaller requests than a stock server.
type usersEnsemble struct {
	addr  string
	certs testcert.Files
}

func startUsersEnsemble(t *testing.T) usersEnsemble {
	u := launchUsersEnsemble(t, "enforce.auth.enabled=true\nenforce.auth.schemes=digest")
	awaitProbed(t, u.store(t, "", nil))
	return u
}

// launchUsersEnsemble takes the lines of zoo.cfg that say who may log in. It does not wait for the server.
func launchUsersEnsemble(t *testing.T, logins string) usersEnsemble {
	port := freePort(t)
	u := usersEnsemble{addr: testcluster.Addr(port), certs: testcert.New(t)}
	key, keyErr := os.ReadFile(u.certs.Key)
	cert, certErr := os.ReadFile(u.certs.Cert)
	keyStore := filepath.Join(t.TempDir(), "server.pem")
	must(t, errors.Join(keyErr, certErr, os.WriteFile(keyStore, append(key, cert...), 0o600)))
	startServer(t, fmt.Sprintf(`
dataDir=%s
tickTime=2000
secureClientPortAddress=127.0.0.1
secureClientPort=%d
serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
ssl.keyStore.location=%s
ssl.trustStore.location=%s
%s`, t.TempDir(), port, keyStore, u.certs.CA, logins), "-Djute.maxbuffer=200000")
	return u
}

func (u usersEnsemble) store(t *testing.T, chroot string, change func(*backend.Config)) *store {
	c := backend.Config{ClusterID: "mine", FailureTimeout: 3 * time.Second, Options: backend.Options{
		connectKey: u.addr + chroot, userKey: "kctl", passwordKey: password,
		modes.CAFileKey: u.certs.CA, modes.CertFileKey: u.certs.Cert, modes.KeyFileKey: u.certs.Key,
	}}
	if change != nil {
		change(&c)
	}
	return configure(t, c)
}

// tree returns the data of every znode from root down.
func tree(t *testing.T, from source, root string) map[string]string {
	znodes := map[string]string{root: string(get(t, from, root, data).data)}
	for _, name := range get(t, from, root, children).children {
		maps.Copy(znodes, tree(t, from, path.Join(root, name)))
	}
	return znodes
}

func plant(t *testing.T, from source, path, value string) {
	must(t, multi{&zk.CreateRequest{Path: path, Data: []byte(value), Acl: zk.WorldACL(zk.PermAll)}}.apply(testcluster.Context(t), from))
}

func TestUsersEnsemble(t *testing.T) {
	need.ZooKeeper(t)
	u := startUsersEnsemble(t)
	run := func(name string, check func(*testing.T, usersEnsemble)) {
		t.Run(name, func(t *testing.T) { check(t, u) })
	}
	run("ProbeWritesNothingAndLearnsTheVersion", probeFindings)
	run("BenchWritesOnlyUnderItsPathAndErasesExactlyThat", scratchCluster)
	run("ReportGivesTheGrantedTimeoutAndNoSecret", externalReport)
	run("ForeignDataIsRefusedAndUntouched", foreignData)
	run("OtherLoginsAreKeptOutAndToldWhy", otherLogins)
	run("UntrustedCertificateIsNamed", untrustedCertificate)
	run("TLSMismatchIsNamed", tlsMismatch)
	run("WriteOverTheServersLimitFailsInsteadOfLooping", oversizedWrite)
}

func scratchCluster(t *testing.T, u usersEnsemble) {
	ctx := testcluster.Context(t)
	standing := u.store(t, "/apps/kctl", nil)
	bench := u.store(t, "/apps/kctl", func(c *backend.Config) { c.ClusterID, c.Scratch = "bench", true })
	admin := visitor(t, bench.ensemble)
	must(t, standing.Ready(ctx))
	plant(t, admin, "/apps/other", "theirs")
	before := tree(t, admin, "/")

	must(t, bench.Ready(ctx))
	node, state := open(t, bench, 1, host.Dial)
	term := lead(t, node)
	for i := range 3 {
		commit(t, term, testcluster.Fill(fmt.Sprint("key", i), 100, 64)...)
	}
	_, err := node.Join(ctx, backend.Member{ID: 7})
	must(t, err)
	must(t, stored(t, bench).Diff(state.Data()))
	during := tree(t, admin, "/")
	maps.DeleteFunc(during, func(path, _ string) bool { return strings.HasPrefix(path+"/", "/apps/kctl/scratch-bench/") })
	if !maps.Equal(during, before) {
		t.Errorf("outside its path the bench changed %d znodes into %d", len(before), len(during))
	}

	must(t, bench.Erase(ctx))
	must(t, bench.Erase(ctx))
	if after := tree(t, admin, "/"); !maps.Equal(after, before) {
		t.Errorf("there were %d znodes before the bench, and there are %d after Erase", len(before), len(after))
	}
}

func externalReport(t *testing.T, u usersEnsemble) {
	s := u.store(t, "/reported", func(c *backend.Config) { c.Members = make([]backend.StoreMember, 2) })
	must(t, errors.Join(s.Check(), s.Ready(testcluster.Context(t))))
	r := s.Report()
	if !r.External || r.FailureTimeout != 4*time.Second || len(r.Warnings) != 1 || strings.Contains(fmt.Sprint(r), password) {
		t.Errorf("for a server that grants at least 4 s the report is %+v", r)
	}
	if processes, err := s.Processes(); len(processes) > 0 || err != nil {
		t.Errorf("Processes returned %v, %v", processes, err)
	}
	if _, err := s.Leader(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Leader returned %v", err)
	}
}

func foreignData(t *testing.T, u usersEnsemble) {
	ctx := testcluster.Context(t)
	admin := visitor(t, u.store(t, "", nil).ensemble)
	for chroot, znodes := range map[string][][2]string{
		"/children": {{"", ""}, {"/brokers", ""}},
		"/data":     {{"", "theirs"}},
		"/namesake": {{"", ""}, {"/cluster", ""}, {"/cluster/id", "theirs"}},
		"/newer":    {{"", ""}, {"/cluster", `{"kctl_format":999,"cluster":"mine"}`}},
	} {
		for _, n := range znodes {
			plant(t, admin, chroot+n[0], n[1])
		}
		s, before := u.store(t, chroot, nil), tree(t, admin, chroot)
		if err := s.Ready(ctx); !errors.Is(err, backend.ErrUnusable) || !strings.Contains(err.Error(), chroot) {
			t.Errorf("Ready on %s returned %v, want ErrUnusable and the path", chroot, err)
		}
		_ = s.Erase(ctx) // it may refuse, or find nothing of ours
		if after := tree(t, admin, chroot); !maps.Equal(after, before) {
			t.Errorf("%s held %v and now holds %v", chroot, before, slices.Sorted(maps.Keys(after)))
		}
	}
}

func otherLogins(t *testing.T, u usersEnsemble) {
	ctx := testcluster.Context(t)
	ours := u.store(t, "/locked", nil)
	must(t, ours.Ready(ctx))

	wrong := u.store(t, "/locked", func(c *backend.Config) { c.Options[passwordKey] = "wrong-horse" })
	for _, err := range []error{wrong.Ready(ctx), wrong.Erase(ctx), wrong.Read(ctx, testcluster.NewState())} {
		wantText(t, err, "check user and password")
		if !errors.Is(err, backend.ErrUnusable) || strings.Contains(err.Error(), "horse") {
			t.Errorf("%q would be retried, or gives a password away", err)
		}
	}
	err := multi{&zk.DeleteRequest{Path: ours.layout.epoch, Version: anyVersion}}.apply(ctx, visitor(t, wrong.ensemble))
	if !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("a stranger's delete returned %v", err)
	}

	none := u.store(t, "/locked", func(c *backend.Config) { c.Options[userKey], c.Options[passwordKey] = "", "" })
	wantText(t, none.Ready(ctx), "set user and password")
}

func untrustedCertificate(t *testing.T, u usersEnsemble) {
	s := u.store(t, "/untrusted", func(c *backend.Config) { c.Options[modes.CAFileKey] = testcert.New(t).CA })
	wantText(t, s.Ready(testcluster.Context(t)), "check ca_file")
}

func tlsMismatch(t *testing.T, u usersEnsemble) {
	for _, unset := range [][]string{{modes.CertFileKey, modes.KeyFileKey}, {modes.CAFileKey, modes.CertFileKey, modes.KeyFileKey}} {
		awaitDiagnosis(t, u.store(t, "", func(c *backend.Config) {
			maps.DeleteFunc(c.Options, func(key, _ string) bool { return slices.Contains(unset, key) })
		}), "cert_file")
	}
}

func probeFindings(t *testing.T, u usersEnsemble) {
	scratch := func(id string) *store {
		return u.store(t, "/probed", func(c *backend.Config) { c.ClusterID, c.Scratch = id, true })
	}
	first, second := scratch("first"), scratch("second")
	if r := first.Report(); r.Members != 0 || r.Settings["version"] != "" {
		t.Errorf("before it has asked, the report is %+v", r)
	}
	admin := visitor(t, first.ensemble)
	before := tree(t, admin, "/")
	awaitProbed(t, first)
	awaitProbed(t, second)
	if after := tree(t, admin, "/"); !maps.Equal(after, before) {
		t.Errorf("Probe turned %v into %v", before, after)
	}
	zookeeper, err := jvm.ZooKeeper().Find("")
	must(t, err)
	r, other := first.Report(), second.Report()
	if r.Members != 1 || r.Settings["version"] != zookeeper.Version || !maps.Equal(r.Settings, other.Settings) {
		t.Errorf("two runs on one server of %s report %+v and %+v", zookeeper.Version, r, other)
	}
}

func oversizedWrite(t *testing.T, u usersEnsemble) {
	s := u.store(t, "/oversized", func(c *backend.Config) { c.FailureTimeout = calm })
	node, _ := open(t, s, 1, host.Dial)
	_, err := lead(t, node).Commit(testcluster.Context(t), testcluster.NewBatch(testcluster.Fill("large", 1, 300_000)))
	wantText(t, err, "jute.maxbuffer")
}
