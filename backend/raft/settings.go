package raft

import (
	"cmp"
	"maps"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/quorum"
	"github.com/kctl/kctl/backend/internal/snapshots"
)

const (
	optMaxAppendEntries     = "max_append_entries"
	defaultMaxAppendEntries = 16

	// recentEntries is how many entries stay in the cache, and in the log behind a snapshot.
	// The library counts entries, and its default of 10,240 would be 5 GiB of full chunks.
	recentEntries = 64
	// maxRPCsInFlight turns off the library's pipeline, which sends one request for each
	// trigger and leaves the rest of a burst to wait for commitTimeout.
	maxRPCsInFlight = 1
	// commitTimeout is the library's default. Standbys do not wait for it: see term.announceCommits.
	commitTimeout = 50 * time.Millisecond
	rpcTimeout    = 10 * time.Second
	poolSize      = 3
)

func options() []backend.Option {
	maxAppendEntries := backend.Option{
		Key:     optMaxAppendEntries,
		Kind:    backend.Int,
		Default: strconv.Itoa(defaultMaxAppendEntries),
		Help:    "most log entries, of up to 512 KiB each, in one disk write or one request to a follower",
	}
	return []backend.Option{snapshots.Option(), maxAppendEntries}
}

// protocol implements quorum.Protocol.
type protocol struct {
	settings         *quorum.Settings
	maxAppendEntries int
}

func newProtocol(c backend.Config) (*protocol, error) {
	settings, err := quorum.Configure("raft", c)
	if err != nil {
		return nil, err
	}
	maxAppendEntries, err := quorum.IntOption(c.Options, optMaxAppendEntries, defaultMaxAppendEntries, 1024)
	if err != nil {
		return nil, err
	}
	return &protocol{settings: settings, maxAppendEntries: maxAppendEntries}, nil
}

// raftTimeout is raft's heartbeat, election and lease timeout. A follower checks for the leader's silence
// every one to two timeouts, and a majority must have noticed it, so an election typically starts after two.
func (p *protocol) raftTimeout() time.Duration { return p.settings.FailureTimeout / 2 }

func (p *protocol) raftConfig(id int32, log hclog.Logger) *hraft.Config {
	c := hraft.DefaultConfig()
	c.LocalID = serverID(id)
	c.Logger = log
	c.HeartbeatTimeout = p.raftTimeout()
	c.ElectionTimeout = p.raftTimeout()
	c.LeaderLeaseTimeout = p.raftTimeout()
	c.CommitTimeout = commitTimeout
	c.MaxAppendEntries = p.maxAppendEntries
	c.BatchApplyCh = true
	c.TrailingLogs = recentEntries
	// The library would count entries. The state machine counts bytes, and asks for snapshots itself.
	c.SnapshotThreshold = 1 << 62
	// The voter loads its snapshot itself, since the library would hide why one did not load.
	c.NoSnapshotRestoreOnStart = true
	c.NoLegacyTelemetry = true
	return c
}

// serverID also serves as a voter's raft address, so that real addresses are never stored and may change.
func serverID(id int32) hraft.ServerID { return hraft.ServerID(strconv.Itoa(int(id))) }

// Report implements quorum.Protocol.
func (p *protocol) Report() backend.Report {
	const (
		recentBytes = recentEntries * backend.MaxChunkBytes
		boltSlack   = 16 << 20 // Bolt's file grows in steps of this size.
	)
	r := p.settings.BaseReport(quorum.LogFootprint{TrailingBytes: recentBytes + boltSlack, CachedBytes: recentBytes})

	timeout := p.raftTimeout().String()
	r.Timers = map[string]string{"HeartbeatTimeout": timeout, "ElectionTimeout": timeout, "LeaderLeaseTimeout": timeout}
	r.Rollout = []backend.RolloutStep{{
		Where: "every voter of a program of your own, in hashicorp/raft's Config",
		Keys:  []string{"HeartbeatTimeout", "ElectionTimeout", "LeaderLeaseTimeout"},
		Note: "kctl sets these by itself. Change all voters together, " +
			"since a leader paces its heartbeats by its own HeartbeatTimeout.",
	}}
	maps.Copy(r.Settings, map[string]string{
		"raft_version":         moduleVersion("github.com/hashicorp/raft"),
		"raft_boltdb_version":  moduleVersion("github.com/hashicorp/raft-boltdb/v2"),
		"bbolt_version":        moduleVersion("go.etcd.io/bbolt"),
		"freelist_sync":        "false",
		"heartbeat_timeout":    timeout,
		"election_timeout":     timeout,
		"leader_lease_timeout": timeout,
		"commit_timeout":       commitTimeout.String(),
		"max_rpcs_in_flight":   strconv.Itoa(maxRPCsInFlight),
		"trailing_logs":        strconv.Itoa(recentEntries),
		"log_cache_entries":    strconv.Itoa(recentEntries),
		optMaxAppendEntries:    strconv.Itoa(p.maxAppendEntries),
	})
	return r
}

func moduleVersion(path string) string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	for _, m := range info.Deps {
		if m.Path == path {
			return cmp.Or(m.Replace, m).Version
		}
	}
	return "unknown"
}
