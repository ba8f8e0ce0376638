package own_test

import (
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd"
	"github.com/kctl/kctl/backend/kraft"
	"github.com/kctl/kctl/backend/nats"
	"github.com/kctl/kctl/backend/postgres"
	"github.com/kctl/kctl/backend/raft"
	"github.com/kctl/kctl/backend/zk"
	"github.com/kctl/kctl/internal/testing/kctltest"
)

func drivers() []backend.Driver {
	return []backend.Driver{zk.Driver(), etcd.Driver(), raft.Driver(), kraft.Driver(), postgres.Driver(), nats.Driver()}
}

func TestMain(m *testing.M) { kctltest.Main(m, drivers()...) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
