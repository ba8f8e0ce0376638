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
	maxStringBytes  = math.MaxInt16 // as in Kafka

	sizeBytes  = 4
	fixedBytes = 8 // of a header: key, version and correlation id
)

var errPastLimit = errors.New("past a limit of the Kafka port")

// A head is the start of a request, which says enough to refuse it unread.
type head struct {
	key, version int16
	correlation  int32
	rest         int // bytes that follow
}

func readHead(in io.Reader) (head, error) {
	var b [fixedBytes]byte
	if _, err := io.ReadFull(in, b[:sizeBytes]); err != nil {
		return head{}, err
	}
	size := binary.BigEndian.Uint32(b[:])
	if size < fixedBytes || size > maxRequestBytes {
		return head{}, fmt.Errorf("%w: a request takes %d to %d bytes, not %d", errPastLimit, fixedBytes, maxRequestBytes, size)
	}
	if _, err := io.ReadFull(in, b[:]); err != nil {
		return head{}, err
	}
	r := kbin.Reader{Src: b[:]}
	return head{key: r.Int16(), version: r.Int16(), correlation: r.Int32(), rest: int(size) - fixedBytes}, nil
}

// readRest allocates as bytes arrive, so that a declared size costs nothing.
func (h head) readRest(in io.Reader) ([]byte, error) {
	rest, err := io.ReadAll(io.LimitReader(in, int64(h.rest)))
	if err == nil && len(rest) < h.rest {
		err = io.ErrUnexpectedEOF
	}
	return rest, err
}

// measure returns an empty request of a known key, the bytes to read it from, and the items in those.
func (h head) measure(rest []byte, layout field) (req kmsg.Request, body []byte, items int, err error) {
	req = kmsg.RequestForKey(h.key)
	req.SetVersion(h.version)
	s := scan{Reader: kbin.Reader{Src: rest}, version: h.version, flexible: req.IsFlexible()}
	s.NullableString() // the client's id
	if s.flexible {
		kmsg.SkipTags(&s.Reader)
	}
	body = s.Src
	switch layout(&s); {
	case s.items > maxRequestItems:
		err = fmt.Errorf("%w: it lists %d items, and the most is %d; split it", errPastLimit, s.items, maxRequestItems)
	case s.longest > maxStringBytes:
		err = fmt.Errorf("%w: a string has %d bytes, and the most is %d", errPastLimit, s.longest, maxStringBytes)
	default:
		err = s.Complete()
	}
	return req, body, s.items, err
}

func (h head) encodeReply(resp kmsg.Response) []byte {
	frame := kbin.AppendInt32(make([]byte, sizeBytes, 512), h.correlation)
	// A client reads ApiVersions before it knows which header to expect, so that never has tags.
	if resp.IsFlexible() && h.key != kmsg.ApiVersions.Int16() {
		frame = append(frame, 0)
	}
	frame = resp.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-sizeBytes))
	return frame
}
