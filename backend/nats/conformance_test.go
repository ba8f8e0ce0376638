package nats

import (
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/backend/kv/kvtest"
	"github.com/kctl/kctl/internal/testing/need"
)

func TestMain(m *testing.M) { backendtest.Main(m, Driver()) }

func TestConformance(t *testing.T) {
	need.Slow(t)
	t.Parallel()
	// Snapshots are frequent enough that a standby that falls behind needs one.
	backendtest.Run(t, Driver(), backendtest.WithOptions(backend.Options{"snapshot_bytes": "1048576"}))
}

func TestTheStoreKeepsItsPromises(t *testing.T) {
	t.Parallel()
	kvtest.Run(t, spec(), nil)
}
