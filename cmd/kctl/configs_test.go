package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/testcert"
)

func drivers() []backend.Driver {
	return []backend.Driver{zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver()}
}

func TestEverySampleFileLoadsAndItsBackendAcceptsIt(t *testing.T) {
	files, _ := filepath.Glob("../../configs/*")
	if len(files) == 0 {
		t.Fatal("there are no sample files")
	}
	certs := testcert.New(t)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			in := config.Input{File: file, Drivers: drivers()}
			if strings.Contains(file, "scenario-") {
				in.File, in.Flags = "", map[string]config.Flag{"bench.scenarios": {Value: file}}
			}
			if !strings.Contains(file, "distance") { // an emulated network has no TLS
				t.Setenv("KCTL_TLS_CA_FILE", certs.CA)
				t.Setenv("KCTL_TLS_CERT_FILE", certs.Cert)
				t.Setenv("KCTL_TLS_KEY_FILE", certs.Key)
			}
			cfg, err := config.Load(in)
			if err != nil {
				t.Fatal(err)
			}
			for _, n := range cfg.Nodes {
				if _, err := cfg.ForNode(n.ID); err != nil {
					t.Error(err)
				}
			}
			if len(cfg.Nodes) == 0 {
				cfg.Nodes = []spec.Node{{Roles: []spec.Role{spec.RoleController}}}
			}
			store, err := cfg.Describe(cfg.Chosen()).Store()
			if err != nil {
				t.Fatal(err)
			}
			if external := store.Report().External; external != strings.Contains(file, "external") {
				t.Errorf("external is %v", external)
			}
			if _, err := targets.Choose(cfg); err != nil {
				t.Error(err)
			}
		})
	}
}
