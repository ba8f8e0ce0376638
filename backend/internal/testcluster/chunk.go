package testcluster

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/kctl/kctl/backend"
)

// A chunk is a kind, its index and the number of chunks in its batch or snapshot, entries, and a
// checksum. An entry is the lengths of its key and its value, then both.
const (
	batchChunk    = 'b'
	snapshotChunk = 's'

	headerBytes      = 1 + 4 + 4
	entryHeaderBytes = 1 + 4
	checksumBytes    = 4
	maxKeyBytes      = 64
	deleted          = 1<<32 - 1 // in place of a value's length
)

// MaxValueBytes is the largest value that fits in a chunk under any key.
const MaxValueBytes = backend.MaxChunkBytes - headerBytes - entryHeaderBytes - maxKeyBytes - checksumBytes

type chunk struct {
	index, count uint32
	entries      []backend.Entry
}

// pack returns at least one chunk.
func pack(kind byte, entries []backend.Entry) [][]byte {
	chunks := [][]byte{make([]byte, headerBytes)}
	for _, e := range entries {
		if len(e.Key) > maxKeyBytes || len(e.Value) > MaxValueBytes {
			panic(fmt.Sprintf("rig: entry %q does not fit in a chunk", e.Key))
		}
		b := chunks[len(chunks)-1]
		if len(b)+entryHeaderBytes+len(e.Key)+len(e.Value)+checksumBytes > backend.MaxChunkBytes {
			b, chunks = make([]byte, headerBytes), append(chunks, nil)
		}
		size := uint32(len(e.Value))
		if e.Value == nil {
			size = deleted
		}
		b = binary.BigEndian.AppendUint32(append(b, byte(len(e.Key))), size)
		chunks[len(chunks)-1] = append(append(b, e.Key...), e.Value...)
	}
	for i, b := range chunks {
		b[0] = kind
		binary.BigEndian.PutUint32(b[1:], uint32(i))
		binary.BigEndian.PutUint32(b[5:], uint32(len(chunks)))
		chunks[i] = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
	}
	return chunks
}

// unpack returns values that point into b, so that a caller who reuses b is found out.
func unpack(kind byte, b []byte) (chunk, error) {
	end := len(b) - checksumBytes
	if end < headerBytes || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return chunk{}, unusable("a chunk of %d bytes fails its checksum", len(b))
	}
	if b[0] != kind {
		return chunk{}, unusable("a chunk of kind %q is where one of kind %q belongs", b[0], kind)
	}
	c := chunk{index: binary.BigEndian.Uint32(b[1:]), count: binary.BigEndian.Uint32(b[5:])}
	for b = b[headerBytes:end]; len(b) >= entryHeaderBytes; {
		size := binary.BigEndian.Uint32(b[1:])
		keyEnd := entryHeaderBytes + int(b[0])
		valueEnd := keyEnd
		if size != deleted {
			valueEnd += int(size)
		}
		if valueEnd > len(b) {
			break
		}
		e := backend.Entry{Key: string(b[entryHeaderBytes:keyEnd])}
		if size != deleted {
			e.Value = b[keyEnd:valueEnd:valueEnd]
		}
		c.entries, b = append(c.entries, e), b[valueEnd:]
	}
	if len(b) > 0 {
		return chunk{}, unusable("a chunk ends within an entry")
	}
	return c, nil
}

func unusable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", backend.ErrUnusable, fmt.Sprintf(format, args...))
}
