package local

import (
	"context"
	"errors"
	"log/slog"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/kctl/kctl/internal/wait"
)

const (
	// leastGrowthBytes is the least by which the database must grow between compactions. A compaction walks
	// every key, so a large database waits longer, until it has grown in proportion to its data.
	leastGrowthBytes = 8 << 20
	// overdueGrowthBytes of old revisions, on top of three times the data, are compacted even if the writes never
	// pause. Deleted keys stay in the index until then, and take several times as much on the heap.
	overdueGrowthBytes = 16 << 20
)

// compactBetweenBursts has the leader compact when a burst of writes has ended. On a timer alone, a
// compaction lands in the middle of a burst, and old revisions pile up with the speed of the machine.
func compactBetweenBursts(ctx context.Context, server *etcdserver.EtcdServer, log *slog.Logger) {
	countLiveKeys := func() int64 { return countKeys(ctx, server) }
	last := takeSample(server)
	last.dataBytes = last.bytes

	for wait.For(ctx, last.quietPeriod()) {
		if isCompacting(server) {
			continue
		}
		var due bool
		last, due = takeSample(server).following(last, countLiveKeys)
		if !due || server.Leader() != server.MemberID() {
			continue
		}

		_, err := server.Compact(ctx, &pb.CompactionRequest{Revision: last.revision})
		if err != nil && ctx.Err() == nil && !errors.Is(err, mvcc.ErrCompacted) {
			log.Warn("cannot compact etcd's history; trying again", "error", err)
			wait.For(ctx, time.Second)
		}
	}
}

// A sample is a member's database at one moment.
type sample struct {
	revision  int64
	compacted int64 // the revision of the last compaction
	bytes     int64 // in use

	// These two are carried from one sample to the next.
	dataBytes int64 // the least of bytes since the last compaction, which stands for the size of the live data
	liveKeys  int64 // when they were last counted since that compaction
}

func takeSample(server *etcdserver.EtcdServer) sample {
	return sample{
		revision:  server.KV().Rev(),
		compacted: server.KV().FirstRev(),
		bytes:     server.Backend().SizeInUse(),
	}
}

// following returns s with what it carries over from the previous sample, and says whether to compact.
func (s sample) following(previous sample, countLiveKeys func() int64) (_ sample, due bool) {
	switch {
	case s.compacted == previous.compacted:
		s.dataBytes = min(s.bytes, previous.dataBytes)
		s.liveKeys = previous.liveKeys
	case previous.overdue() && s.bytes < previous.bytes*3/4:
		// A compaction has ended amid writes, and has freed room. What was written during it is no sign
		// of more live data. If it counted as such, the bound would rise with each compaction.
		s.dataBytes = min(s.bytes, previous.dataBytes)
	default:
		s.dataBytes = s.bytes
	}

	writesHavePaused := s.revision == previous.revision
	if writesHavePaused {
		hasGrown := s.bytes-s.dataBytes >= max(s.dataBytes/4, leastGrowthBytes)
		return s, hasGrown && s.revision > s.compacted
	}
	if s.overdue() {
		// A burst that creates topics grows the database too, but leaves no old revisions to compact.
		s.liveKeys = countLiveKeys()
	}
	return s, s.overdue()
}

// overdue says whether the database is too large to wait for a pause in the writes.
func (s sample) overdue() bool {
	liveBytes := max(s.dataBytes, s.liveKeys*partitionBytes)
	return s.bytes >= 4*liveBytes+overdueGrowthBytes
}

// quietPeriod is how long without a write ends a burst. It grows with the data,
// because a large database stalls for longer within a burst.
func (s sample) quietPeriod() time.Duration {
	dataMiB := time.Duration(s.dataBytes >> 20)
	return min(100*time.Millisecond+dataMiB*time.Millisecond, 400*time.Millisecond)
}

// countKeys returns 0 if the keys cannot be counted.
func countKeys(ctx context.Context, server *etcdserver.EtcdServer) int64 {
	all, err := server.KV().Range(ctx, []byte{0}, []byte{}, mvcc.RangeOptions{CountOnly: true})
	if err != nil {
		return 0
	}
	return int64(all.Count)
}

func isCompacting(server *etcdserver.EtcdServer) bool {
	tx := server.Backend().ReadTx()
	tx.RLock()
	defer tx.RUnlock()
	scheduled, _ := mvcc.UnsafeReadScheduledCompact(tx)
	finished, _ := mvcc.UnsafeReadFinishedCompact(tx)
	return finished < scheduled
}
