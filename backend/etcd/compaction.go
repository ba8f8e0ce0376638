package etcd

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
	// A compaction walks every key, so it waits for history in proportion to the data.
	leastHistoryBytes = 8 << 20
	// mostHistoryBytes, on top of three times the data, is compacted even if the writes never pause.
	mostHistoryBytes = 256 << 20
)

// A history is a member's database at one moment.
type history struct {
	revision, compacted int64
	bytes               int64 // in use
	least               int64 // of bytes, since the last compaction began
}

// after returns h with what it inherits from the moment before, and says whether to compact.
func (h history) after(before history) (_ history, due bool) {
	if h.least = h.bytes; h.compacted == before.compacted {
		h.least = min(h.bytes, before.least)
	}
	grown, resting := h.bytes-h.least, h.revision == before.revision
	due = resting && grown >= max(h.least/4, leastHistoryBytes) || grown >= 3*h.least+mostHistoryBytes
	return h, due && h.revision > h.compacted
}

// lull is how long without a write ends a burst. A large database stalls for longer within one.
func (h history) lull() time.Duration {
	return min(100*time.Millisecond+time.Duration(h.least>>20)*time.Millisecond, 400*time.Millisecond)
}

// compactBetweenBursts has the leader compact when a burst of writes has ended. On a timer alone, a
// compaction lands in the middle of a burst, and history grows with the speed of the machine.
func compactBetweenBursts(ctx context.Context, server *etcdserver.EtcdServer, log *slog.Logger) {
	look := func() history {
		return history{revision: server.KV().Rev(), compacted: server.KV().FirstRev(), bytes: server.Backend().SizeInUse()}
	}
	last := look()
	last.least = last.bytes
	for wait.For(ctx, last.lull()) {
		var due bool
		if last, due = look().after(last); !due || server.Leader() != server.MemberID() {
			continue
		}
		_, err := server.Compact(ctx, &pb.CompactionRequest{Revision: last.revision})
		if err != nil && ctx.Err() == nil && !errors.Is(err, mvcc.ErrCompacted) {
			log.Warn("cannot compact etcd's history; trying again", "error", err)
			wait.For(ctx, time.Second)
		}
	}
}
