// Package disk keeps a voter's log, snapshots and ballot in Kafka's own files.
package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
)

const (
	ballotFile = "quorum-state"
	// closedFile has the log's end, and exists only after a clean stop.
	closedFile = "kctl-closed-at"
)

// A DamageError names a file that cannot be trusted.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Path, e.Cause) }

// A Disk is one directory. Its changes come from one goroutine at a time, while any may read or sync.
type Disk struct {
	dir          string
	voters       []int32
	segmentBytes int64
	fetching     string // the part of a snapshot

	mu       sync.RWMutex
	segments []*segment // never empty
	base     kraft.Point
	snapshot kraft.Point
	// cache has the entries that still hold their bytes, the oldest first.
	cache      []*entry
	cacheBytes int
}

// Format makes a directory with an empty log. A file that is missing from it later is damage.
func Format(dir string, voters []int32) error {
	d := &Disk{dir: dir, voters: voters}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(d.segmentPath(0), nil, 0o600); err != nil {
		return err
	}
	return d.SaveBallot(kraft.Ballot{Voted: kraft.Nobody, Leader: kraft.Nobody})
}

// Open checks every file, and changes none unless all are sound. A segment is closed once it has so many bytes.
func Open(dir string, voters []int32, segmentBytes int64) (_ *Disk, ballot kraft.Ballot, log kraft.Log, err error) {
	d := &Disk{dir: dir, voters: voters, segmentBytes: segmentBytes}
	found, err := d.survey()
	if err != nil {
		return nil, ballot, log, err
	}
	if ballot, err = d.readBallot(found.log.End().Epoch); err != nil {
		return nil, ballot, log, err
	}
	if err := d.mend(found); err != nil {
		return nil, ballot, log, errors.Join(err, d.Close(false))
	}
	return d, ballot, found.log, nil
}

func (d *Disk) path(name string) string { return filepath.Join(d.dir, name) }

// quorumState is version 0 of Kafka's file.
type quorumState struct {
	ClusterID     string      `json:"clusterId"`
	LeaderID      int32       `json:"leaderId"`
	LeaderEpoch   int32       `json:"leaderEpoch"`
	VotedID       int32       `json:"votedId"`
	AppliedOffset int64       `json:"appliedOffset"`
	CurrentVoters []voterInfo `json:"currentVoters"`
	DataVersion   int         `json:"data_version"`
}

type voterInfo struct {
	VoterID int32 `json:"voterId"`
}

func (d *Disk) encodeBallot(b kraft.Ballot) []byte {
	state := quorumState{LeaderID: b.Leader, LeaderEpoch: b.Epoch, VotedID: b.Voted}
	for _, id := range d.voters {
		state.CurrentVoters = append(state.CurrentVoters, voterInfo{id})
	}
	text, _ := json.Marshal(state) // plain data
	return text
}

// SaveBallot returns once it is durable.
func (d *Disk) SaveBallot(b kraft.Ballot) error {
	return atomicfile.Write(d.path(ballotFile), d.encodeBallot(b), 0o600)
}

// readBallot refuses what it can, though Kafka's file has no checksum.
func (d *Disk) readBallot(logEpoch int32) (kraft.Ballot, error) {
	var state quorumState
	text, err := os.ReadFile(d.path(ballotFile))
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	b := kraft.Ballot{Epoch: state.LeaderEpoch, Voted: state.VotedID, Leader: state.LeaderID}
	switch {
	case err != nil:
	case state.DataVersion != 0:
		err = fmt.Errorf("its data_version is %d, and this kctl reads 0", state.DataVersion)
	case !bytes.Equal(text, d.encodeBallot(b)):
		err = errors.New("it is not as a voter of this quorum writes it")
	case b.Epoch < logEpoch:
		err = fmt.Errorf("it has epoch %d, and the log has %d", b.Epoch, logEpoch)
	default:
		return b, nil
	}
	return b, &DamageError{d.path(ballotFile), err}
}

// Close notes, after a clean stop, where the log ends, so that no loss of its tail can pass for a torn write.
func (d *Disk) Close(clean bool) (err error) {
	if clean {
		var end int64
		if end, err = d.Sync(); err == nil {
			err = atomicfile.Write(d.path(closedFile), fmt.Append(nil, end), 0o600)
		}
	}
	for _, s := range d.segments {
		if s.file != nil {
			err = errors.Join(err, s.file.Close())
		}
	}
	return err
}
