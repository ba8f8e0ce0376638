package config_test

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/testing/testcert"
)

const (
	clusterKeys    = "cluster_id: c\nallow_plaintext: true\n"
	controllerNode = "{id: 9, roles: controller, advertise: 'c:1', peer_advertise: 'c:2'}"
	brokerNode     = "{id: 1, roles: broker, listen: 'b:1'}"
)

func nodes(items ...string) string {
	return "nodes: [" + strings.Join(items, ", ") + "]\n"
}

func TestNodeThatKnowsItsPortAndTheControllersCanRun(t *testing.T) {
	t.Chdir(t.TempDir())
	complete := clusterKeys + nodes(controllerNode, brokerNode)
	for _, text := range []string{complete, complete + "backend: zk\nzk: {servers: 'z:1'}"} {
		if _, err := load(t, input(t, "a.yaml", text)).ForNode(1); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestNodeThatLacksWhatItNeedsIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	both := nodes(controllerNode, brokerNode)
	for _, file := range []badFile{
		{clusterKeys + both + "backend: zk", "zk: names no servers"},
		{clusterKeys + both + "backend: zk\nzk: {prefix: /}", "a.yaml: zk.prefix: is everything"},
		{"allow_plaintext: true\n" + both, "cluster_id: is missing"},
		{clusterKeys + nodes(controllerNode), "nodes: has no node 1; it lists [9]"},
		{clusterKeys + nodes(controllerNode, "{id: 1, roles: broker}"), "node 1 needs listen"},
		{
			clusterKeys + nodes(controllerNode, "{id: 1, roles: broker, listen: ':1'}"),
			"node 1 listens on :1, so it needs advertise",
		},
		{
			clusterKeys + nodes("{id: 9, roles: controller, advertise: 'c:1'}", brokerNode),
			"controller 9 needs peer_listen or peer_advertise",
		},
	} {
		_, err := load(t, input(t, "a.yaml", file.text)).ForNode(1)
		wantRefusal(t, err, file.want)
	}
}

// clusterWithTLS is a config file that lacks the paths of an authority, a certificate and its key.
const clusterWithTLS = `
backend: raft:classic
tls: {ca_file: %q, cert_file: %q, key_file: %q}
nodes:
  - {id: 9, roles: controller, listen: ':1', peer_listen: ':2', peer_advertise: 'c:2'}
  - {id: 1, roles: broker}`

func TestStoreGetsTheControllersAndMutualTLS(t *testing.T) {
	t.Chdir(t.TempDir())
	files := testcert.New(t)
	c := load(t, input(t, "a.yaml", fmt.Sprintf(clusterWithTLS, files.CA, files.Cert, files.Key)))
	store, err := c.Describe(c.Chosen()).Store()
	if err != nil {
		t.Fatal(err)
	}

	got := store.(fakeStore).config
	if got.Mode != "classic" || got.ClusterID == "" {
		t.Errorf("the store got the mode %q and the cluster id %q", got.Mode, got.ClusterID)
	}
	if got.TLS.ClientAuth != tls.RequireAndVerifyClientCert {
		t.Errorf("the store's policy for clients is %v", got.TLS.ClientAuth)
	}
	if !slices.Equal(got.Controllers, []backend.Peer{{ID: 9, Addr: "c:2", Listen: ":2"}}) {
		t.Errorf("the store got the controllers %+v", got.Controllers)
	}
}

func TestWrongTLSFilesAreRefusedBeforeAStart(t *testing.T) {
	t.Chdir(t.TempDir())
	files := testcert.New(t)
	strangers := testcert.New(t)
	text := fmt.Sprintf(clusterWithTLS, files.CA, files.Cert, files.Key)
	for variable, want := range map[string]string{
		"KCTL_TLS_CA_FILE=" + files.Key:      "KCTL_TLS_CA_FILE: " + files.Key + " holds no certificate",
		"KCTL_TLS_KEY_FILE=" + strangers.Key: "are not a certificate and its key",
		"KCTL_TLS_CERT_FILE=absent":          "no such file",
	} {
		c := load(t, input(t, "a.yaml", text, variable))
		wantRefusal(t, c.CheckStore(), want)
	}
}
