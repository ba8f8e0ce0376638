package testcluster

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/kctl/kctl/backend"
)

// A chunk is a header, entries and a checksum. The header is the chunk's kind, its index, and the number of chunks
// in its batch or snapshot. An entry is the length of its key, the length of its value, the key and the value.
const (
	batchChunk    = 'b'
	snapshotChunk = 's'

	indexAt     = 1
	countAt     = indexAt + 4
	headerBytes = countAt + 4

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
	var chunks [][]byte
	current := make([]byte, headerBytes)
	for _, e := range entries {
		if len(e.Key) > maxKeyBytes || len(e.Value) > MaxValueBytes {
			panic(fmt.Sprintf("testcluster: entry %q does not fit in a chunk", e.Key))
		}
		entryBytes := entryHeaderBytes + len(e.Key) + len(e.Value)
		if len(current)+entryBytes+checksumBytes > backend.MaxChunkBytes {
			chunks = append(chunks, current)
			current = make([]byte, headerBytes)
		}
		current = appendEntry(current, e)
	}
	chunks = append(chunks, current)

	for i, b := range chunks {
		b[0] = kind
		binary.BigEndian.PutUint32(b[indexAt:], uint32(i))
		binary.BigEndian.PutUint32(b[countAt:], uint32(len(chunks)))
		chunks[i] = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
	}
	return chunks
}

func appendEntry(b []byte, e backend.Entry) []byte {
	valueSize := uint32(len(e.Value))
	if e.Value == nil {
		valueSize = deleted
	}
	b = append(b, byte(len(e.Key)))
	b = binary.BigEndian.AppendUint32(b, valueSize)
	b = append(b, e.Key...)
	return append(b, e.Value...)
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

	c := chunk{index: binary.BigEndian.Uint32(b[indexAt:]), count: binary.BigEndian.Uint32(b[countAt:])}
	body := b[headerBytes:end]
	for len(body) > 0 {
		e, rest, ok := cutEntry(body)
		if !ok {
			return chunk{}, unusable("a chunk ends within an entry")
		}
		c.entries = append(c.entries, e)
		body = rest
	}
	return c, nil
}

// cutEntry returns the entry that b starts with, and the bytes after it.
func cutEntry(b []byte) (e backend.Entry, rest []byte, ok bool) {
	if len(b) < entryHeaderBytes {
		return backend.Entry{}, nil, false
	}
	keyEnd := entryHeaderBytes + int(b[0])
	valueSize := binary.BigEndian.Uint32(b[1:])
	valueEnd := keyEnd
	if valueSize != deleted {
		valueEnd += int(valueSize)
	}
	if valueEnd > len(b) {
		return backend.Entry{}, nil, false
	}

	e.Key = string(b[entryHeaderBytes:keyEnd])
	if valueSize != deleted {
		e.Value = b[keyEnd:valueEnd:valueEnd]
	}
	return e, b[valueEnd:], true
}

func unusable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", backend.ErrUnusable, fmt.Sprintf(format, args...))
}
