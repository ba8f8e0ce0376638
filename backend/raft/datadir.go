package raft

import (
	"context"
	"encoding/binary"
	"errors"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/internal/sealed"
)

// bootstrapIndex is the index of the entry that every log begins with, which lists the voters.
const bootstrapIndex = 1

// A dataDir is the directory of one voter's files.
type dataDir string

func (d dataDir) logPath() string       { return filepath.Join(string(d), "log.db") }
func (d dataDir) snapshotsPath() string { return filepath.Join(string(d), "snapshots") }

// markPath is the file of the sync mark: an index that the log is known to reach. Bolt has no checksums on its pages,
// and a damaged page number can lead to an older copy of the log's end, which would pass every other check.
func (d dataDir) markPath() string { return filepath.Join(string(d), "synced") }

func encodeIndex(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

func configuration(voters []int32) hraft.Configuration {
	var c hraft.Configuration
	for _, voter := range voters {
		id := serverID(voter)
		c.Servers = append(c.Servers, hraft.Server{ID: id, Address: hraft.ServerAddress(id)})
	}
	return c
}

// Format implements quorum.Protocol. Every voter writes the same first entry, so that none has to start first.
func (p *protocol) Format(dir string, voter int32) error {
	d := dataDir(dir)
	if err := sealed.Write(d.markPath(), encodeIndex(0)); err != nil {
		return err
	}

	lifetime, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	log, err := d.openStore(lifetime, stop, &diskWatch{limit: p.settings.FailureTimeout})
	if err != nil {
		return err
	}
	config := p.raftConfig(voter, hclog.NewNullLogger())
	voters := configuration(p.settings.Voters())
	err = hraft.BootstrapCluster(config, log, log, hraft.NewDiscardSnapshotStore(), nil, voters)
	return errors.Join(err, log.Close())
}

// Upgrade implements quorum.Protocol. Format 1 had no sync mark, and recorded where the log
// ended only after a clean stop.
func (p *protocol) Upgrade(dir string) error {
	d := dataDir(dir)
	log, err := d.readLog()
	if err != nil {
		return err
	}
	if err := d.checkReaches(log, log.closedAt); err != nil {
		return err
	}
	return sealed.Write(d.markPath(), encodeIndex(log.last))
}
