package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/nats"
	"github.com/kctl/kctl/backend/postgres"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/harness/targets"
	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
	"github.com/kctl/kctl/internal/testing/testcert"
)

// drivers returns the backends that main has.
func drivers() []backend.Driver {
	return []backend.Driver{zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver(), postgres.Driver(), nats.Driver()}
}

func TestEverySampleFileLoadsAndItsBackendAcceptsIt(t *testing.T) {
	files, _ := filepath.Glob("../../configs/*")
	if len(files) == 0 {
		t.Fatal("there are no sample files")
	}
	certs := testcert.New(t)

	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			// The sample about distance and the scenarios get an emulated network, where TLS is refused.
			if !strings.Contains(file, "distance") && !strings.Contains(file, "scenario-") {
				t.Setenv("KCTL_TLS_CA_FILE", certs.CA)
				t.Setenv("KCTL_TLS_CERT_FILE", certs.Cert)
				t.Setenv("KCTL_TLS_KEY_FILE", certs.Key)
			}
			checkSample(t, file)
		})
	}
}

func checkSample(t *testing.T, file string) {
	t.Helper()
	cfg, err := config.Load(inputForSample(file))
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range cfg.Nodes {
		if _, err := cfg.ForNode(n.ID); err != nil {
			t.Error(err)
		}
	}

	// A store cannot be configured without a controller.
	if len(cfg.Nodes) == 0 {
		cfg.Nodes = []spec.Node{{Roles: []spec.Role{spec.RoleController}}}
	}
	store, err := cfg.Describe(cfg.Chosen()).Store()
	if err != nil {
		t.Fatal(err)
	}
	external := store.Report().External
	if external != strings.Contains(file, "external") {
		t.Errorf("external is %v", external)
	}

	if _, err := targets.Choose(cfg); err != nil {
		t.Error(err)
	}
}

// inputForSample names a sample as a user would: a scenario as an argument of a bench, and any other with -c.
func inputForSample(file string) config.Input {
	in := config.Input{Drivers: drivers()}
	if strings.Contains(file, "scenario-") {
		in.Flags = map[string]config.Flag{"bench.scenarios": {Value: file}, "network.preset": {Value: "zones"}}
	} else {
		in.File = file
	}
	return in
}
