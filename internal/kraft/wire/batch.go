package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kctl/kctl/internal/kraft"
)

// Places in a record batch of magic 2. The checksum covers what follows it, and so neither the offset nor the epoch.
const (
	lengthAt     = 8
	epochAt      = 12
	magicAt      = 16
	crcAt        = 17
	attributesAt = 21
	lastDeltaAt  = 23
	timestampAt  = 27
	recordsAt    = 61

	compressionBits = 0x07
	controlBit      = 0x20
)

// A Control is the type of one of the quorum's own records.
type Control int16

// The types. Data stands for any other record.
const (
	Data           Control = -1
	LeaderChange   Control = 2
	SnapshotHeader Control = 3
	SnapshotFooter Control = 4
)

// ErrCutShort means that the bytes end within a batch.
var ErrCutShort = errors.New("a batch is cut short")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// NewBatch returns a batch of one record. It has no offset or epoch until [Stamp].
func NewBatch(key, value []byte) kraft.Batch { return newBatch(0, key, value) }

func newBatch(attributes int16, key, value []byte) kraft.Batch {
	now := time.Now().UnixMilli()
	head := kmsg.RecordBatch{
		Magic: 2, Attributes: attributes, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1,
	}
	// The record is laid out here, so that its value is copied only once.
	before := kbin.AppendVarint(kbin.AppendVarintBytes([]byte{0, 0, 0}, key), int32(len(value)))
	data := head.AppendTo(make([]byte, 0, recordsAt+binary.MaxVarintLen32+len(before)+len(value)+1))
	data = append(append(append(kbin.AppendVarint(data, int32(len(before)+len(value)+1)), before...), value...), 0)
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-epochAt))
	binary.BigEndian.PutUint32(data[crcAt:], crc32.Checksum(data[attributesAt:], castagnoli))
	return kraft.Batch{Count: 1, Data: data}
}

func newControl(kind Control, value []byte) kraft.Batch {
	return newBatch(controlBit, kbin.AppendInt16([]byte{0, 0}, int16(kind)), value)
}

// NewLeaderChange returns the batch that opens an epoch.
func NewLeaderChange(leader int32, voters, granting []int32) kraft.Batch {
	list := func(ids []int32) (all []kmsg.LeaderChangeMessageVoter) {
		for _, id := range ids {
			all = append(all, kmsg.LeaderChangeMessageVoter{VoterID: id})
		}
		return all
	}
	return newControl(LeaderChange, (&kmsg.LeaderChangeMessage{LeaderID: leader, Voters: list(voters), GrantingVoters: list(granting)}).AppendTo(nil))
}

// NewSnapshotHeader returns a snapshot's first batch.
func NewSnapshotHeader() kraft.Batch {
	return newControl(SnapshotHeader, append(kbin.AppendInt64([]byte{0, 0}, time.Now().UnixMilli()), 0))
}

// NewSnapshotFooter returns a snapshot's last batch.
func NewSnapshotFooter() kraft.Batch { return newControl(SnapshotFooter, []byte{0, 0, 0}) }

// Stamp writes a batch's offset and epoch into its bytes.
func Stamp(b kraft.Batch) {
	binary.BigEndian.PutUint64(b.Data, uint64(b.Offset))
	binary.BigEndian.PutUint32(b.Data[epochAt:], uint32(b.Epoch))
}

// FirstBatch checks and returns the batch that data starts with.
func FirstBatch(data []byte) (kraft.Batch, error) {
	if len(data) < recordsAt {
		return kraft.Batch{}, ErrCutShort
	}
	word := func(at int) int32 { return int32(binary.BigEndian.Uint32(data[at:])) }
	b := kraft.Batch{Epoch: word(epochAt), Offset: int64(binary.BigEndian.Uint64(data)), Count: word(lastDeltaAt) + 1}
	switch size := epochAt + int(word(lengthAt)); {
	case data[magicAt] != 2 || size < recordsAt:
		return b, errMalformed
	case size > len(data):
		return b, ErrCutShort
	case crc32.Checksum(data[attributesAt:size], castagnoli) != uint32(word(crcAt)):
		return b, fmt.Errorf("the batch at offset %d fails its checksum", b.Offset)
	case data[attributesAt+1]&compressionBits != 0:
		return b, fmt.Errorf("the batch at offset %d is compressed, which kctl cannot read", b.Offset)
	default:
		b.Data = data[:size:size]
		return b, nil
	}
}

var errMalformed = errors.New("a batch has no valid header")

// Split returns the batches of data. With an error it has those before the fault.
func Split(data []byte) (batches []kraft.Batch, _ error) {
	for len(data) > 0 {
		b, err := FirstBatch(data)
		if err != nil {
			return batches, err
		}
		batches, data = append(batches, b), data[len(b.Data):]
	}
	return batches, nil
}

// Appended returns when a batch was begun, in whole milliseconds of the wall clock.
func Appended(b kraft.Batch) time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(b.Data[timestampAt:])))
}

// A Record points into its batch.
type Record struct {
	Offset     int64
	Control    Control
	Key, Value []byte
}

// Records yields those of a batch, and ends after an error.
func Records(b kraft.Batch) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for all, i := (kbin.Reader{Src: b.Data[recordsAt:]}), int64(0); i < int64(b.Count); i++ {
			r := kbin.Reader{Src: all.VarintBytes()}
			r.Int8()    // attributes
			r.Varlong() // time delta
			r.Varint()  // offset delta
			record := Record{Offset: b.Offset + i, Control: Data, Key: r.VarintBytes(), Value: r.VarintBytes()}
			err := r.Complete()
			if key := (kbin.Reader{Src: record.Key}); err == nil && b.Data[attributesAt+1]&controlBit != 0 {
				key.Int16() // its version
				record.Control = Control(key.Int16())
				err = key.Complete()
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}
