package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/testcluster"
	"github.com/kctl/kctl/internal/host"
)

// serveMember runs a lone member in this process until stop, which waits for it.
func serveMember(t *testing.T, tune func(*tuning)) (s backend.Store, spec memberSpec, etcd *clientv3.Client, stop func()) {
	var pool host.Loopback
	t.Cleanup(func() { pool.Close() })
	taken, err := pool.Ports(2)
	must(t, err)
	s, err = Driver().Configure(backend.Config{ClusterID: "a", Members: []backend.StoreMember{{Dir: t.TempDir(), Ports: taken}}})
	must(t, err)
	processes, err := s.Processes()
	must(t, err)
	must(t, json.Unmarshal([]byte(processes[0].Args[0]), &spec))
	tune(&spec.tuning)
	arg, err := json.Marshal(spec)
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := (driver{}).Serve(ctx, []string{string(arg)}, slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-stopped })
	must(t, s.Ready(testcluster.Context(t)))
	return s, spec, connect(t, clientv3.Config{Endpoints: []string{spec.Client}}), func() {
		cancel()
		await(t, stopped, "the member to stop")
	}
}

func awaitCompaction(t *testing.T, etcd *clientv3.Client, meanwhile func()) {
	testcluster.Eventually(t, func() error {
		meanwhile()
		if _, err := etcd.Get(t.Context(), "k", clientv3.WithRev(1)); !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("reading the first revision gives %w", err)
		}
		return nil
	})
}

func TestLocalMemberCompactsAndStopsDespiteAnOpenWatch(t *testing.T) {
	t.Parallel()
	_, _, etcd, stop := serveMember(t, func(t *tuning) { t.Retention = time.Second })
	defer stop()
	<-etcd.Watch(t.Context(), "k", clientv3.WithCreatedNotify())
	awaitCompaction(t, etcd, func() {})
}

func TestLocalMemberCompactsAfterABurstWithoutWaitingForItsTimer(t *testing.T) {
	t.Parallel()
	_, _, etcd, stop := serveMember(t, func(t *tuning) { t.Retention = time.Hour })
	defer stop()
	value := strings.Repeat("v", 1<<20)
	for range 3 * leastHistoryBytes / 2 / len(value) {
		_, err := etcd.Put(t.Context(), "k", value)
		must(t, err)
	}
	awaitCompaction(t, etcd, func() {})
	reply, err := etcd.Get(t.Context(), "k")
	must(t, err)
	if len(reply.Kvs) != 1 || string(reply.Kvs[0].Value) != value {
		t.Error("the newest value is gone")
	}
}

func TestCompactionWaitsForALullAndForEnoughHistory(t *testing.T) {
	const mib = 1 << 20
	before := history{revision: 50, compacted: 10, least: 100 * mib}
	for name, c := range map[string]struct {
		now       history
		due       bool
		wantLeast int64
	}{
		"a burst has ended":       {history{revision: 50, compacted: 10, bytes: 130 * mib}, true, 100 * mib},
		"a burst goes on":         {history{revision: 51, compacted: 10, bytes: 300 * mib}, false, 100 * mib},
		"a burst never ends":      {history{revision: 51, compacted: 10, bytes: 700 * mib}, true, 100 * mib},
		"a burst creates keys":    {history{revision: 51, compacted: 10, bytes: 700 * mib, keys: 3_000_000}, false, 100 * mib},
		"there is little history": {history{revision: 50, compacted: 10, bytes: 120 * mib}, false, 100 * mib},
		"a compaction has ended":  {history{revision: 50, compacted: 49, bytes: 130 * mib}, false, 130 * mib},
		"a compaction frees room": {history{revision: 50, compacted: 10, bytes: 90 * mib}, false, 90 * mib},
	} {
		keys := c.now.keys
		if got, due := c.now.after(before, func() int64 { return keys }); due != c.due || got.least != c.wantLeast {
			t.Errorf("%s: got %+v, due %t", name, got, due)
		}
	}
}

func TestHistoryLevelsOffUnderWritesThatNeverPause(t *testing.T) {
	const liveKeys, live, perLook, bound = 800, 800 * partitionBytes, 1 << 20, 24 << 20
	// The faster the writes, the more of them land while a compaction runs.
	for _, share := range []float64{0, 0.3, 0.7} {
		h := history{bytes: live, least: live}
		for now := h; now.revision < 10_000; {
			now.revision, now.bytes = now.revision+1, now.bytes+perLook
			var due bool
			if h, due = now.after(h, func() int64 { return liveKeys }); due {
				now.compacted, now.bytes = now.revision, live+int64(share*float64(now.bytes))-perLook
			}
			if now.bytes > bound {
				t.Fatalf("with %v of the history written during each compaction, it reached %d MiB", share, now.bytes>>20)
			}
		}
	}
}

func TestLocalMemberShedsDeletedKeysThoughTheWritesNeverPause(t *testing.T) {
	t.Parallel()
	_, _, etcd, stop := serveMember(t, func(t *tuning) { t.Retention = time.Hour })
	defer stop()
	ctx, created := testcluster.Context(t), 0
	churn := func(bytes int) {
		created++
		put := clientv3.OpPut(fmt.Sprint(created), strings.Repeat("v", bytes))
		_, err := etcd.Txn(ctx).Then(put, clientv3.OpDelete(fmt.Sprint(created-1))).Commit()
		must(t, err)
	}
	for range 24 {
		churn(1 << 20)
	}
	awaitCompaction(t, etcd, func() { churn(1) })
}
