package postgres

import (
	"strconv"
	"testing"
	"time"

	"github.com/kctl/kctl/backend"
)

func TestOnlyRowsThatAreRewrittenAtOnceGetALargeWAL(t *testing.T) {
	walMB := func(mode string) int {
		store, err := Driver().Configure(backend.Config{Mode: mode, Keys: 1_000_000, FailureTimeout: time.Second})
		must(t, err)
		size, err := strconv.Atoi(store.Report().Settings["max_wal_size_mb"])
		must(t, err)
		return size
	}
	if log, batched := walMB("log"), walMB("batched"); log != 256 || batched < 700 {
		t.Errorf("a million keys get a WAL of %d MB as a log, and %d MB batched", log, batched)
	}
}
