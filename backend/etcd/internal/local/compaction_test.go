package local

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kctl/kctl/backend/internal/testcluster"
)

const mib = 1 << 20

// checkCompacted returns nil once the first revision can no longer be read.
func (m *testMember) checkCompacted(t *testing.T) error {
	_, err := m.etcd.Get(t.Context(), "k", clientv3.WithRev(1))
	if !errors.Is(err, rpctypes.ErrCompacted) {
		return fmt.Errorf("reading the first revision gives %w", err)
	}
	return nil
}

func withoutPeriodicCompaction(t *tuning) { t.Retention = time.Hour }

func TestLocalMemberCompactsAndStopsDespiteAnOpenWatch(t *testing.T) {
	t.Parallel()
	m := startMember(t, func(t *tuning) { t.Retention = time.Second })
	defer m.stop(t)

	<-m.etcd.Watch(t.Context(), "k", clientv3.WithCreatedNotify())
	testcluster.Eventually(t, func() error { return m.checkCompacted(t) })
}

func TestLocalMemberCompactsAfterABurstWithoutWaitingForItsTimer(t *testing.T) {
	t.Parallel()
	m := startMember(t, withoutPeriodicCompaction)
	defer m.stop(t)

	value := strings.Repeat("v", mib)
	for range 3 * leastGrowthBytes / 2 / mib {
		m.put(t, "k", value)
	}
	testcluster.Eventually(t, func() error { return m.checkCompacted(t) })

	reply, err := m.etcd.Get(t.Context(), "k")
	must(t, err)
	if len(reply.Kvs) != 1 || string(reply.Kvs[0].Value) != value {
		t.Error("the newest value is gone")
	}
}

func TestLocalMemberShedsDeletedKeysThoughTheWritesNeverPause(t *testing.T) {
	t.Parallel()
	m := startMember(t, withoutPeriodicCompaction)
	defer m.stop(t)

	ctx := testcluster.Context(t)
	created := 0
	replaceKey := func(valueBytes int) {
		created++
		put := clientv3.OpPut(fmt.Sprint(created), strings.Repeat("v", valueBytes))
		_, err := m.etcd.Txn(ctx).Then(put, clientv3.OpDelete(fmt.Sprint(created-1))).Commit()
		must(t, err)
	}
	for range 24 {
		replaceKey(mib)
	}
	testcluster.Eventually(t, func() error {
		replaceKey(1)
		return m.checkCompacted(t)
	})
}

func TestCompactionWaitsForAPauseAndForEnoughOldRevisions(t *testing.T) {
	previous := sample{revision: 50, compacted: 10, dataBytes: 100 * mib}
	cases := map[string]struct {
		now       sample
		liveKeys  int64
		due       bool
		dataBytes int64
	}{
		"a burst has ended": {
			now: sample{revision: 50, compacted: 10, bytes: 130 * mib},
			due: true, dataBytes: 100 * mib,
		},
		"a burst goes on": {
			now: sample{revision: 51, compacted: 10, bytes: 300 * mib},
			due: false, dataBytes: 100 * mib,
		},
		"a burst never ends": {
			now: sample{revision: 51, compacted: 10, bytes: 700 * mib},
			due: true, dataBytes: 100 * mib,
		},
		"a burst creates keys": {
			now: sample{revision: 51, compacted: 10, bytes: 700 * mib}, liveKeys: 3_000_000,
			due: false, dataBytes: 100 * mib,
		},
		"there are few old revisions": {
			now: sample{revision: 50, compacted: 10, bytes: 120 * mib},
			due: false, dataBytes: 100 * mib,
		},
		"a compaction has ended": {
			now: sample{revision: 50, compacted: 49, bytes: 130 * mib},
			due: false, dataBytes: 130 * mib,
		},
		"a compaction frees room": {
			now: sample{revision: 50, compacted: 10, bytes: 90 * mib},
			due: false, dataBytes: 90 * mib,
		},
	}
	for name, c := range cases {
		got, due := c.now.following(previous, func() int64 { return c.liveKeys })
		if due != c.due || got.dataBytes != c.dataBytes {
			t.Errorf("%s: got %+v, due %t", name, got, due)
		}
	}
}

func TestDatabaseLevelsOffUnderWritesThatNeverPause(t *testing.T) {
	const (
		liveKeys       = 800
		liveBytes      = liveKeys * partitionBytes
		bytesPerSample = mib
		bound          = 24 * mib
	)
	countLiveKeys := func() int64 { return liveKeys }

	// The faster the writes, the larger the share of the database that is written while a compaction runs.
	for _, share := range []float64{0, 0.3, 0.7} {
		database := sample{bytes: liveBytes, dataBytes: liveBytes}
		last := database
		for database.revision < 10_000 {
			database.revision++
			database.bytes += bytesPerSample

			var due bool
			last, due = database.following(last, countLiveKeys)
			if due {
				database.compacted = database.revision
				database.bytes = liveBytes + int64(share*float64(database.bytes)) - bytesPerSample
			}
			if database.bytes > bound {
				t.Fatalf("with a share of %v written during each compaction, it reached %d MiB", share, database.bytes/mib)
			}
		}
	}
}
