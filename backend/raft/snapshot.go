package raft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	hraft "github.com/hashicorp/raft"

	"github.com/kctl/kctl/backend"
)

// A snapshot is stored as frames, each a length, a checksum and that many bytes.
// The first frame holds an entry's header and the number of chunks. Each of the others holds a chunk.
type snapshot struct {
	at     backend.Position
	chunks [][]byte
}

func (s *snapshot) Persist(sink hraft.SnapshotSink) error {
	first := binary.BigEndian.AppendUint32(encodeHeader(s.at), uint32(len(s.chunks)))
	if err := writeFrame(sink, first); err != nil {
		return err
	}
	for _, chunk := range s.chunks {
		if err := writeFrame(sink, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (*snapshot) Release() {}

// readSnapshot reads chunks only as they are asked for, so that they are never all in memory.
func readSnapshot(r io.Reader) (backend.Position, iter.Seq2[[]byte, error], error) {
	first, err := readFrame(r)
	if err != nil {
		return backend.Position{}, nil, fmt.Errorf("snapshot header: %w", err)
	}
	countAt := max(len(first)-4, 0)
	at, err := parseHeader(first[:countAt])
	if err != nil {
		return backend.Position{}, nil, err
	}
	count := binary.BigEndian.Uint32(first[countAt:])
	return at, readChunks(r, count), nil
}

func readChunks(r io.Reader, count uint32) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for i := range count {
			chunk, err := readFrame(r)
			if err != nil {
				yield(nil, fmt.Errorf("snapshot chunk %d of %d: %w", i+1, count, err))
				return
			}
			if !yield(chunk, nil) {
				return
			}
		}
	}
}

func writeFrame(w io.Writer, body []byte) error {
	length := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	prefix := binary.BigEndian.AppendUint32(length, checksum(length, body))
	if _, err := w.Write(prefix); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}

func readFrame(r io.Reader) ([]byte, error) {
	var prefix [8]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, fmt.Errorf("truncated: %w", err)
	}
	length, sum := prefix[:4], prefix[4:]
	size := binary.BigEndian.Uint32(length)
	if size > backend.MaxChunkBytes {
		return nil, fmt.Errorf("impossible length %d", size)
	}

	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, fmt.Errorf("truncated: %w", err)
	}
	if checksum(length, body) != binary.BigEndian.Uint32(sum) {
		return nil, errors.New("wrong checksum")
	}
	return body, nil
}
