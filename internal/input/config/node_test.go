package config_test

import (
	"crypto/tls"
	"fmt"
	"slices"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/testing/testcert"
)

func TestNodeThatLacksWhatItNeedsIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	const (
		head       = "cluster_id: c\nallow_plaintext: true\n"
		controller = "{id: 9, roles: controller, advertise: 'c:1', peer_advertise: 'c:2'}"
		broker     = "{id: 1, roles: broker, listen: 'b:1'}"
		both       = "nodes: [" + controller + ", " + broker + "]"
	)
	for text, want := range map[string]string{
		head + both: "",
		head + both + "\nbackend: zk\nzk: {servers: 'z:1'}":                            "",
		head + both + "\nbackend: zk":                                                  "zk: names no servers",
		head + both + "\nbackend: zk\nzk: {prefix: /}":                                 "a.yaml: zk.prefix: is everything",
		"allow_plaintext: true\n" + both:                                               "cluster_id: is missing",
		head + "nodes: [" + controller + "]":                                           "nodes: has no node 1; it lists [9]",
		head + "nodes: [" + controller + ", {id: 1, roles: broker}]":                   "node 1 needs listen",
		head + "nodes: [" + controller + ", {id: 1, roles: broker, listen: ':1'}]":     "node 1 listens on :1, so it needs advertise",
		head + "nodes: [{id: 9, roles: controller, advertise: 'c:1'}, " + broker + "]": "controller 9 needs peer_listen or peer_advertise",
	} {
		_, err := load(t, input(t, "a.yaml", text)).ForNode(1)
		if want != "" {
			refused(t, err, want)
		} else if err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestStoreGetsTheControllersAndMutualTLS(t *testing.T) {
	t.Chdir(t.TempDir())
	files := testcert.New(t)
	text := fmt.Sprintf(`
backend: raft:classic
tls: {ca_file: %q, cert_file: %q, key_file: %q}
nodes:
  - {id: 9, roles: controller, listen: ':1', peer_listen: ':2', peer_advertise: 'c:2'}
  - {id: 1, roles: broker}`, files.CA, files.Cert, files.Key)
	c := load(t, input(t, "a.yaml", text))
	store, err := c.Describe(c.Chosen()).Store()
	if err != nil {
		t.Fatal(err)
	}
	got := store.(fakeStore).config
	if got.Mode != "classic" || got.ClusterID == "" || got.TLS.ClientAuth != tls.RequireAndVerifyClientCert ||
		!slices.Equal(got.Controllers, []backend.Peer{{ID: 9, Addr: "c:2", Listen: ":2"}}) {
		t.Errorf("got %+v", got)
	}

	for variable, want := range map[string]string{
		"KCTL_TLS_CA_FILE=" + files.Key:            "KCTL_TLS_CA_FILE: " + files.Key + " holds no certificate",
		"KCTL_TLS_KEY_FILE=" + testcert.New(t).Key: "are not a certificate and its key",
		"KCTL_TLS_CERT_FILE=absent":                "no such file",
	} {
		refused(t, load(t, input(t, "a.yaml", text, variable)).CheckStore(), want)
	}
}
