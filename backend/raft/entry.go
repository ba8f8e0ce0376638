package raft

import (
	"encoding/binary"
	"errors"
	"fmt"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
)

// dataFormat is the version of a log entry, and of a snapshot.
const dataFormat = 1

// An entry's header is the data format, and then the position that the leader meant the entry to have.
const (
	headerEpochAt = 1
	headerSeqAt   = headerEpochAt + 8
	headerSize    = headerSeqAt + 8
)

// barrierSeq is the Seq of an entry that carries no chunk and changes nothing.
const barrierSeq = 0

// chunkEntry puts the header into the entry's Extensions, so that the chunk need not be copied.
func chunkEntry(at backend.Position, chunk []byte) hraft.Log {
	return hraft.Log{Extensions: encodeHeader(at), Data: chunk}
}

func barrierEntry(epoch int64) hraft.Log {
	return hraft.Log{Extensions: encodeHeader(backend.Position{Epoch: epoch, Seq: barrierSeq})}
}

func encodeHeader(at backend.Position) []byte {
	header := make([]byte, headerSize)
	header[0] = dataFormat
	binary.BigEndian.PutUint64(header[headerEpochAt:], uint64(at.Epoch))
	binary.BigEndian.PutUint64(header[headerSeqAt:], uint64(at.Seq))
	return header
}

func parseHeader(b []byte) (backend.Position, error) {
	if len(b) > 0 && b[0] > dataFormat {
		return backend.Position{}, fmt.Errorf("format %d is newer than this kctl's %d; upgrade kctl", b[0], dataFormat)
	}
	if len(b) != headerSize || b[0] != dataFormat {
		return backend.Position{}, errors.New("malformed header")
	}
	return backend.Position{
		Epoch: int64(binary.BigEndian.Uint64(b[headerEpochAt:])),
		Seq:   int64(binary.BigEndian.Uint64(b[headerSeqAt:])),
	}, nil
}
