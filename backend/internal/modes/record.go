package modes

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/kctl/kctl/backend"
)

// Every value that log mode stores is a format byte, a header of fixed size, a payload, and a CRC-32C of them all.

// A header is the fixed part of a value. That of a log entry is its position.
type header interface {
	backend.Position | tail | manifest | chunkHeader
}

// A tail says where the log ends. The zero tail is that of an empty log, and is not stored.
type tail struct {
	At    backend.Position
	Moves int64 // see TailMove
	Bytes int64 // ever appended; kept here so that the count towards a snapshot survives a failover
}

// A manifest describes a snapshot. It is written last, and so says that the snapshot is whole.
type manifest struct {
	At       backend.Position
	Writer   int64 // the epoch that wrote it, which keeps its chunks apart from those of an abandoned snapshot
	Chunks   int64
	Size     int64
	LogBytes int64 // tail.Bytes when it was taken
	Previous int64 // the Seq of the snapshot before it, up to which the log may be trimmed
}

// manifestName is the key in [Heads] of the newest snapshot's manifest.
const manifestName = "snapshot"

// A chunkHeader says which snapshot a chunk belongs to, and where in it.
type chunkHeader struct {
	At    backend.Position
	Index int64
}

func checksum(b []byte) uint32 {
	return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli))
}

func encodeValue[H header](h H, payload []byte) []byte {
	b := make([]byte, 0, 1+binary.Size(h)+len(payload)+crc32.Size)
	b = append(b, format)
	b, _ = binary.Append(b, binary.BigEndian, h) // Fields of fixed size always encode.
	b = append(b, payload...)
	return binary.BigEndian.AppendUint32(b, checksum(b))
}

// decodeValue returns the header and the payload of e, which lies in space.
func decodeValue[H header](space Space, e backend.Entry) (H, []byte, error) {
	var h H
	end := len(e.Value) - crc32.Size
	if end < 1 || checksum(e.Value[:end]) != binary.BigEndian.Uint32(e.Value[end:]) {
		return h, nil, damaged(space, e.Key, "is damaged: its checksum is wrong")
	}
	if e.Value[0] != format {
		return h, nil, damaged(space, e.Key, fmt.Sprintf("is in format %d, which needs a newer kctl", e.Value[0]))
	}

	headerBytes, err := binary.Decode(e.Value[1:end], binary.BigEndian, &h)
	if err != nil {
		return h, nil, damaged(space, e.Key, "is damaged: it is too short")
	}
	return h, e.Value[1+headerBytes : end : end], nil
}

func damaged(space Space, name, problem string) error {
	return fmt.Errorf("%w: %s/%s %s", backend.ErrUnusable, space, name, problem)
}

// value returns t as it is stored, which is nil for an empty log.
func (t tail) value() []byte {
	if t == (tail{}) {
		return nil
	}
	return encodeValue(t, nil)
}

func parseTail(value []byte) (tail, error) {
	if value == nil {
		return tail{}, nil
	}
	t, _, err := decodeValue[tail](Heads, backend.Entry{Key: TailName, Value: value})
	return t, err
}

func entryName(seq int64) string { return fmt.Sprintf("%016d", seq) }

// entrySeq undoes entryName.
func entrySeq(name string) (int64, bool) {
	seq, err := strconv.ParseInt(name, 10, 64)
	return seq, err == nil
}

func (m manifest) chunkPrefix() string { return fmt.Sprintf("%d_%d_", m.Writer, m.At.Seq) }

func (m manifest) chunkName(i int) string { return m.chunkPrefix() + strconv.Itoa(i) }
