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
	"github.com/kctl/kctl/backend/internal/rig"
	"github.com/kctl/kctl/internal/ports"
)

// serveMember runs a lone member in this process until stop, which waits for it.
func serveMember(t *testing.T, retention time.Duration) (etcd *clientv3.Client, stop func()) {
	var pool ports.Pool
	t.Cleanup(func() { pool.Close() })
	taken, err := pool.Take(2)
	must(t, err)
	s, err := Driver().Configure(backend.Config{ClusterID: "a", Members: []backend.StoreMember{{Dir: t.TempDir(), Ports: taken}}})
	must(t, err)
	processes, err := s.Processes()
	must(t, err)
	var spec memberSpec
	must(t, json.Unmarshal([]byte(processes[0].Args[0]), &spec))
	spec.Retention = retention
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
	must(t, s.Ready(rig.Context(t)))
	return connect(t, clientv3.Config{Endpoints: []string{spec.Client}}), func() {
		cancel()
		await(t, stopped, "the member to stop")
	}
}

func awaitCompaction(t *testing.T, etcd *clientv3.Client) {
	rig.Eventually(t, func() error {
		if _, err := etcd.Get(t.Context(), "k", clientv3.WithRev(1)); !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("reading the first revision gives %w", err)
		}
		return nil
	})
}

func TestLocalMemberCompactsAndStopsDespiteAnOpenWatch(t *testing.T) {
	t.Parallel()
	etcd, stop := serveMember(t, time.Second)
	defer stop()
	<-etcd.Watch(t.Context(), "k", clientv3.WithCreatedNotify())
	awaitCompaction(t, etcd)
}

func TestLocalMemberCompactsAfterABurstWithoutWaitingForItsTimer(t *testing.T) {
	t.Parallel()
	etcd, stop := serveMember(t, time.Hour)
	defer stop()
	value := strings.Repeat("v", 1<<20)
	for range 2 * leastHistoryBytes / len(value) {
		_, err := etcd.Put(t.Context(), "k", value)
		must(t, err)
	}
	awaitCompaction(t, etcd)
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
		"there is little history": {history{revision: 50, compacted: 10, bytes: 120 * mib}, false, 100 * mib},
		"a compaction has begun":  {history{revision: 50, compacted: 49, bytes: 130 * mib}, false, 130 * mib},
		"a compaction frees room": {history{revision: 50, compacted: 10, bytes: 90 * mib}, false, 90 * mib},
	} {
		if got, due := c.now.after(before); due != c.due || got.least != c.wantLeast {
			t.Errorf("%s: got %+v, due %t", name, got, due)
		}
	}
}
