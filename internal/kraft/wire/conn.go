// Package wire is KRaft's protocol in Kafka's own format: its batches and requests, a server for them,
// and a client that follows a quorum's leader and reads its log. It serves kctl's voters and real Kafka's alike.
//
// A general Kafka client would not do: controllers serve no Metadata request, and such a client's retries and
// back-offs would be measured as the quorum's delay.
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

	"github.com/kctl/kctl/internal/kraft"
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
	socket        net.Conn
	formatter     *kmsg.RequestFormatter
	correlationID int32
	versions      *kmsg.ApiVersionsResponse
}

// NewConn asks the other end which requests it serves. On failure it closes the socket.
func NewConn(ctx context.Context, socket net.Conn) (*Conn, error) {
	c := &Conn{socket: socket, formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID("kctl"))}
	reply, err := c.call(ctx, APIVersions())
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	c.versions = reply.(*kmsg.ApiVersionsResponse)
	if err := kerr.ErrorForCode(c.versions.ErrorCode); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return c, nil
}

// Close closes the socket.
func (c *Conn) Close() { _ = c.socket.Close() }

// Request sends req in the newest version that both sides know.
func (c *Conn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if req.Key() == kmsg.ApiVersions.Int16() {
		return c.versions, nil
	}
	for _, offer := range c.versions.ApiKeys {
		if offer.ApiKey == req.Key() {
			req.SetVersion(min(offer.MaxVersion, req.MaxVersion()))
			return c.call(ctx, req)
		}
	}
	return nil, fmt.Errorf("%s is not served", kmsg.NameForKey(req.Key()))
}

// Exchange sends one of the protocol's requests. It returns the reply, and the log id that came with it, if any.
func (c *Conn) Exchange(ctx context.Context, r kraft.Request, e Envelope) (kraft.Reply, []byte, error) {
	reply, err := c.Request(ctx, encodeRequest(r, e))
	if err != nil {
		return kraft.Reply{}, nil, err
	}
	return decodeReply(reply)
}

// call sends a request whose version is set, and reads the reply. If ctx ends meanwhile, it closes the socket.
func (c *Conn) call(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	stopWatching := context.AfterFunc(ctx, c.Close)
	defer stopWatching()
	c.correlationID++
	frame, err := c.roundTrip(c.formatter.AppendRequest(nil, req, c.correlationID))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}

	r := kbin.Reader{Src: frame}
	if got := r.Int32(); got != c.correlationID {
		return nil, fmt.Errorf("request %d got the reply to request %d", c.correlationID, got)
	}
	// The reply to ApiVersions has no tags in its header, in any version.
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

// readFrame reads a length, and then a message of that length.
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
