package local

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/version"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/etcd/internal/client"
	"github.com/kctl/kctl/backend/internal/modes"
)

const (
	// partitionBytes is about what one revision of a partition takes in the database.
	partitionBytes = 200

	// retention is for etcd's periodic compaction, which takes the revisions that are too few for
	// [compactBetweenBursts].
	retention = 5 * time.Minute
	// compactionBatch is five times etcd's default, at which compaction barely outruns large txns.
	compactionBatch = 5000
)

// A tuning is what all the members are started with.
type tuning struct {
	Election        time.Duration // the election timeout
	MaxTxnOps       int
	MaxRequestBytes int
	QuotaBytes      int64
	Retention       time.Duration
	// RaftEntries is both how often a member snapshots and how many entries it keeps in memory.
	RaftEntries uint64
	GCPercent   int
}

func (t tuning) heartbeat() time.Duration { return t.Election / 10 }

func tune(c backend.Config, s modes.Settings, leaseTTL time.Duration) tuning {
	// This is generous, since a quota reserves no disk.
	defaultQuota := 4<<30 + 2*databaseBytes(c.Keys, s)
	return tuning{
		// etcd grants no lease under 1.5 election timeouts.
		Election:        min(leaseTTL/2, 5*time.Second),
		MaxTxnOps:       max(s.MostOps()+1, client.StockTxnOps), // One more op moves the tail.
		MaxRequestBytes: s.Limits.Bytes + client.RequestSlack,
		QuotaBytes:      cmp.Or(int64(c.Options.Int(client.QuotaKey)), defaultQuota),
		Retention:       retention,
		RaftEntries:     raftEntries(s),
		GCPercent:       gcPercent(s),
	}
}

// raftEntries is lower for larger txns, because etcd counts entries, not bytes, and its defaults assume small ones.
func raftEntries(s modes.Settings) uint64 {
	switch {
	case s.Mode == modes.LogMode:
		return 200
	case s.Limits.Ops > client.StockTxnOps:
		return 1000
	default:
		return 10_000
	}
}

// gcPercent is higher with a key for each partition. etcd's index has several pointers for each key,
// and at Go's default of 100, marking them takes a third of the time.
func gcPercent(s modes.Settings) int {
	if s.Mode == modes.LogMode {
		return 100
	}
	return 300
}

// databaseBytes estimates one member's database: the live data, and the revisions that await compaction.
func databaseBytes(keys int, s modes.Settings) int64 {
	const revisionsPerKey = 5
	if s.Mode == modes.LogMode {
		return 2 * s.LogBytes(keys)
	}
	return int64(keys) * partitionBytes * revisionsPerKey
}

// Report adds the members' settings to r, and what they need of the machine.
func (c *Cluster) Report(r *backend.Report) {
	t := c.tuning
	t.advise(r)
	maps.Copy(r.Settings, map[string]string{
		"version":           version.Version,
		"members":           strconv.Itoa(len(c.config.Members)),
		"fsync":             "true",
		"election_timeout":  t.Election.String(),
		"heartbeat":         t.heartbeat().String(),
		"max_txn_ops":       strconv.Itoa(t.MaxTxnOps),
		"max_request_bytes": strconv.Itoa(t.MaxRequestBytes),
		client.QuotaKey:     strconv.FormatInt(t.QuotaBytes, 10),
		"compaction":        "after each burst of writes, and periodic, " + t.Retention.String(),
		"compaction_batch":  strconv.Itoa(compactionBatch),
		"gc_percent":        strconv.Itoa(t.GCPercent),
		"snapshot_count":    strconv.FormatUint(t.RaftEntries, 10),
	})

	caveat := backend.Caveat{Text: "This etcd compacts only between bursts of writes, as no stock one does."}
	r.Caveats = append(r.Caveats, caveat)

	members := int64(len(c.config.Members))
	r.MemoryBytes = members * c.memberMemoryBytes()
	r.DiskBytes = members * c.memberDiskBytes()
}

// memberMemoryBytes allows for the database, which a member maps, and for its index of every key on the heap.
func (c *Cluster) memberMemoryBytes() int64 {
	const (
		idleBytes        = 64 << 20
		indexBytesPerKey = 1200
	)
	database := databaseBytes(c.config.Keys, c.settings)
	heap := int64(c.config.Keys) * indexBytesPerKey
	if c.settings.Mode == modes.LogMode {
		heap = database / 2
	}
	return idleBytes + database + heap
}

func (c *Cluster) memberDiskBytes() int64 {
	// A member keeps five WAL files and preallocates a sixth.
	const walBytes = 6 * 64 << 20
	return walBytes + 2*databaseBytes(c.config.Keys, c.settings)
}
