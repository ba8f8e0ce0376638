package raft

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend/internal/quorum"
)

// restoreSnapshot loads the newest snapshot, if there is one, and checks that the log carries on from it.
// logStart is the log's first index, or 0 if the log is empty.
func (d dataDir) restoreSnapshot(voters []int32, store *hraft.FileSnapshotStore, logStart uint64, into *fsm) error {
	name, index, err := d.newestSnapshot()
	if err != nil {
		return err
	}
	hasGap := logStart > index+1
	hasNothing := logStart == 0 && name == ""
	if hasGap || hasNothing {
		cause := fmt.Errorf("its snapshots reach entry %d, but its log starts at %d", index, logStart)
		return quorum.Damaged(string(d), cause)
	}
	if name == "" {
		return nil
	}

	path := filepath.Join(d.snapshotsPath(), name)
	meta, body, err := store.Open(name)
	if err != nil {
		return quorum.Damaged(path, err)
	}
	defer body.Close()
	if err := checkSnapshotMeta(path, meta, voters); err != nil {
		return quorum.Damaged(path, err)
	}
	if err := into.load(body); err != nil {
		return quorum.Damaged(path, err)
	}
	return nil
}

// checkSnapshotMeta checks the meta.json in a snapshot's directory, which the library's checksum does not cover.
func checkSnapshotMeta(dir string, meta *hraft.SnapshotMeta, voters []int32) error {
	name := filepath.Base(dir)
	matchesName := meta.ID == name && strings.HasPrefix(name, fmt.Sprintf("%d-%d-", meta.Term, meta.Index))
	matchesQuorum := meta.ConfigurationIndex == bootstrapIndex &&
		slices.Equal(meta.Configuration.Servers, configuration(voters).Servers)
	if !matchesName || !matchesQuorum || meta.Version != hraft.SnapshotVersionMax {
		return errors.New("meta.json does not describe this snapshot")
	}

	info, err := os.Stat(filepath.Join(dir, "state.bin"))
	if err != nil || info.Size() != meta.Size {
		return errors.New("meta.json gives the wrong size")
	}
	return nil
}

// newestSnapshot returns "" if there is none. It also removes the snapshots that a crash has left unfinished.
// It goes by the directories' names, since the library's own listing skips a snapshot that it cannot read.
func (d dataDir) newestSnapshot() (name string, index uint64, err error) {
	entries, err := os.ReadDir(d.snapshotsPath())
	if err != nil {
		return "", 0, err
	}
	for _, e := range entries {
		var term, lastIndex, millis uint64
		if _, err := fmt.Sscanf(e.Name(), "%d-%d-%d", &term, &lastIndex, &millis); err != nil {
			continue
		}
		if strings.HasSuffix(e.Name(), ".tmp") {
			if err := os.RemoveAll(filepath.Join(d.snapshotsPath(), e.Name())); err != nil {
				return "", 0, err
			}
			continue
		}
		if lastIndex >= index {
			name = e.Name()
			index = lastIndex
		}
	}
	return name, index, nil
}
