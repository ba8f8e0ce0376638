package kraft

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/kraft"
	"github.com/kctl/kctl/internal/kraft/wire"
)

// dataFormat is the version of a record. A record's key is two bytes: the data format and the record's kind.
const dataFormat = 1

// A recordKind says what a record's value is.
type recordKind byte

const (
	kindControl  recordKind = 0   // a record of the quorum's own, such as a leader change
	kindChunk    recordKind = 'c' // a chunk of the controller's metadata
	kindBarrier  recordKind = 'b' // changes nothing, and is committed to confirm leadership
	kindPosition recordKind = 'p' // opens a snapshot, with the position of its chunks
)

// newRecord returns a batch of one record.
func newRecord(kind recordKind, value []byte) kraft.Batch {
	return wire.NewBatch([]byte{dataFormat, byte(kind)}, value)
}

// readRecord returns the one record of a batch.
func readRecord(b kraft.Batch) (recordKind, []byte, error) {
	for r, err := range wire.Records(b) {
		switch {
		case err != nil:
			return 0, nil, err
		case r.Control != wire.Data:
			return kindControl, nil, nil
		case len(r.Key) > 0 && r.Key[0] > dataFormat:
			return 0, nil, fmt.Errorf("format %d is newer than this kctl's %d; upgrade kctl", r.Key[0], dataFormat)
		case b.Count == 1 && len(r.Key) == 2 && r.Key[0] == dataFormat:
			return recordKind(r.Key[1]), slices.Clip(r.Value), nil
		}
	}
	return 0, nil, errors.New("it is not one of kctl's")
}

func encodePosition(at backend.Position) []byte {
	value := kbin.AppendInt64(nil, at.Epoch)
	return kbin.AppendInt64(value, at.Seq)
}

func decodePosition(value []byte) backend.Position {
	r := kbin.Reader{Src: value}
	epoch := r.Int64()
	seq := r.Int64()
	return backend.Position{Epoch: epoch, Seq: seq}
}
