package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/kctl/kctl/internal/atomicfile"
	"github.com/kctl/kctl/internal/kraft"
)

// electionFile holds the voter's kraft.ElectionState.
const electionFile = "quorum-state"

// quorumState is version 0 of Kafka's file, with a checksum that is kctl's own.
type quorumState struct {
	ClusterID     string      `json:"clusterId"`
	LeaderID      int32       `json:"leaderId"`
	LeaderEpoch   int32       `json:"leaderEpoch"`
	VotedID       int32       `json:"votedId"`
	AppliedOffset int64       `json:"appliedOffset"`
	CurrentVoters []voterInfo `json:"currentVoters"`
	DataVersion   int         `json:"data_version"`
	// Checksum is that of the file without this field.
	Checksum *uint32 `json:"kctlChecksum,omitempty"`
}

type voterInfo struct {
	VoterID int32 `json:"voterId"`
}

func (s quorumState) encode() []byte {
	text, _ := json.Marshal(s) // Strings and numbers always encode.
	return text
}

func (d *Disk) quorumState(e kraft.ElectionState) quorumState {
	state := quorumState{LeaderID: e.Leader, LeaderEpoch: e.Epoch, VotedID: e.VotedFor}
	for _, id := range d.voters {
		state.CurrentVoters = append(state.CurrentVoters, voterInfo{VoterID: id})
	}
	return state
}

func (d *Disk) encodeElection(e kraft.ElectionState) []byte {
	state := d.quorumState(e)
	state.Checksum = new(crc32.ChecksumIEEE(state.encode()))
	return state.encode()
}

// SaveElection returns once the state is durable.
func (d *Disk) SaveElection(e kraft.ElectionState) error {
	return atomicfile.Write(d.path(electionFile), d.encodeElection(e), 0o600)
}

// readElection refuses a file that is not, byte for byte, what encode makes of the state in it.
// logEpoch is the epoch of the log's last record.
func (d *Disk) readElection(logEpoch int32, encode func(kraft.ElectionState) []byte) (kraft.ElectionState, error) {
	path := d.path(electionFile)
	refuse := func(cause error) (kraft.ElectionState, error) {
		return kraft.ElectionState{}, damaged(path, cause)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return refuse(err)
	}
	var state quorumState
	if err := json.Unmarshal(text, &state); err != nil {
		return refuse(err)
	}

	election := kraft.ElectionState{Epoch: state.LeaderEpoch, VotedFor: state.VotedID, Leader: state.LeaderID}
	switch {
	case state.DataVersion != 0:
		return refuse(fmt.Errorf("its data_version is %d, and this kctl reads 0", state.DataVersion))
	case !bytes.Equal(text, encode(election)):
		return refuse(errors.New("it is not as a voter of this quorum writes it"))
	case election.Epoch < logEpoch:
		return refuse(fmt.Errorf("it has epoch %d, and the log has %d", election.Epoch, logEpoch))
	}
	return election, nil
}
