package raft

import (
	"context"
	"errors"
	"path/filepath"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/seat"
)

// dataFormat covers all that is in the directory: the identity, log entries and snapshots.
const dataFormat = 1

// A dataDir is the directory of one voter's files.
type dataDir string

func dataDirOf(n backend.Node) dataDir { return dataDir(filepath.Join(n.Dir, "raft")) }

func (d dataDir) logPath() string       { return filepath.Join(string(d), "log.db") }
func (d dataDir) snapshotsPath() string { return filepath.Join(string(d), "snapshots") }

func configuration(id seat.Identity) hraft.Configuration {
	var c hraft.Configuration
	for _, voter := range id.Voters {
		c.Servers = append(c.Servers, hraft.Server{ID: serverID(voter), Address: hraft.ServerAddress(serverID(voter))})
	}
	return c
}

// bootstrap has every voter write the same first entry, so that none has to start first.
func (d dataDir) bootstrap(id seat.Identity, config *hraft.Config) error {
	db, err := openBolt(d.logPath(), false)
	if err != nil {
		return err
	}
	life, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	log := &checkedStore{db, d.logPath(), life, stop}
	return errors.Join(hraft.BootstrapCluster(config, log, log, hraft.NewDiscardSnapshotStore(), nil, configuration(id)), db.Close())
}
