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

// The positions of fields in a record batch of magic 2, which starts with its offset.
// The checksum covers only what follows it, and so neither the offset nor the epoch.
const (
	lengthAt     = 8
	epochAt      = 12
	magicAt      = 16
	crcAt        = 17
	attributesAt = 21
	lastDeltaAt  = 23
	timestampAt  = 27
	recordsAt    = 61

	// These bits are in the second byte of the attributes.
	compressionBits = 0x07
	controlBit      = 0x20
)

// A Control is the type of a control record, which the quorum writes for its own use.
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

var errMalformed = errors.New("a batch has no valid header")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// NewBatch returns a batch of one record. It has no offset or epoch until [Stamp].
func NewBatch(key, value []byte) kraft.Batch { return newBatch(0, key, value) }

func newBatch(attributes int16, key, value []byte) kraft.Batch {
	now := time.Now().UnixMilli()
	header := kmsg.RecordBatch{
		Magic:          2,
		Attributes:     attributes,
		FirstTimestamp: now,
		MaxTimestamp:   now,
		ProducerID:     -1,
		ProducerEpoch:  -1,
		FirstSequence:  -1,
		NumRecords:     1,
	}

	// The record is laid out here and not by kmsg, so that its value is copied only once.
	prefix := []byte{0, 0, 0} // attributes, time delta and offset delta
	prefix = kbin.AppendVarintBytes(prefix, key)
	prefix = kbin.AppendVarint(prefix, int32(len(value)))
	recordSize := len(prefix) + len(value) + 1

	data := header.AppendTo(make([]byte, 0, recordsAt+binary.MaxVarintLen32+recordSize))
	data = kbin.AppendVarint(data, int32(recordSize))
	data = append(data, prefix...)
	data = append(data, value...)
	data = append(data, 0) // the number of record headers

	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-epochAt))
	binary.BigEndian.PutUint32(data[crcAt:], crc32.Checksum(data[attributesAt:], castagnoli))
	return kraft.Batch{Count: 1, Data: data}
}

func newControl(kind Control, value []byte) kraft.Batch {
	key := kbin.AppendInt16(nil, 0) // version
	key = kbin.AppendInt16(key, int16(kind))
	return newBatch(controlBit, key, value)
}

// NewLeaderChange returns the batch that opens an epoch.
func NewLeaderChange(leader int32, voters, granting []int32) kraft.Batch {
	message := kmsg.LeaderChangeMessage{LeaderID: leader, Voters: voterList(voters), GrantingVoters: voterList(granting)}
	return newControl(LeaderChange, message.AppendTo(nil))
}

func voterList(ids []int32) []kmsg.LeaderChangeMessageVoter {
	var voters []kmsg.LeaderChangeMessageVoter
	for _, id := range ids {
		voters = append(voters, kmsg.LeaderChangeMessageVoter{VoterID: id})
	}
	return voters
}

// NewSnapshotHeader returns a snapshot's first batch.
func NewSnapshotHeader() kraft.Batch {
	value := kbin.AppendInt16(nil, 0) // version
	value = kbin.AppendInt64(value, time.Now().UnixMilli())
	value = append(value, 0) // the number of tags
	return newControl(SnapshotHeader, value)
}

// NewSnapshotFooter returns a snapshot's last batch.
func NewSnapshotFooter() kraft.Batch {
	value := kbin.AppendInt16(nil, 0) // version
	value = append(value, 0)          // the number of tags
	return newControl(SnapshotFooter, value)
}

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
	int32At := func(at int) int32 { return int32(binary.BigEndian.Uint32(data[at:])) }
	offset := int64(binary.BigEndian.Uint64(data))
	size := epochAt + int(int32At(lengthAt)) // The length counts the bytes that follow it.

	switch {
	case data[magicAt] != 2 || size < recordsAt:
		return kraft.Batch{}, errMalformed
	case size > len(data):
		return kraft.Batch{}, ErrCutShort
	case crc32.Checksum(data[attributesAt:size], castagnoli) != uint32(int32At(crcAt)):
		return kraft.Batch{}, fmt.Errorf("the batch at offset %d fails its checksum", offset)
	case data[attributesAt+1]&compressionBits != 0:
		return kraft.Batch{}, fmt.Errorf("the batch at offset %d is compressed, which kctl cannot read", offset)
	}
	return kraft.Batch{
		Epoch:  int32At(epochAt),
		Offset: offset,
		Count:  int32At(lastDeltaAt) + 1,
		Data:   data[:size:size],
	}, nil
}

// Split returns the batches in data. If a batch is not sound, it returns the ones before it and an error.
func Split(data []byte) ([]kraft.Batch, error) {
	var batches []kraft.Batch
	for len(data) > 0 {
		b, err := FirstBatch(data)
		if err != nil {
			return batches, err
		}
		batches = append(batches, b)
		data = data[len(b.Data):]
	}
	return batches, nil
}

// Appended returns when a batch was begun, in whole milliseconds of the wall clock.
func Appended(b kraft.Batch) time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(b.Data[timestampAt:])))
}

// A Record is one record of a batch. Its Key and Value point into the batch's bytes.
type Record struct {
	Offset     int64
	Control    Control
	Key, Value []byte
}

// Records yields the records of a batch, and ends after an error.
func Records(b kraft.Batch) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		records := kbin.Reader{Src: b.Data[recordsAt:]}
		isControl := b.Data[attributesAt+1]&controlBit != 0
		for i := range int64(b.Count) {
			record, err := parseRecord(records.VarintBytes(), b.Offset+i)
			if err == nil && isControl {
				record.Control, err = parseControlKey(record.Key)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

func parseRecord(data []byte, offset int64) (Record, error) {
	r := kbin.Reader{Src: data}
	r.Int8()    // attributes
	r.Varlong() // time delta
	r.Varint()  // offset delta
	key := r.VarintBytes()
	value := r.VarintBytes()
	return Record{Offset: offset, Control: Data, Key: key, Value: value}, r.Complete()
}

func parseControlKey(key []byte) (Control, error) {
	r := kbin.Reader{Src: key}
	r.Int16() // version
	kind := Control(r.Int16())
	return kind, r.Complete()
}
