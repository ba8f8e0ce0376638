package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Server answers each connection's requests in turn.
type Server struct {
	// Offers lists the requests that the server takes, beside ApiVersions.
	Offers []kmsg.ApiVersionsResponseApiKey
	// MaxRequest is the size in bytes of the largest request that the server reads.
	MaxRequest int
	// Handle gets a request of the right type and version with no field set. It decodes body if it needs the fields.
	Handle func(req kmsg.Request, body []byte) (kmsg.Response, error)
	// Failed is told why a connection was ended, unless the client has simply gone.
	Failed func(error)
}

// Serve runs until ctx ends or the listener fails.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		wg.Go(func() { s.serveConn(ctx, socket) })
	}
}

func (s Server) serveConn(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	stopWatching := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stopWatching()
	if err := s.answerAll(socket); err != nil && ctx.Err() == nil {
		s.Failed(err)
	}
}

// answerAll returns nil once the client has gone, or else the error of a request that cannot be answered.
func (s Server) answerAll(socket net.Conn) error {
	for {
		frame, err := readFrame(socket, s.MaxRequest)
		if errors.Is(err, errTooLarge) {
			return err
		}
		if err != nil {
			return nil
		}

		out, err := s.answer(frame)
		if err != nil {
			return err
		}
		binary.BigEndian.PutUint32(out, uint32(len(out)-lengthBytes))
		_, _ = socket.Write(out) // If the write fails, so does the next read.
	}
}

// lengthBytes is the size of the length that goes before each message.
const lengthBytes = 4

// answer returns the reply to one request, after room for the reply's length.
func (s Server) answer(frame []byte) ([]byte, error) {
	r := kbin.Reader{Src: frame}
	key := r.Int16()
	version := r.Int16()
	correlationID := r.Int32()
	r.NullableString() // The client id is not used.

	out := kbin.AppendInt32(make([]byte, lengthBytes, 256), correlationID)
	if key == kmsg.ApiVersions.Int16() {
		return s.versions(version).AppendTo(out), nil
	}
	req := s.newRequest(key, version)
	if req == nil {
		return nil, fmt.Errorf("version %d of request %d is not served", version, key)
	}
	if req.IsFlexible() {
		kmsg.SkipTags(&r)
		out = append(out, 0) // The reply's header has no tags.
	}

	reply, err := s.Handle(req, r.Src)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kmsg.NameForKey(key), err)
	}
	reply.SetVersion(version)
	return reply.AppendTo(out), nil
}

// newRequest returns an empty request, or nil if the server does not offer that version of it.
func (s Server) newRequest(key, version int16) kmsg.Request {
	for _, offer := range s.Offers {
		if offer.ApiKey == key && version >= offer.MinVersion && version <= offer.MaxVersion {
			req := kmsg.RequestForKey(key)
			req.SetVersion(version)
			return req
		}
	}
	return nil
}

// versions answers ApiVersions. It refuses an unknown version in version 0, which every client can read,
// so that the client can try again.
func (s Server) versions(version int16) kmsg.Response {
	reply := kmsg.NewPtrApiVersionsResponse()
	reply.ApiKeys = append([]kmsg.ApiVersionsResponseApiKey{Offer(kmsg.ApiVersions, 0)}, s.Offers...)
	reply.Version = version
	if version < 0 || version > reply.MaxVersion() {
		reply.Version = 0
		reply.ErrorCode = kerr.UnsupportedVersion.Code
	}
	return reply
}

// Offer says that a request is served in the version from, and in every later one.
func Offer(key kmsg.Key, from int16) kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: from, MaxVersion: key.Request().MaxVersion()}
}
