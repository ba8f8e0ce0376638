// Package wire is KRaft's protocol in Kafka's own format: its batches and requests, a server for them,
// and a client that follows a quorum's leader and reads its log. It serves kctl's voters and real Kafka's alike.
//
// A full client does not fit: controllers serve no Metadata, and a client's own retries and
// back-offs would be charged to the quorum.
package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxFrame = 256 << 20

var (
	errUnreachable = errors.New("no reply")
	errTooLarge    = errors.New("too large")
)

// Transient reports whether trying again, perhaps with another leader, may cure err.
func Transient(err error) bool {
	// A registration is a duplicate only until the last incarnation's session has expired.
	return errors.Is(err, errUnreachable) || kerr.IsRetriable(err) || errors.Is(err, kerr.DuplicateBrokerRegistration)
}

// APIVersions returns a request for what a controller supports, in a version that Kafka 4.0 has.
func APIVersions() *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "kctl", ClientSoftwareVersion: "1"}
}

// A Conn carries one request at a time.
type Conn struct {
	socket      net.Conn
	formatter   *kmsg.RequestFormatter
	correlation int32
	offers      *kmsg.ApiVersionsResponse
}

// Greet asks the other end what it serves. On failure it closes the socket.
func Greet(ctx context.Context, socket net.Conn) (*Conn, error) {
	c := &Conn{socket: socket, formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID("kctl"))}
	reply, err := c.exchange(ctx, APIVersions())
	if err == nil {
		c.offers = reply.(*kmsg.ApiVersionsResponse)
		err = kerr.ErrorForCode(c.offers.ErrorCode)
	}
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return c, nil
}

// Close closes the socket.
func (c *Conn) Close() { _ = c.socket.Close() }

// Request sends req in the newest version that both sides know.
func (c *Conn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if req.Key() == kmsg.ApiVersions.Int16() {
		return c.offers, nil
	}
	for _, offer := range c.offers.ApiKeys {
		if offer.ApiKey == req.Key() {
			req.SetVersion(min(offer.MaxVersion, req.MaxVersion()))
			return c.exchange(ctx, req)
		}
	}
	return nil, fmt.Errorf("%s is not served", kmsg.NameForKey(req.Key()))
}

func (c *Conn) exchange(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	c.correlation++
	frame, err := c.roundTrip(c.formatter.AppendRequest(nil, req, c.correlation))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	r := kbin.Reader{Src: frame}
	if got := r.Int32(); got != c.correlation {
		return nil, fmt.Errorf("request %d got the reply to request %d", c.correlation, got)
	}
	if req.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&r)
	}
	reply := req.ResponseKind()
	if err := reply.ReadFrom(r.Src); err != nil {
		return nil, fmt.Errorf("decode the reply: %w", err)
	}
	return reply, nil
}

func (c *Conn) roundTrip(request []byte) ([]byte, error) {
	if _, err := c.socket.Write(request); err != nil {
		return nil, err
	}
	return readFrame(c.socket, maxFrame)
}

func readFrame(socket io.Reader, limit int) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(socket, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if int64(size) > int64(limit) {
		return nil, fmt.Errorf("a message of %d bytes is %w", size, errTooLarge)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(socket, frame)
	return frame, err
}
