package kafkaport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxRequestBytes = 4 << 20
	// maxRequestItems is what bounds the memory of a request and its reply.
	maxRequestItems = 100_000
	// maxStringBytes is the same as in Kafka.
	maxStringBytes = math.MaxInt16

	// A frame starts with its size. A request goes on with a header: its key, version and correlation id.
	sizeBytes   = 4
	headerBytes = 8
)

var errPastLimit = errors.New("past a limit of the Kafka port")

// A header is the start of a request, which says enough to refuse it unread.
type header struct {
	key           int16
	version       int16
	correlationID int32
	restBytes     int
}

func readHeader(in io.Reader) (header, error) {
	var b [headerBytes]byte
	if _, err := io.ReadFull(in, b[:sizeBytes]); err != nil {
		return header{}, err
	}
	size := binary.BigEndian.Uint32(b[:])
	if size < headerBytes || size > maxRequestBytes {
		return header{}, fmt.Errorf("%w: a request takes %d to %d bytes, not %d",
			errPastLimit, headerBytes, maxRequestBytes, size)
	}

	if _, err := io.ReadFull(in, b[:]); err != nil {
		return header{}, err
	}
	r := kbin.Reader{Src: b[:]}
	return header{
		key:           r.Int16(),
		version:       r.Int16(),
		correlationID: r.Int32(),
		restBytes:     int(size) - headerBytes,
	}, nil
}

// readRest reads what follows the header. It allocates as bytes arrive, so that a declared size costs nothing.
func (h header) readRest(in io.Reader) ([]byte, error) {
	rest, err := io.ReadAll(io.LimitReader(in, int64(h.restBytes)))
	if err != nil {
		return nil, err
	}
	if len(rest) < h.restBytes {
		return nil, io.ErrUnexpectedEOF
	}
	return rest, nil
}

// measure finds the body in what follows a header, and counts its items without decoding them.
// req is still empty, and gives only the kind of request and its version.
func measure(req kmsg.Request, rest []byte, layout field) (body []byte, items int, err error) {
	s := scan{Reader: kbin.Reader{Src: rest}, version: req.GetVersion(), flexible: req.IsFlexible()}
	s.NullableString() // This skips the client's id.
	if s.flexible {
		kmsg.SkipTags(&s.Reader)
	}
	body = s.Src

	layout(&s)
	if s.items > maxRequestItems {
		return nil, 0, fmt.Errorf("%w: it lists %d items, and the most is %d; split it",
			errPastLimit, s.items, maxRequestItems)
	}
	if s.longestString > maxStringBytes {
		return nil, 0, fmt.Errorf("%w: a string has %d bytes, and the most is %d",
			errPastLimit, s.longestString, maxStringBytes)
	}
	return body, s.items, s.Complete()
}

// encodeReply returns the frame that answers the request with this header.
func (h header) encodeReply(resp kmsg.Response) []byte {
	frame := make([]byte, sizeBytes, 512)
	frame = kbin.AppendInt32(frame, h.correlationID)
	// A client reads ApiVersions before it knows which header to expect, so that reply never has tagged fields.
	if resp.IsFlexible() && h.key != kmsg.ApiVersions.Int16() {
		const noTaggedFields = 0
		frame = append(frame, noTaggedFields)
	}
	frame = resp.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-sizeBytes))
	return frame
}
